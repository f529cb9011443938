"""`ok smoke`: the entry point for CI."""

import re
import statistics
import sys
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any
from xml.etree import ElementTree

from cyclopts import Parameter, validators
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from ok_protocol.errors import Code, Refusal
from ok_protocol.files import saving
from ok_protocol.runs import Failure, explain
from ok_supervisor.cli.common import (
    CANCELLED,
    FAILED,
    Config,
    Flag,
    Folder,
    Json,
    Timeout,
    print_json,
    project_in,
)
from ok_supervisor.cli.session import Record, Session, open_session

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def smoke(
    *tasks: str,
    repeat: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 1,
    stop_on_failure: Flag = False,
    junit: Path | None = None,
    config: Config = None,
    timeout: Timeout = None,
    json: Json = False,
    project: Folder = None,
) -> int:
    """Reset, verify and run tasks, and exit 0 only if every run passed.

    Args:
        tasks: Registered tasks or .py task files. Default: every one-time task.
        repeat: Runs of each task.
        stop_on_failure: Start no run after one that fails, so that the screen stays as it was.
        junit: Write a JUnit XML report to this file.
    """
    with open_session(project_in(project, config)) as session:
        names = list(dict.fromkeys(tasks)) or [
            task["task_id"] for task in session.call("list_tasks") if task["kind"] == "onetime"
        ]
        if not names:
            raise Refusal(
                Code.UNKNOWN_TASK, "Nothing to run. Name a task file, or register onetime_tasks."
            )
        for name in names:  # a mistake in the last should not cost the time of the others
            session.call("check_task", name=name)
        results = _run_all(session, names, repeat, timeout, stop_on_failure)
    summaries = [_summary(name, records) for name, records in results.items()]
    if junit:
        _write_junit(junit, results)
    if json:
        print_json(summaries)
    else:
        for s in summaries:
            print(
                f"{s['task']}: {s['passed']} of {s['runs']} passed ({s['pass_rate']:.0%}); "
                f"median {s['median_seconds']:.2f} s, slowest {s['max_seconds']:.2f} s"
            )
    states = {record["state"] for records in results.values() for record in records}
    if session.interrupted or "cancelled" in states:
        return CANCELLED
    return FAILED if "failed" in states else 0


def _run_all(
    session: Session, names: list[str], repeat: int, timeout: float | None, stop_on_failure: bool
) -> dict[str, list[Record]]:
    results: dict[str, list[Record]] = {}
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = Progress(*columns, console=Console(stderr=True), disable=not sys.stderr.isatty())
    with bar:
        for name in bar.track([n for n in names for _ in range(repeat)], description="Running"):
            record = session.finish(session.start_task(name, hooks=True, timeout=timeout))
            results.setdefault(name, []).append(record)
            if record["state"] != "succeeded":
                print(f"{name}, run {record['run_id']}: {_explain(record)}", file=sys.stderr)
            halting = ["cancelled", "failed"] if stop_on_failure else ["cancelled"]
            if record["state"] in halting or session.interrupted:
                break
    return results


def _seconds(record: Record) -> float:
    began, ended = (datetime.fromisoformat(record[key]) for key in ("created_at", "finished_at"))
    return (ended - began).total_seconds()


def _explain(record: Record) -> str:
    return explain(record["error"], record["failure"] and Failure(**record["failure"]))


def _summary(name: str, records: list[Record]) -> dict[str, Any]:
    failed = [record["run_id"] for record in records if record["state"] != "succeeded"]
    times = [_seconds(record) for record in records]
    return {
        "task": name,
        "runs": len(records),
        "passed": len(records) - len(failed),
        "pass_rate": 1 - len(failed) / len(records),
        "median_seconds": statistics.median(times),
        "max_seconds": max(times),
        "failed_runs": failed,
        "results": [record["result"] for record in records],
    }


def _write_junit(path: Path, results: dict[str, list[Record]]) -> None:
    root = ElementTree.Element("testsuites")
    for name, records in results.items():
        failures = sum(record["state"] != "succeeded" for record in records)
        counts = {"tests": str(len(records)), "failures": str(failures), "errors": "0"}
        time = f"{sum(map(_seconds, records)):.3f}"
        suite = ElementTree.SubElement(root, "testsuite", counts, name=name, time=time)
        for number, record in enumerate(records, 1):
            case = ElementTree.SubElement(
                suite,
                "testcase",
                classname=name,
                name=f"run {number}",
                time=f"{_seconds(record):.3f}",
            )
            if record["state"] != "succeeded":
                text = _NOT_XML.sub("?", _explain(record))
                ElementTree.SubElement(case, "failure", message=text.splitlines()[0]).text = text
            ElementTree.SubElement(case, "system-out").text = record["artifact_directory"]
    with saving(path, "Give another --junit."):
        path.parent.mkdir(parents=True, exist_ok=True)
        ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
