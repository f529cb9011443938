"""`ok init` and `ok doctor`."""

import contextlib
import json
import shlex
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters

from support.desktop import TARGET_APP, WINDOWS
from support.pictures import Screen, write_coco
from support.runtime import Connection


def checks(project):
    done = project.cli("doctor", "--json")
    found = {check["check"]: check for check in json.loads(done.stdout)}
    assert done.returncode == (2 if any(check["ok"] is False for check in found.values()) else 0)
    return found


@pytest.mark.skipif(WINDOWS, reason="a private display")
def test_init_makes_a_project_that_works(project):
    launch = shlex.join([sys.executable, TARGET_APP, 'It\'s "mine"'])
    assert project.cli("init", "--title", 'It\'s "mine"', "--launch", launch).returncode == 0
    assert [check for check in checks(project).values() if not check["ok"]] == []
    assert project.cli("smoke").returncode == 0
    tests = subprocess.run(
        [sys.executable, "-m", "pytest"], cwd=project.root, capture_output=True, text=True
    )
    assert "1 passed" in tests.stdout
    entry = json.loads((project.root / ".mcp.json").read_bytes())["mcpServers"]["ok"]
    try:
        with contextlib.closing(Connection(Client(StdioServerParameters(**entry)))) as client:
            assert client("list_tasks")[0]["name"] == "Read the screen"
    finally:
        project.cli("stop")


def test_init_overwrites_and_shadows_nothing(project):
    mine = {
        name: project.write(name, "# mine") for name in ("config.py", ".gitignore", ".mcp.json")
    }
    assert "Add this server" in project.cli("init").stdout
    assert {path.name: path.read_text() for path in project.root.iterdir()} == dict.fromkeys(
        mine, "# mine"
    )


def test_doctor_gives_the_fix_for_each_fault(on_screen, tmp_path):
    for name in ("ok_script", "opencv_python"):
        on_screen.write(f"../site/{name}-1.dist-info/METADATA", f"Name: {name}\nVersion: 1\n")
    on_screen.environment["PYTHONPATH"] = str(tmp_path / "site")
    on_screen.configure(windows={"title": "elsewhere"}, onetime_tasks=[["gone", "Gone"]])
    write_coco(
        on_screen.root / "ok_templates/coco_annotations.json",
        (Screen().icon(9, 9).pixels, {"a": [5, 5, 30, 30]}),
    )
    found = checks(on_screen)
    assert {name: check["ok"] for name, check in found.items()} == {
        "packages": False, "config": True, "keys": True, "source": True, "tasks": False, "display": True, "target": False,
        "capture": None, "input": None, "elements": None, "ocr": True, "templates": False,
    }  # fmt: skip
    assert "pip uninstall ok-script" in found["packages"]["detail"]
    assert "pip uninstall opencv-python " in found["packages"]["detail"]
    assert "Open windows: 'target" in found["target"]["detail"]
    assert "ok generate_templates" in found["templates"]["detail"]
    on_screen.write("gone.py", "from ok import BaseTask\nclass Gone(BaseTask): pass")
    on_screen.serve()
    on_screen.write("gone.py", "syntax error here")
    assert "SyntaxError" in checks(on_screen)["tasks"]["detail"]
    on_screen.configure(windws={})
    assert "Did you mean 'windows'" in checks(on_screen)["config"]["detail"]
