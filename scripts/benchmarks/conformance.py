"""The conformance suite at length: the outcomes of seeded trials on each subject."""

import contextlib
import random
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import psutil

from benchmarks.report import row, table
from conformance.applications import open_subject
from conformance.oracle import Oracle
from conformance.trials import CONFIGURATIONS, SCENARIOS, list_scenarios, run_trials

VERDICTS = ("correct", "refused", "detected", "wrong")


def run(corpus, *, action_count=2000, is_busy=False, seed=1, subjects=()):
    """Run at least `action_count` perturbed actions. Exit with 1 if any trial is wrong."""
    configurations = [
        (subject, uses_elements)
        for subject, uses_elements in CONFIGURATIONS
        if not subjects or any(name in subject for name in subjects)
    ]
    round_size = sum(
        SCENARIOS[name].action_count
        for subject, _ in configurations
        for name in list_scenarios(subject)
    )
    round_count, totals, problems = -(-action_count // round_size), Counter(), []
    table("Subject", "Mode", "Unperturbed, correct", "Perturbed actions", *map(str.title, VERDICTS))
    with tempfile.TemporaryDirectory() as directory, occupy_cores(is_busy):
        for subject, uses_elements in configurations:
            mode, counts = "elements" if uses_elements else "pixels", Counter()
            generator = random.Random(f"{seed} {subject} {mode}")
            with (
                contextlib.closing(Oracle()) as oracle,
                open_subject(
                    Path(directory, subject + mode), oracle, subject, uses_elements=uses_elements
                ) as server,
            ):
                for name in list_scenarios(subject):
                    for outcome in run_trials(
                        server, oracle, name, uses_elements, generator, round_count
                    ):
                        if outcome.is_perturbed:
                            counts.update(
                                {outcome.verdict: 1, "actions": SCENARIOS[name].action_count}
                            )
                        else:
                            counts.update(
                                unperturbed=1, unperturbed_correct=outcome.verdict == "correct"
                            )
                        if outcome.verdict not in VERDICTS[: 1 + outcome.is_perturbed]:
                            problems.append(outcome)
                            print(outcome.verdict, subject, mode, outcome.details, file=sys.stderr)
            print_counts(subject, mode, counts)
            totals += counts
    print_counts("All", "", totals)
    if any(outcome.verdict == "wrong" for outcome in problems):
        sys.exit(1)


def print_counts(subject, mode, counts):
    unperturbed = f"{counts['unperturbed_correct']} of {counts['unperturbed']}"
    row(subject, mode, unperturbed, counts["actions"], *(counts[verdict] for verdict in VERDICTS))


@contextlib.contextmanager
def occupy_cores(is_busy):
    command = [sys.executable, "-c", "while True: pass"]
    processes = [subprocess.Popen(command) for _ in range(psutil.cpu_count() if is_busy else 0)]
    try:
        yield
    finally:
        for process in processes:
            process.kill(), process.wait()
