"""The driver answers as z3 does, and can always be stopped."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from flint import fmpq

from nnalg.support import limits
from nnalg.support.clock import Clock, OutOfTime
from nnalg.verify.search import z3_driver
from nnalg.verify.search.z3_driver import ask_z3

XYZ = "(declare-const x Real) (declare-const y Real) (declare-const z Real)"
# The resultants of these take far longer than any test.
HIGH_DEGREE = f"""{XYZ}
(assert (= (+ (^ x 61) (* 3 (^ y 59) z) (* x y (^ z 47))) 7))
(assert (= (+ (^ y 53) (* 5 (^ z 43) x) (* y z (^ x 41))) 11))
(assert (= (+ (^ z 67) (* 2 (^ x 37) y) (* z x (^ y 31))) 13))
"""
ENDLESS = 2**32


@pytest.fixture
def workers(monkeypatch):
    """The workers that start during the test, which begins with none."""
    started, original = [], z3_driver._Worker
    monkeypatch.setattr(z3_driver, "_idle", {})
    monkeypatch.setattr(z3_driver, "_Worker", lambda: started.append(original()) or started[-1])
    yield started
    z3_driver._stop_idle_workers()


def root_of(number):
    script = f"{XYZ} (assert (= (* x x) {number})) (assert (> x 0))"
    return ask_z3(script, "nlsat", 10**6, Clock(), ["x"]).values["x"]


@pytest.mark.parametrize("engine", ["smt", "nlsat", "default"])
def test_each_engine_solves_and_refutes(engine):
    script = f"{XYZ} (assert (= (* 3 x) (- 1))) (assert (= y (* x x)))"
    answer = ask_z3(script, engine, 10**6, Clock(), ["x", "y"])
    assert [answer.values[name].rational for name in "xy"] == [fmpq(-1, 3), fmpq(1, 9)]
    assert ask_z3(f"{script} (assert (> y 1))", engine, 10**6, Clock()).status == "unsat"


def test_an_irrational_value_comes_with_its_polynomial():
    root = root_of(2)
    assert root.polynomial == (-2, 0, 1)
    assert abs(root.rational**2 - 2) < fmpq(1, 10**39)


def test_steps_are_the_same_each_time_and_cut_a_question_off():
    names = [f"p{i}" for i in range(6)]
    script = "".join(f"(declare-const {p} Int) (assert (<= 1 {p} 5))" for p in names)
    script += f"(assert (distinct {' '.join(names)}))"
    first, second = (ask_z3(script, "smt", 10**8, Clock()) for _ in range(2))
    assert first == second and first.status == "unsat"
    assert ask_z3(script, "smt", first.steps // 4, Clock()).status == "unknown"


def test_a_malformed_question_is_a_fault_and_no_answer():
    with pytest.raises(RuntimeError, match="unknown constant"):
        ask_z3("(assert false) (assert (> w 0))", "smt", 1000, Clock())


def test_the_deadline_ends_a_question_of_high_degree(workers):
    root_of(4)
    started = time.monotonic()
    with pytest.raises(OutOfTime):
        ask_z3(HIGH_DEGREE, "nlsat", ENDLESS, Clock(0.5))
    assert time.monotonic() - started < 1.5
    assert workers[0].process.poll() is not None


def test_work_that_z3_does_not_count_is_cut_off_too(workers, monkeypatch):
    monkeypatch.setattr(z3_driver, "_SLOWEST_STEPS_PER_SECOND", 10**12)
    assert ask_z3(HIGH_DEGREE, "nlsat", ENDLESS, Clock(60)).status == "unknown"
    assert workers[0].process.poll() is not None
    assert root_of(9).rational == 3


def test_a_question_past_the_memory_limit_is_unknown(workers, monkeypatch):
    monkeypatch.setattr(limits, "SOLVER_BYTES", 40 * 2**20)
    large = "".join(f"(declare-const v{i} Real) (assert (> v{i} {i}))" for i in range(50_000))
    assert ask_z3(large, "smt", ENDLESS, Clock(60)).status == "unknown"
    assert root_of(9).rational == 3


@pytest.mark.parametrize("delay", [0.01, 0.05, 0.1, 0.2, 0.4])
def test_ctrl_c_stops_a_question_whenever_it_comes(workers, delay):
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(delay, signal.raise_signal, [signal.SIGINT]).start()
        ask_z3(HIGH_DEGREE, "nlsat", ENDLESS, Clock(60))
    assert root_of(9).rational == 3


def test_a_worker_ends_with_its_input(workers):
    root_of(4)
    workers[0].process.stdin.close()
    assert workers[0].process.wait(60) == 0


def test_threads_get_their_own_answers(workers):
    with ThreadPoolExecutor(3) as pool:
        roots = list(pool.map(root_of, [k * k for k in range(1, 31)]))
    assert [root.rational for root in roots] == list(range(1, 31))
