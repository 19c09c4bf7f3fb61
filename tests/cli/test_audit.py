import json
from pathlib import Path

import pytest


def test_a_refuted_claim_stands_beside_its_correction_and_the_status_is_0(run):
    status, output, _ = run("audit '2.36(5)'")
    assert status == 0
    assert [line for line in output.splitlines() if not line.startswith(" ")] == [
        "2.36(5): refuted",
        "2.36(5) corrected: proved",
        "2 claims: 1 proved, 1 refuted",
    ]
    assert "At d = 1. The left side is 7 and the right side is 11." in output


def test_json_has_one_object_for_each_item(run):
    status, output, _ = run("audit 2.36 '2.7(2)' A.11 A.33 --json")
    found = {item["id"]: item for item in json.loads(output)}
    assert status == 0
    assert all(item["statement"] and item["evidence"] for item in found.values())
    assert found["A.33"]["verdict"] == "proved-on-instances"
    assert found["A.33"]["instances"]["N"] == "2..6"
    assert "Leaf" in found["2.7(2)"]["counterexample"]["F"]
    assert found["2.36(5)"]["counterexample"] == {"d": 1}
    assert "j" in found["A.11"]["counterexample"]["eps"]


def test_a_name_does_not_select_longer_numbers(run):
    _, output, _ = run("audit a.1 --json")
    assert [item["id"] for item in json.loads(output)] == [f"A.1({i})" for i in (2, 3, 4, 5)]


def test_a_changed_claim_changes_its_verdict(run):
    _, source, _ = run("audit --source")
    Path("mine.nnx").write_text(source.replace("<= 7*d^2", "<= 6*d^2"), encoding="utf-8")
    assert run("audit 'A.26(5)'")[1].startswith("A.26(5): proved")
    assert run("audit 'A.26(5)' --file mine.nnx")[1].startswith("A.26(5): refuted")


def test_a_claim_past_its_time_is_unknown(run):
    status, output, _ = run("audit 'A.7(4)' --timeout 0.0001")
    assert (status, output.splitlines()[0]) == (0, "A.7(4): unknown")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("A.31", "no claim 'A.31'"),
        ("--timeout 0", "positive"),
        ("--file missing.nnx", "missing.nnx"),
        ("--file a.nnx", "has no claim"),
    ],
)
def test_bad_input(run, arguments, message):
    status, output, errors = run(f"audit {arguments}", "net = Tun(2)")
    assert (status, output) == (2, "")
    assert message in errors
