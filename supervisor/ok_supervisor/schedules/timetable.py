"""A schedule, and when it is due. Everything here is given the time, and reads no clock."""

import itertools
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, AwareDatetime, BaseModel, Field, JsonValue

ON_TIME, WORTH_RUNNING = timedelta(minutes=1), timedelta(hours=1)
_MOST_COUNTED = 1000


def _checked(cron: str) -> str:
    example = "such as '0 7 * * mon-fri': minute, hour, day, month and weekday"
    try:
        comes = len(cron.split()) == 5 and next(CronSim(cron, datetime(2000, 1, 1)), None)
    except CronSimError as error:
        raise ValueError(f"{error}. Give a cron expression, {example}") from None
    if not comes:
        raise ValueError(f"give five fields that name a time which comes, {example}")
    return " ".join(cron.split())


def daily(at: str) -> str:
    """The cron expression for a time of day. Anything else is taken to be one already."""
    found = re.fullmatch(r"(\d\d?):(\d\d)", at.strip())
    return f"{int(found[2])} {int(found[1])} * * *" if found else at


@dataclass(frozen=True)
class Due:
    at: datetime  # the latest time that has come
    late: timedelta
    passed_over: int  # earlier times, which nobody was there for

    @property
    def missed(self) -> bool:
        return self.late > ON_TIME or self.passed_over > 0

    @property
    def runs(self) -> bool:
        return self.late < WORTH_RUNNING


class Schedule(BaseModel, extra="forbid", allow_inf_nan=False):
    """Times are local, and cross changes of the clock as in Debian's cron."""

    id: str
    task: str
    cron: Annotated[str, AfterValidator(_checked)]
    retries: Annotated[int, Field(ge=0, le=20)] = 0
    timeout: Annotated[float, Field(gt=0)] | None = None
    params: dict[str, JsonValue] = {}
    since: AwareDatetime  # it is not due at any time before it was made

    @property
    def in_words(self) -> str:
        return CronSim(self.cron, self.since).explain()

    def next_time(self, handled: datetime | None, now: datetime) -> datetime | None:
        """`handled` is the last time that was seen to. Nothing up to it comes again."""
        # In UTC, since Python compares times of one zone as the wall clock shows them.
        start = max(each.astimezone(UTC) for each in (self.since, handled or self.since, now))
        times = CronSim(self.cron, start.astimezone(now.tzinfo))
        return next((each for each in times if each.astimezone(UTC) > start), None)

    def due(self, handled: datetime | None, now: datetime) -> Due | None:
        start, end = max(self.since, handled or self.since).astimezone(UTC), now.astimezone(UTC)

        def times_after(begin: datetime) -> list[datetime]:
            local = CronSim(self.cron, begin.astimezone(now.tzinfo))
            come = itertools.takewhile(lambda t: t <= end, (t.astimezone(UTC) for t in local))
            return [each for each in itertools.islice(come, _MOST_COUNTED + 1) if each > start]

        found = times_after(start)
        if len(found) > _MOST_COUNTED:
            # After a long absence, count only the last hours. If it was not due in those, any
            # time that is too late to run stands for all that were missed.
            recently = end - timedelta(minutes=_MOST_COUNTED - 1)
            found = times_after(recently) or [recently - WORTH_RUNNING]
        return Due(found[-1], end - found[-1], len(found) - 1) if found else None
