"""The task file that a recording becomes."""

import json
from dataclasses import dataclass, field

from ok_protocol.locator import RELATIONS
from ok_worker.box import Box

_FILE = """from ok import {names}


class Task(BaseTask):
    def reset_to_start(self):
        pass  # Go back to where the recording began.

    def verify_start_state(self):
        pass

    def run(self):
{body}"""


def literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


@dataclass
class Step:
    line: str
    proof: str = ""  # the expectation that follows it
    clicked: Box | None = None
    only_aims: bool = False  # a key that moves the focus or selects, which fill_field does itself


@dataclass
class Script:
    steps: list[Step] = field(default_factory=list)

    @property
    def source(self) -> str:
        lines: list[str] = []
        for step in self.steps:
            if lines and lines[-1].startswith("self.expect") and lines[-1] in step.line:
                lines.pop()  # this step waits for the same thing
            lines += filter(None, [step.line, step.proof])
        body = "".join(f"        {line}\n" for line in lines)
        names = ", ".join(["BaseTask", *sorted(name for name in RELATIONS if f"={name}(" in body)])
        body = body or '        raise NotImplementedError("Nothing was recorded.")\n'
        return _FILE.format(names=names, body=body)
