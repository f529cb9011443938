"""Registered tasks, reloads, plugins, options, and code that changes on disk."""

import hashlib
import json
import os

import pytest

from support.desktop import until
from support.runtime import Refused, log_of, task_source

A, B, C = "src.tasks.pair.A", "src.tasks.pair.B", "src.tasks.other.C"


def write_pair(project, version, extra=""):
    path = project.root / "src/tasks/pair.py"
    times = path.stat() if path.exists() else None
    top = "from src import helper"
    destroy = "Path('destroyed').touch()"
    first = task_source(f"return [{version}, helper.VALUE]", name="A", top=top, on_destroy=destroy)
    project.write("src/tasks/pair.py", first + task_source(f"return {version}", name="B") + extra)
    if times:  # as if in the same second, which is all that a bytecode cache checks
        os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    return path


@pytest.fixture
def server(project):
    project.write("src/helper.py", "VALUE = 'old'")
    write_pair(project, 1)
    project.write("src/tasks/other.py", task_source("return 1", name="C", base="TriggerTask"))
    project.configure(
        onetime_tasks=[["src.tasks.pair", "A"], ["src.tasks.pair", "B"]],
        trigger_tasks=[["src.tasks.other", "C"]],
    )
    return project.serve()


def registered(server):
    """What the registered instances return, through a harness, without any reload."""
    top = "from src.tasks.pair import A, B\nfrom src.tasks.other import C"
    return server.run("return [self.get_task_by_class(c).run() for c in (A, B, C)]", top=top)


def test_list_tasks(server):
    tasks = server("list_tasks")
    assert [(t["task_id"], t["name"], t["kind"], t["plugin"]) for t in tasks] == [
        (A, "A", "onetime", None),
        (B, "B", "onetime", None),
        (C, "C", "trigger", None),
    ]
    assert tasks[0]["file_path"] == str(server.project.root / "src/tasks/pair.py")


def test_a_reload_takes_the_whole_module_and_no_other(server):
    path = write_pair(server.project, 2)
    other = server.project.write(
        "src/tasks/other.py", task_source("return 2", name="C", base="TriggerTask")
    )
    before = registered(server)
    assert (before["result"], before["stale_sources"]) == (
        [[1, "old"], 1, 1],
        [str(other), str(path)],
    )
    record = server("reload_tasks", task_ids=[A], wait=50)
    assert (record["operation"], record["state"]) == ("reload_tasks", "succeeded")
    assert [task["task_id"] for task in record["result"]] == [A, B]
    assert (server.project.root / "destroyed").exists()
    after = registered(server)
    assert (after["result"], after["stale_sources"]) == ([[2, "old"], 2, 1], [str(other)])
    assert len(server("reload_tasks", wait=50)["result"]) == 3
    assert registered(server)["result"] == [[2, "old"], 2, 2]


def test_a_reload_runs_no_task_and_debug_mode_reloads_none_unasked(project):
    hooks = dict.fromkeys(["run", "reset_to_start", "verify_start_state"], "Path('ran').touch()")
    project.write("one.py", task_source(**hooks, description=["before"]))
    project.configure(debug=True, onetime_tasks=[["one", "Task"]])
    server = project.serve()
    project.write("one.py", task_source(**hooks, description=["after"]))
    assert "before" in server("list_tasks")[0]["description"]
    assert server("reload_tasks", wait=50)["state"] == "succeeded"
    assert "after" in server("list_tasks")[0]["description"]
    assert not (project.root / "ran").exists()


def test_a_command_runs_a_good_task_when_another_has_just_been_broken(server):
    server.project.write("src/tasks/other.py", "def (:")
    assert server.project.cli("run_task", "B").returncode == 0


def test_only_exact_ids_select_and_an_empty_list_selects_nothing(server):
    write_pair(server.project, 2)
    for name in ("A", "pair.A"):
        with pytest.raises(Refused, match="unknown_task"):
            server("reload_tasks", task_ids=[name])
    assert server("reload_tasks", task_ids="[]", wait=50)["result"] == []
    assert registered(server)["result"][1] == 1


@pytest.mark.parametrize(
    "fault",
    [
        "def (:",
        "raise SystemExit",
        "del C",
        "C.post_init = lambda self: 1 / 0",
        "C.__init__ = None",
    ],
)
def test_a_failed_reload_replaces_nothing(server, fault):
    write_pair(server.project, 2)
    server.project.write(
        "src/tasks/other.py", task_source("return 2", name="C", base="TriggerTask") + fault
    )
    record = server("reload_tasks", wait=50)
    assert record["state"] == "failed" and "old tasks stay registered" in record["error"]
    assert (
        record["error"].partition(":")[0].partition(".")[0]
        in log_of(record).split(" supervisor: ")[0]
    )
    assert registered(server)["result"] == [[1, "old"], 1, 1]
    assert [task["error"] for task in server("list_tasks")] == [None] * 3


