"""The skills and docs: their links resolve, their code runs, and they ship in the wheel."""

import json
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import ok_supervisor.demo
from ok_protocol.errors import Code
from ok_protocol.settings import Section, Settings, parse_config
from ok_protocol.steps import VERBS, ActStep
from ok_supervisor.cli.main import COMMANDS
from ok_worker.elements.source import ROLES
from support import ROOT
from support.desktop import WINDOWS
from support.runtime import annotate_the_demo

PAGES = sorted(
    [
        *ROOT.glob("*.md"),
        *ROOT.glob("docs/*.md"),
        ROOT / "examples/README.md",
        *ROOT.glob("skills/*/*.md"),
    ]
)
SKILLS = [
    "develop",
    "generate-templates",
    "reload-tasks",
    "repair",
    "setup-env",
    "setup-project",
    "use_venv",
    "write-test",
]


def read(name):
    return (ROOT / name).read_text(encoding="utf-8")


def blocks(name, language="python"):
    return re.findall(rf"^```{language}\n(.*?)^```", read(name), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_resolve(page):
    for link in re.findall(r"\]\((?!https://)([^)]+)\)", read(page)):
        file, _, anchor = link.partition("#")
        target = (page.parent / file).resolve() if file else page
        assert target.exists(), link
        assert target.is_relative_to(ROOT / "skills") or not page.is_relative_to(ROOT / "skills"), (
            link
        )
        if anchor:
            headings = re.findall(r"^#+ (.*)", read(target), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
            ], link


def test_skills_are_served_as_tools_and_as_resources(shared):
    client, call = shared.connection.client, shared.connection.portal.call
    skills = shared("list_skills")
    assert [skill["id"] for skill in skills] == SKILLS
    assert [str(each.uri) for each in call(client.list_resources).resources] == [
        s["uri"] for s in skills
    ]
    for skill in skills:
        content = shared("get_skill", skill_id=skill["id"])["content"]
        assert skill["uri"] == f"ok-script://skills/{skill['id']}" and skill["description"]
        assert (
            content
            == call(client.read_resource, skill["uri"]).contents[0].text
            == read(skill["path"])
        )
    assert len(client.instructions) <= 2000
    (act,) = [tool for tool in call(client.list_tools).tools if tool.name == "act"]
    assert len(json.dumps(act.input_schema, separators=(",", ":"))) < 5000  # or Codex drops it
    assert (
        'get_skill("develop")' in client.instructions
        and 'get_skill("generate-templates")' in client.instructions
    )
    assert all(f"`{tool.name}`" in read("docs/tools.md") for tool in call(client.list_tools).tools)


def test_the_reference_pages_leave_nothing_out(project):
    def keys(model):
        for name, field in model.model_fields.items():
            yield from keys(type(field.default)) if isinstance(field.default, Section) else [name]

    written = set(keys(Settings)) - {"unsupported"}  # which parse_config sets
    assert [key for key in written if f"{key}`" not in read("docs/config.md")] == []
    assert [code for code in Code if f"`{code}`" not in read("docs/tools.md")] == []
    documented = set(re.findall(r"^\| `ok (\w+)", read("docs/command-line.md"), re.MULTILINE))
    assert documented == {name for group in COMMANDS.values() for name in group}
    assert [name for name in [*ROLES, *VERBS] if f"{name}" not in read("docs/forms.md")] == []
    assert read("examples/mcp_observe.py") == read("skills/develop/mcp_observe.py")


def test_the_configs_and_steps_are_valid():
    for page in ("docs/config.md", "skills/setup-project/SKILL.md"):
        exec(blocks(page)[0], names := {})
        assert parse_config(names["config"])[1] == []
    for step in json.loads(blocks("skills/develop/SKILL.md", "json")[0]):
        compile(ActStep.model_validate(step).code(), "step", "exec")


@pytest.mark.skipif(WINDOWS, reason="a private display")
def test_the_code_in_the_skills_and_docs_works_on_the_demo_application(project):
    shutil.copytree(
        Path(ok_supervisor.demo.__file__).with_name("project"), project.root, dirs_exist_ok=True
    )
    project.write("src/tasks/enable_option.py", blocks("skills/develop/SKILL.md")[0])
    project.write("harness.py", blocks("skills/reload-tasks/SKILL.md")[0])
    project.write(
        "options.py",
        next(block for block in blocks("docs/task-api.md") if "class ExportTask" in block)
        + "\nclass Task(ExportTask):\n    reset_to_start = verify_start_state = lambda self: None",
    )
    lookups, export = blocks("skills/generate-templates/SKILL.md")
    server = project.serve()
    annotate_the_demo(server)
    server.result(lookups)
    for task in (
        {"task_id": "src.tasks.enable_option.EnableOptionTask", "repeat": 2},
        {"file_path": "harness.py"},
        {"file_path": "options.py"},
    ):
        assert server("run_task", wait=50, **task)["state"] == "succeeded", task

    def python(*arguments):
        return subprocess.run(
            [sys.executable, *arguments],
            cwd=project.root,
            env=project.environment,
            capture_output=True,
            text=True,
            check=True,
        ).stdout

    for number, test in enumerate(blocks("skills/write-test/SKILL.md")):
        project.write(f"tests/test_{number}.py", test)
    python("-c", export)
    assert "2 passed" in python("-m", "pytest", "-q", "tests")
    assert (
        python("-c", blocks("docs/operations.md")[0] + "print(url)").strip() == server.record["url"]
    )
    python("-c", f"__name__ = 'imported'\n{blocks('docs/console.md')[-1]}")


@pytest.mark.skipif(not shutil.which("galculator"), reason="needs galculator")
def test_two_copies_of_the_calculator_example_pass_side_by_side(project):
    with_copies = [
        type(project)(
            shutil.copytree(ROOT / "examples/calculator/src", project.root / name / "src").parent
        )
        for name in "ab"
    ]
    for process in [each.start("smoke", "--repeat", "3") for each in with_copies]:
        out, err = process.communicate(timeout=120)
        assert "3 of 3 passed" in out, err


@pytest.mark.skipif(not shutil.which("uv"), reason="needs uv")
def test_the_wheel_has_every_file_and_runs_the_demo(tmp_path, project):
    subprocess.run(["uv", "build", "--quiet", "--out-dir", tmp_path], cwd=ROOT, check=True)
    wheel = zipfile.ZipFile(next(tmp_path.glob("*.whl")))
    names = set(wheel.namelist())
    wanted = {f"ok_supervisor/{p.relative_to(ROOT).as_posix()}" for p in ROOT.glob("skills/*/*.*")}
    for folder in ("console/static", "starter", "demo/project"):
        files = (ROOT / "supervisor/ok_supervisor" / folder).rglob("*.*")
        wanted |= {
            p.relative_to(ROOT / "supervisor").as_posix() for p in files if p.suffix != ".pyc"
        }
    assert wanted - names == set()
    assert {name.partition("/")[0] for name in names if "dist-info" not in name} == {
        "ok",
        "ok_protocol",
        "ok_supervisor",
        "ok_worker",
    }
    wheel.extractall(tmp_path / "site")
    project.environment["PYTHONPATH"] = str(tmp_path / "site")
    skills = project.serve()("list_skills")
    assert len(skills) == len(SKILLS) and all(
        Path(s["path"]).is_relative_to(tmp_path) for s in skills
    )
    assert (done := project.cli("demo")).returncode == 0, done
