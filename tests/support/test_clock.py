import math
from types import SimpleNamespace

import pytest

from nnalg.support import clock as clock_module
from nnalg.support.clock import Clock, OutOfTime, spend


@pytest.fixture
def wall(monkeypatch):
    wall = SimpleNamespace(now=0.0)
    monkeypatch.setattr(clock_module, "time", SimpleNamespace(monotonic=lambda: wall.now))
    return wall


def steps_until_over(clock, wall, seconds_per_step):
    for steps in range(10_000):
        wall.now += seconds_per_step
        try:
            clock.spend(1 / 8)
        except OutOfTime:
            return steps
    raise AssertionError("the clock never stopped")


@pytest.mark.parametrize("seconds_per_step", [0, 0.01, 0.5])
def test_a_share_allows_the_same_work_at_any_speed(wall, seconds_per_step):
    clock = Clock(64)
    assert steps_until_over(clock.share(1 / 8), wall, seconds_per_step) == 63
    assert steps_until_over(clock.share(1 / 2, at_most=2), wall, seconds_per_step) == 15
    assert (clock.work, clock.is_over) == (10, False)


def test_only_the_deadline_ends_a_run_and_its_last_step(wall):
    clock = Clock(8)
    last = clock.share(1)
    assert last.work_left == math.inf
    assert steps_until_over(last, wall, 1 / 128) == 1024
    assert clock.is_over


def test_a_fast_machine_still_has_shares_to_give(wall):
    clock = Clock(10)
    clock.spend(50)
    assert clock.share(0.5).work_left == pytest.approx(0.5)


def test_a_clock_inside_another_keeps_to_its_limits(wall):
    with Clock(100, work=2) as outer:
        inner = Clock(1000)
        assert (inner.remaining, inner.work_left, inner.share(0.5).work_left) == (100, 2, 1)
        assert steps_until_over(inner, wall, 0) == 15
    assert outer.is_over
    assert Clock().work_left == math.inf


def test_code_without_a_clock_charges_the_current_one(wall):
    spend(5)
    with Clock(1) as clock:
        spend(3)
        wall.now = 1.2
        with clock.overtime():
            spend(1)
        assert clock.work == 4
        with pytest.raises(OutOfTime, match="after 1 s"):
            spend(0)
        wall.now = 2
        with pytest.raises(OutOfTime):
            clock.overtime().check()