def test_a_reload_that_has_begun_commits_despite_a_stop(server):
    write_pair(
        server.project, 2, "Path('began').touch()\nwhile not Path('go').exists(): time.sleep(0.01)"
    )
    record = server("reload_tasks", task_ids=[A])
    until((server.project.root / "began").exists)
    assert server("stop_task", run_id=record["run_id"])["state"] == "stopping"
    (server.project.root / "go").touch()
    assert server.finish(record)["state"] == "succeeded"
    assert registered(server)["result"][1] == 2


def test_run_task_by_id_reloads_what_changed_and_calls_the_hooks_it_has(server):
    assert server("run_task", task_id=B, wait=50)["result"] == 1
    path = write_pair(
        server.project,
        2,
        "del B.verify_start_state\nB.reset_to_start = lambda self: print('@reset')",
    )
    record = server("run_task", task_id=B, wait=50)
    assert (record["result"], record["stale_sources"], "@reset" in log_of(record)) == (2, [], True)
    assert record["source_sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()


def test_an_edited_helper_or_config_is_used_at_once(server):
    server.project.write("src/helper.py", "VALUE = 'new'")
    assert server("run_task", task_id=A, wait=50)["result"] == [1, "new"]
    server.project.write("src/added.py", task_source("return 'added'", name="D"))
    server.project.configure(onetime_tasks=[["src.added", "D"]])
    assert server("run_task", task_id="src.added.D", wait=50)["result"] == "added"


def test_a_config_that_appears_later_is_noticed(project):
    server = project.serve()
    project.write("config.py", "config = {'debug': True}")
    assert server.result("return self.debug") is True


def test_a_task_that_holds_a_reloaded_class_is_named_as_stale(project):
    project.write("base.py", task_source("return 1", name="Base"))
    child = project.write("child.py", "from base import Base\nclass Child(Base): pass")
    project.configure(onetime_tasks=[["base", "Base"], ["child", "Child"]])
    server = project.serve()
    project.write("base.py", task_source("return 2", name="Base"))
    assert server("reload_tasks", task_ids=["base.Base"], wait=50)["stale_sources"] == [str(child)]
    assert server("run_task", task_id="child.Child", wait=50)["result"] == 2


def test_a_value_from_a_reloaded_module_is_stale_and_a_command_never_runs_old_code(project):
    project.write("first.py", task_source(name="First", top="LIMIT = 1"))
    second = project.write(
        "second.py", task_source("return LIMIT", name="Second", top="from first import LIMIT")
    )
    project.configure(onetime_tasks=[["first", "First"], ["second", "Second"]])
    server = project.serve()
    project.write("first.py", task_source(name="First", top="LIMIT = 2"))
    assert server("run_task", task_id="first.First", wait=50)["stale_sources"] == [str(second)]
    project.write("first.py", task_source(name="First", top="LIMIT = 3"))
    assert json.loads(project.cli("run_task", "Second", "--json").stdout)["result"] == 3


def test_a_sibling_hides_the_projects_module_of_its_name_only_for_its_own_run(project):
    project.write("helpers.py", "WHO = 'project'")
    project.write("attempts/helpers.py", "WHO = 'sibling'")
    source = task_source("import helpers\nreturn helpers.WHO", top="import helpers")
    project.write("registered.py", source), project.write("attempts/t.py", source)
    project.configure(onetime_tasks=[["registered", "Task"]])
    server = project.serve()
    assert server("run_task", file_path="attempts/t.py", wait=50)["result"] == "sibling"
    assert server("run_task", task_id="registered.Task", wait=50)["result"] == "project"


def test_a_task_with_odd_attributes_takes_no_other_down(project):
    source = task_source(
        "self.info = 'done'", name="Odd", default_config={"Mode": "a"}, config_type={"Mode": ["a"]}
    )
    project.write("tasks.py", source + task_source("return 1", name="Good"))
    project.configure(onetime_tasks=[["tasks", "Odd"], ["tasks", "Good"]])
    server = project.serve()
    assert [bool(task["error"]) for task in server("list_tasks")] == [True, False]
    assert server("run_task", task_id="tasks.Odd", wait=50)["state"] == "succeeded"


def test_one_broken_task_hides_no_other_and_is_mended_by_a_fix(project):
    project.write("good.py", task_source("return 1", name="Good"))
    project.write("bad.py", "\nimport nowhere")
    project.configure(onetime_tasks=[["bad", "Bad"], ["good", "Good"], ["good", "Goood"]])
    server = project.serve()
    bad, good, typo = server("list_tasks")
    assert "nowhere" in bad["error"] and "bad.py:2" in bad["error"] and good["error"] is None
    assert "Did you mean 'Good'" in typo["error"]
    assert server("run_task", task_id="good.Good", wait=50)["result"] == 1
    project.write("good.py", task_source("return 3", name="Good"))
    assert server("run_task", task_id="good.Good", wait=50)["result"] == 3
    assert "nowhere" in server("run_task", task_id="bad.Bad", wait=50)["error"]
    project.write("bad.py", task_source("return 2", name="Bad"))
    assert server("list_tasks")[0]["error"] is None
    assert server("run_task", task_id="bad.Bad", wait=50)["result"] == 2


def write_plugin(project, name, value):
    manifest = {
        "file_name": name,
        "script_name": name.title(),
        "version": 1.0,
        "tasks": [["one", "One"], ["sub.two", "Two"]],
    }
    project.write(f"ok_import/{name}/manifest.json", json.dumps(manifest))
    project.write(f"ok_import/{name}/helper.py", f"VALUE = {value!r}")
    project.write(
        f"ok_import/{name}/one.py",
        task_source("return helper.VALUE", name="One", top="import helper"),
    )
    project.write(
        f"ok_import/{name}/sub/two.py",
        task_source("return VALUE", name="Two", top="from ..helper import VALUE"),
    )


def test_a_plugin_reloads_whole_and_keeps_to_its_own_helpers(project):
    write_plugin(project, "red", "red 1")
    write_plugin(project, "blue", "blue 1")
    project.write("ok_import/torn/manifest.json", '{"file_name": "torn"}')
    server = project.serve()
    tasks = {task["task_id"]: task for task in server("list_tasks")}
    assert tasks["ok_import.red.sub.two.Two"]["plugin"] == "red"
    assert "script_name" in tasks["ok_import.torn"]["error"]
    everything = "return [task.run() for task in self.get_tasks()]"
    write_plugin(project, "red", "red 2")
    write_plugin(project, "blue", "blue 2")
    assert len(server("reload_tasks", task_ids=["ok_import.red.one.One"], wait=50)["result"]) == 2
    assert server.result(everything) == ["blue 1", "blue 1", "red 2", "red 2"]
    write_plugin(project, "torn", "mended")
    write_plugin(project, "white", "new")
    assert server("reload_tasks", wait=50)["state"] == "succeeded"
    assert sorted(set(server.result(everything))) == ["blue 2", "mended", "new", "red 2"]


def test_an_edited_manifest_is_used_at_once(project):
    write_plugin(project, "red", 1)
    server = project.serve()
    path = project.root / "ok_import/red/manifest.json"
    manifest = json.loads(path.read_bytes())
    path.write_text("{")
    assert server("reload_tasks", wait=50)["state"] == "failed"
    record = server("run_task", task_id="ok_import.red.one.One", wait=50)
    assert (record["result"], record["stale_sources"]) == (1, [str(path)])
    path.write_text(json.dumps(manifest | {"tasks": [["one", "One"]]}))
    assert [task["name"] for task in server("list_tasks")] == ["One"]


def test_a_plugins_task_replays_with_the_options_that_it_was_created_with(project):
    write_plugin(project, "red", 1), write_plugin(project, "torn", 2)
    project.write("ok_import/torn/helper.py", "import nowhere")
    project.write(
        "attempt.py",
        task_source(
            "assert (self.limit, [task.run() for task in self.get_tasks()]) == (7, [1, 1])",
            on_create="self.limit = self.config['Limit']",
            default_config={"Limit": 0},
        ),
    )
    assert project.cli("run_task", "attempt.py", "--param", "Limit=7").returncode == 0
    assert (done := project.cli("replay")).returncode == 0, done


def test_saving_options_leaves_out_the_params_of_one_run(project):
    project.write("t.py", task_source("self.config.save_file()", default_config={"Rows": [1]}))
    project.configure(onetime_tasks=[["t", "Task"]])
    assert project.cli("run_task", "Task", "--param", "Rows=[2]").returncode == 0
    assert json.loads((project.root / "configs/Task.json").read_bytes()) == {}


OPTIONS = """
from ok import BaseTask

class Counter(BaseTask):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.default_config = {"Times": 1, "Save": False, "Name": "x"}
        self.config_description = {"Times": "How often"}

    def validate_config(self, key, value):
        if key == "Times" and value > 10:
            return "ten at most"

    def run(self):
        if self.config["Save"]:
            self.config["Name"] = "名字"
        return dict(self.config)
"""


def test_options_are_saved_validated_and_overridden_for_one_run(project):
    project.write("counter.py", OPTIONS)
    project.configure(onetime_tasks=[["counter", "Counter"]])
    saved = project.write("configs/Counter.json", '\ufeff{"Times": 3, "From an older version": 1}')
    server = project.serve()

    def run(**params):
        return server("run_task", task_id="counter.Counter", params=params, wait=50)

    assert run(Times=5, Save=True)["result"]["Times"] == 5
    assert json.loads(saved.read_bytes()) == {
        "Times": 3,
        "From an older version": 1,
        "Name": "名字",
    }
    assert server("list_tasks")[0]["options"] == {"Times": 3, "Save": False, "Name": "名字"}
    assert "ten at most" in run(Times=11)["error"]
    assert all("must be a whole number" in run(Times=bad)["error"] for bad in ("many", True, 1.5))
    assert run(Times=2.0)["result"]["Times"] == 2
    assert "Did you mean 'Times'" in run(Time=2)["error"]
    saved.write_text('{"Times": 4')
    assert "Counter.json" in run()["error"] and saved.read_text() == '{"Times": 4'
    saved.write_text('{"Times": 4}')
    assert run()["result"]["Times"] == 4
    done = project.cli("run_task", "Counter", "--param", "Times=7", "--param", "Name=7", "--json")
    assert json.loads(done.stdout)["result"] == {"Times": 7, "Save": False, "Name": "7"}
