"""When a schedule is due, on a clock that the test turns."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from ok_supervisor.schedules.timetable import Schedule, daily

BERLIN = ZoneInfo("Europe/Berlin")
MINUTE = timedelta(minutes=1)


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=BERLIN).astimezone(UTC)


def firings(cron, moments):
    """What a keeper that looks at these moments does. It keeps only the last time that was due."""
    schedule, handled, fired = Schedule(id="a", task="T", cron=cron, since=moments[0]), None, []
    for now in (each.astimezone(BERLIN) for each in moments):
        if due := schedule.due(handled, now):
            handled = due.at
            fired.append((f"{now:%d %H:%M}", due.missed, due.runs))
        assert schedule.next_time(handled, now).astimezone(UTC) > now.astimezone(UTC)
    return fired


def minutes(start, count):
    return [at(start) + n * MINUTE for n in range(count)]


@pytest.mark.parametrize(("day", "fires"), [("2027-03-28", "28 03:00"), ("2027-10-31", "31 02:30")])
def test_it_runs_once_on_the_nights_that_the_clocks_change(day, fires):
    assert firings(daily("2:30"), minutes(f"{day}T00:00", 360)) == [(fires, False, True)]


def test_a_frequent_one_keeps_its_pace_through_the_repeated_hour():
    assert len(firings("*/30 * * * *", minutes("2027-10-31T01:10", 180))) == 6


def test_nothing_runs_twice_when_the_clock_is_put_back():
    twice = minutes("2027-01-05T06:50", 20) * 2
    assert firings(daily("07:00"), twice) == [("05 07:00", False, True)]


@pytest.mark.parametrize(
    ("wakes", "runs"), [("05T07:59", True), ("05T08:00", False), ("09T07:30", True)]
)
def test_one_that_was_slept_through_is_missed_and_runs_once_within_the_hour(wakes, runs):
    moments = [at("2027-01-05T06:00"), *minutes(f"2027-01-{wakes}", 5)]
    assert firings(daily("07:00"), moments) == [(wakes.replace("T", " "), True, runs)]


@pytest.mark.parametrize(("cron", "runs"), [("* * * * *", True), ("* * * 1 *", False)])
def test_years_of_absence_are_one_miss(cron, runs):
    moments = [at("2020-01-05T06:00"), *[at("2027-06-05T06:00")] * 2]
    assert firings(cron, moments) == [("05 06:00", True, runs)]


@pytest.mark.parametrize("cron", ["", "7am", "* * * * * *", "0 25 * * *", "0 0 31 2 *"])
def test_a_bad_expression_is_refused_with_an_example(cron):
    with pytest.raises(ValueError, match="such as"):
        Schedule(id="a", task="T", cron=cron, since=at("2027-01-01T00:00"))
