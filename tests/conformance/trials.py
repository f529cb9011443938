"""One trial: a task, a perturbation at a seeded moment, and the outcome by the oracle."""

import contextlib
import json
import re
import threading
import time
from dataclasses import dataclass, field

import psutil

from conformance.applications import BROWSERS, TOOLKITS, WEB_LIBRARIES
from conformance.subjects.oracle_client import INITIAL_VALUES

IMPORTS = """
from ok import right_of

def find(task, role, name, **options):
    if USES_ELEMENTS:
        return task.expect_element(role, name, **options)
    return task.expect_text(name, **options)
"""
CONFIRM = "\nself.expect_text('Finished')"
COMMON_PERTURBATIONS = ("delay", "animation", "shift", "rerender", "overlay", "suspend")
RACE_MESSAGE = "may have acted on"
FORMS = ("mui", "django_admin", *TOOLKITS)


@dataclass(frozen=True)
class Scenario:
    code: str
    libraries: tuple[str, ...]
    values: dict = field(default_factory=dict)  # the fields that it sets
    events: tuple[dict, ...] = ()
    result: object = None
    perturbations: tuple[str, ...] = COMMON_PERTURBATIONS

    @property
    def action_count(self):
        return len(re.findall(r"self\.(?!expect_)\w+\(", self.code))


SAVED_VALUES = {"customer": "Harbour 42", "rush": True}
SCENARIOS = {
    "fill": Scenario(
        "self.fill_field('Note', 'Leave at 7 & call')", FORMS, {"note": "Leave at 7 & call"}
    ),
    "check": Scenario("self.set_checked('Rush', True)", FORMS, {"rush": True}),
    "select": Scenario(
        "self.select_option('Plan', 'Pro Plus')", (*FORMS, "react_select"), {"plan": "Pro Plus"}
    ),
    "read": Scenario(
        "return [self.is_checked('Rush'), self.read_field('Note')]", FORMS, result=[False, ""]
    ),
    "option": Scenario(
        "self.click(self.expect_element('combobox', 'Plan') if USES_ELEMENTS else self.expect_text('Basic'))\n"
        "self.click(find(self, 'option', 'Pro Plus'))\n"
        "self.click(find(self, 'button', 'Save'))" + CONFIRM,
        ("mui", "react_select"),
        {"plan": "Pro Plus"},
        ({"action": "save", "values": INITIAL_VALUES | {"plan": "Pro Plus"}},),
        # A plain click cannot know that a re-render has closed the list after the press.
        perturbations=("delay", "animation", "shift", "overlay", "suspend"),
    ),
    "save": Scenario(
        "self.set_checked('Rush', True)\nself.fill_field('Customer', 'Harbour 42')\n"
        "self.click(find(self, 'button', 'Save'))" + CONFIRM,
        FORMS,
        SAVED_VALUES,
        ({"action": "save", "values": INITIAL_VALUES | SAVED_VALUES},),
        perturbations=(*COMMON_PERTURBATIONS, "overwrite"),
    ),
    "row": Scenario(
        "self.click(find(self, 'button', 'Delete', box=right_of('Carla')))" + CONFIRM,
        ("mui", "ag_grid", *TOOLKITS),
        events=({"action": "delete", "row": "Carla"},),
        perturbations=(*COMMON_PERTURBATIONS, "resort", "resort"),
    ),
    "scroll": Scenario(
        "self.scroll_to('Item 23', box=[30, 160, 480, 260])\n"
        "self.click(find(self, 'button', 'Delete', box=right_of('Item 23')))" + CONFIRM,
        ("ag_grid",),
        events=({"action": "delete", "row": "Item 23"},),
        perturbations=(*COMMON_PERTURBATIONS, "resort"),
    ),
}
SUBJECTS = [f"{library}-{browser}" for library in WEB_LIBRARIES for browser in BROWSERS] + [
    *TOOLKITS
]
# With elements and in pixels. Tk has no elements.
CONFIGURATIONS = [(s, e) for s in SUBJECTS for e in (True, False) if (s, e) != ("tk", True)]


@dataclass(frozen=True)
class Outcome:
    """`verdict` is correct, refused, detected (a race that the run reported) or wrong."""

    verdict: str
    is_perturbed: bool
    seconds: float
    details: str


