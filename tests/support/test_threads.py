"""FLINT's settings belong to the process. Each thread must still see only its own."""

import ast
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from threading import Barrier, Event

import pytest
import sympy as sp
from flint import arb, ctx

import nnalg
from nnalg import Phi, Xpn, certify, cvnn, parse, prove
from nnalg.scalars import exact
from nnalg.scalars.functions.unary import EXP
from nnalg.support import threads
from nnalg.support.clock import Clock, OutOfTime
from nnalg.support.threads import cached_property, series_length, unlocked, working_precision

x, z = sp.symbols("x z")
PATIENCE = 60  # seconds, after which a deadlock fails the test


def together(*jobs):
    pool = ThreadPoolExecutor(len(jobs))
    try:
        return [future.result(PATIENCE) for future in list(map(pool.submit, jobs))]
    finally:
        pool.shutdown(wait=False)


def until_another_thread_waits():
    deadline = time.monotonic() + PATIENCE
    while not threads._LOCK.door.locked():
        assert time.monotonic() < deadline
        time.sleep(0.001)


@pytest.fixture
def eager_switching(monkeypatch):
    monkeypatch.setattr(threads, "_SLICE_SECONDS", -1)


def test_a_series_is_not_shortened_by_one_that_starts_meanwhile():
    started = Event()

    def slowly(series):
        started.set()
        until_another_thread_waits()
        return series.exp()

    def short():
        started.wait()
        return EXP.series(arb(0), 2)

    long, _ = together(lambda: replace(EXP, on_series=slowly).series(arb(0), 14), short)
    assert (
        all((term * arb.fac_ui(k)).contains(1) for k, term in enumerate(long)) and len(long) == 14
    )


def test_settings_survive_each_switch(eager_switching):
    order = []

    def job(bits, terms):
        with Clock() as clock, working_precision(bits), series_length(terms):
            for step in range(20):
                if step < 19:
                    until_another_thread_waits()
                order.append(bits)
                assert (ctx.prec, ctx.cap) == (bits, terms)
                clock.check()

    together(lambda: job(30, 3), lambda: job(700, 25))
    assert order[:38] == order[:2] * 19 and order[0] != order[1]
    assert (ctx.prec, ctx.cap) == (53, 10)


def test_a_deadline_holds_while_another_thread_works():
    started, finished = Event(), Event()

    def endless():
        with Clock(PATIENCE) as clock:
            started.set()
            while not finished.is_set():
                clock.check()

    def limited():
        started.wait()
        with pytest.raises(OutOfTime), Clock(0.05) as clock:
            while True:
                clock.check()
        finished.set()

    together(endless, limited)


def test_an_error_releases_the_lock_and_restores_the_settings():
    with pytest.raises(KeyboardInterrupt), working_precision(99), series_length(4), unlocked():
        assert (ctx.prec, ctx.cap) == (53, 10)
        raise KeyboardInterrupt
    assert (ctx.prec, ctx.cap) == (53, 10)
    assert together(lambda: len(EXP.series(arb(0), 3))) == [3]


def test_a_cached_property_that_waits_for_the_lock_blocks_nobody():
    class Lazy:
        @cached_property
        def bits(self):
            with working_precision(77):
                return ctx.prec

    shared, inside = Lazy(), Event()

    def holder():
        with working_precision():
            inside.set()
            until_another_thread_waits()
            return shared.bits

    assert together(holder, lambda: inside.wait() and shared.bits) == [77, 77]


def test_a_target_may_use_the_package_from_a_thread_of_its_own():
    def target(values):
        [root] = together(lambda: exact.nearest_float(sp.sqrt(2 + sp.pi / 977)))
        return values**2 + 0 * root

    assert certify(Phi(2), target, (x, 0, 1)).lower == pytest.approx(1 / 64)


JOBS = [
    lambda: str(certify(Xpn(3, 3, 0.1), sp.exp(x), (x, -1, 1))),
    lambda: str(certify(Phi(2), sp.sin(x) ** 2, (x, 0, 1))),
    lambda: str(prove(sp.gamma(x) >= 0.886, (x, 1, 2))),
    lambda: str(cvnn.polynomial(z**2, (z, -1 - 1j, 1 + 1j), tol=1e-3).certificate),
    lambda: Xpn(3, 2.5, 0.1)(0.3),
    lambda: parse("Phi(floor(10^30 * exp(1)) % 7)").depth,
]


def test_threads_get_the_results_of_a_single_one(eager_switching):
    start = Barrier(len(JOBS))
    at_once = together(*(lambda job=job: (start.wait(), job())[1] for job in JOBS))
    assert at_once == [job() for job in JOBS]


def test_the_precision_that_another_thread_has_set_changes_no_result():
    usual = [job() for job in JOBS[2:]]
    with ctx.workprec(2):
        assert [job() for job in JOBS[2:]] == usual


def test_the_package_changes_shared_settings_only_under_the_lock():
    unsafe = {"workprec", "workdps", "extraprec", "extradps", "main_ctx"}
    for path in Path(nnalg.__file__).parent.rglob("*.py"):
        if path.samefile(threads.__file__):
            continue
        for part in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(part, ast.Attribute):
                is_set = part.attr in ("prec", "dps", "cap") and isinstance(part.ctx, ast.Store)
                assert not is_set and part.attr not in unsafe, (path, part.lineno)
            elif isinstance(part, ast.ImportFrom) and part.module == "functools":
                assert "cached_property" not in [name.name for name in part.names], path
            elif isinstance(part, ast.With) and "working_precision" in ast.dump(part.items[0]):
                pauses = ast.Yield | ast.YieldFrom
                assert not any(isinstance(inner, pauses) for inner in ast.walk(part)), path
