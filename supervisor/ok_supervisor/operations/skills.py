"""The skills that ship with the package."""

import functools
from pathlib import Path

from ok_protocol.errors import Code, Refusal
from ok_protocol.text import suggest

_IN_WHEEL = Path(__file__).parents[1] / "skills"
FOLDER = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[3] / "skills"


@functools.cache
def list_skills() -> list[dict[str, str]]:
    skills = []
    for path in sorted(FOLDER.glob("*/SKILL.md")):
        header = path.read_text(encoding="utf-8").split("---")[1]
        fields = dict(line.split(": ", 1) for line in header.strip().splitlines())
        skills.append(
            {
                "id": path.parent.name,
                "name": fields["name"],
                "description": fields["description"],
                "uri": f"ok-script://skills/{path.parent.name}",
                "path": str(path.resolve()),
            }
        )
    return skills


def get_skill(skill_id: str) -> dict[str, str]:
    skills = {skill["id"]: skill for skill in list_skills()}
    if skill_id not in skills:
        raise Refusal(Code.UNKNOWN_SKILL, f"No skill {skill_id!r}. {suggest(skill_id, skills)}")
    skill = skills[skill_id]
    return skill | {"content": Path(skill["path"]).read_text(encoding="utf-8")}