def list_scenarios(subject):
    return [name for name, s in SCENARIOS.items() if subject.partition("-")[0] in s.libraries]


def choose_perturbation(generator, scenario_name, seconds):
    """Return one that starts at a random moment of a task that takes `seconds`."""
    return {
        "perturbation": generator.choice(SCENARIOS[scenario_name].perturbations),
        "start_ms": round(generator.uniform(0, seconds) * 1000),
        "duration_ms": generator.randint(200, 2000),
    }


def run_trials(server, oracle, scenario_name, uses_elements, generator, perturbed_count):
    """Yield the outcomes of two unperturbed trials, which give the duration, and then of the others."""
    outcomes = [run_trial(server, oracle, scenario_name, uses_elements) for _ in range(2)]
    yield from outcomes
    seconds = min(outcome.seconds for outcome in outcomes)
    for _ in range(perturbed_count):
        perturbation = choose_perturbation(generator, scenario_name, seconds)
        yield run_trial(server, oracle, scenario_name, uses_elements, perturbation)


def run_trial(server, oracle, scenario_name, uses_elements, perturbation=None):
    scenario = SCENARIOS[scenario_name]
    oracle.send_command("reset")
    initial_values = oracle.send_command("get_values")
    oracle.events.clear()
    with apply_perturbation(server, oracle, perturbation):
        start_time = time.monotonic()
        record = server.run(scenario.code, top=f"USES_ELEMENTS = {uses_elements}{IMPORTS}")
        seconds = time.monotonic() - start_time
    time.sleep(0.1)  # for input that is still on its way
    values = oracle.send_command("get_values")
    ignored_names = (
        {"customer"} if perturbation and perturbation["perturbation"] == "overwrite" else set()
    )
    verdict = classify_outcome(
        scenario, record, initial_values, values, oracle.events, ignored_names
    )
    seen = record["failure"] and record["failure"]["seen"]
    details = f"{scenario_name} {perturbation}: {record['run_id']} {record['error']} {seen} {record['result']} {values} {oracle.events}"
    if record["state"] != "succeeded":  # close a list that was left open
        server.run("self.send_key('esc')")
    return Outcome(verdict, bool(perturbation), seconds, details)


def classify_outcome(scenario, record, initial_values, values, events, ignored_names):
    """`values` is None if the form has been replaced by another page."""
    changed = {
        k: v for k, v in (values or {}).items() if v != initial_values[k] and k not in ignored_names
    }
    if record["state"] == "succeeded":
        expected = {k: v for k, v in scenario.values.items() if k not in ignored_names}
        is_done = events == list(scenario.events) and (values is None or changed == expected)
        return "correct" if is_done and record["result"] == scenario.result else "wrong"
    # A text field may hold a part of its text. Anything else is as it was, or as it was meant to be.
    is_contained = all(
        name in scenario.values and (name in ("customer", "note") or value == scenario.values[name])
        for name, value in changed.items()
    )
    if is_contained and events in ([], list(scenario.events)):
        return "refused"
    return (
        "detected" if RACE_MESSAGE in json.dumps([record["error"], record["failure"]]) else "wrong"
    )


@contextlib.contextmanager
def apply_perturbation(server, oracle, perturbation):
    if not (perturbation and perturbation["perturbation"] == "suspend"):
        if perturbation:
            oracle.send_command("perturb", **perturbation)
        yield
        return
    processes = list_application_processes(server)

    def suspend_application():
        for method, delay_ms in (("suspend", "start_ms"), ("resume", "duration_ms")):
            time.sleep(perturbation[delay_ms] / 1000)
            for process in processes:
                with contextlib.suppress(psutil.NoSuchProcess):
                    getattr(process, method)()

    (thread := threading.Thread(target=suspend_application)).start()
    try:
        yield
    finally:
        thread.join()


def list_application_processes(server):
    """Return the launched application and its descendants, among the supervisor's own children."""
    for process in psutil.Process(server.pid).children():
        with contextlib.suppress(psutil.Error):
            if any(
                word in " ".join(process.cmdline())
                for word in ("chromium", "firefox", "_subject.py")
            ):
                return [process, *process.children(recursive=True)]
    raise AssertionError("the application is not running")
