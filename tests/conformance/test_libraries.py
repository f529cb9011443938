"""A quick, seeded selection of the trials. `scripts/bench conformance` runs them at length."""

import contextlib
import random

import pytest

from conformance.applications import open_subject
from conformance.oracle import Oracle
from conformance.trials import (
    CONFIGURATIONS,
    SCENARIOS,
    choose_perturbation,
    classify_outcome,
    list_scenarios,
    run_trial,
)


@pytest.mark.parametrize(("subject", "uses_elements"), CONFIGURATIONS)
def test_each_scenario_is_correct_and_none_is_wrong_when_perturbed(
    tmp_path, subject, uses_elements
):
    generator, names = random.Random(f"{subject} {uses_elements}"), list_scenarios(subject)
    with (
        contextlib.closing(Oracle()) as oracle,
        open_subject(tmp_path / "project", oracle, subject, uses_elements=uses_elements) as server,
    ):
        outcomes = {name: run_trial(server, oracle, name, uses_elements) for name in names}
        # Slowness may fail a run, so one refusal is allowed. A wrong outcome never is.
        for name in [name for name in names if outcomes[name].verdict == "refused"][:1]:
            outcomes[name] = run_trial(server, oracle, name, uses_elements)
        assert [o.details for o in outcomes.values() if o.verdict != "correct"] == []
        for name in generator.sample(names, 2):
            perturbation = choose_perturbation(generator, name, outcomes[name].seconds)
            outcome = run_trial(server, oracle, name, uses_elements, perturbation)
            assert outcome.verdict != "wrong", outcome.details


@pytest.mark.parametrize(
    ("state", "error", "deleted", "note", "expected"),
    [
        ("succeeded", None, "Carla", "", "correct"),
        ("succeeded", None, "Bruno", "", "wrong"),
        ("succeeded", None, None, "", "wrong"),
        ("succeeded", None, "Carla", "stray", "wrong"),
        ("failed", "timeout", None, "", "refused"),
        ("failed", "timeout", "Bruno", "", "wrong"),
        ("failed", "timeout", None, "stray", "wrong"),
        ("failed", "the click may have acted on another row", "Bruno", "", "detected"),
    ],
)
def test_the_oracle_classifies_outcomes(state, error, deleted, note, expected):
    record = {"state": state, "error": error, "failure": None, "result": None}
    events = [{"action": "delete", "row": deleted}] if deleted else []
    verdict = classify_outcome(SCENARIOS["row"], record, {"note": ""}, {"note": note}, events, ())
    assert verdict == expected
