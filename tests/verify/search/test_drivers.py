"""The two drivers, on ranges of whole numbers, where a plain loop knows the answer."""

import math
from random import Random

import pytest

from nnalg.support.clock import Clock, OutOfTime
from nnalg.verify.search.decide import BoxDecision, Settled, Split, Stop
from nnalg.verify.search.maximise import BoxMaximum


def halves(box):
    return [box[: len(box) // 2], box[len(box) // 2 :]]


@pytest.mark.parametrize("batch", [1, 7])
@pytest.mark.parametrize("bad", [None, 0, 41, 99])
def test_a_decision_covers_everything_or_finds_the_failure(batch, bad):
    settled = []

    def examine(boxes):
        for box in boxes:
            if len(box) > 1:
                yield Split(halves(box), -len(box))
            else:
                settled.extend(box)
                yield Stop(box[0]) if box[0] == bad else Settled()

    search = BoxDecision(range(100), examine, batch, most_open=20).run(Clock())
    assert (search.is_proved, search.result) == (bad is None, bad)
    if bad is None:
        assert (sorted(settled), search.settled) == (list(range(100)), 100)


def test_a_cap_on_boxes_proves_nothing():
    search = BoxDecision(range(64), lambda boxes: [Split(halves(boxes[0]))]).run(Clock(), 3)
    assert (search.is_finished, search.progress) == (False, "0 boxes settled, 4 open")


def out_of_time(boxes):
    raise OutOfTime


@pytest.mark.parametrize("fault", [out_of_time, lambda boxes: []])
def test_an_interrupted_step_loses_no_box(fault):
    decision, maximum = BoxDecision("box", fault), BoxMaximum([(3.0, "box")], fault)
    for search in (decision, maximum):
        with pytest.raises((OutOfTime, ValueError)):
            search.step()
    assert (decision.is_proved, maximum.upper) == (False, 3)


@pytest.mark.parametrize("seed", range(5))
def test_the_upper_bound_always_holds_and_ends_at_the_maximum(seed):
    random = Random(seed)
    values = [random.random() for _ in range(200)]

    def bounded(box):
        bound = max(values[n] for n in box) + (len(box) - 1) / 50
        return math.nan if len(box) == 50 else bound, box

    def expand(boxes):
        return [list(map(bounded, halves(box))) if len(box) > 1 else [] for box in boxes]

    search = BoxMaximum(map(bounded, halves(range(200))), expand, batch=seed + 1)
    uppers = []
    search.run(Clock(), lambda: uppers.append(search.upper))
    assert min(uppers) >= search.upper == max(values)
    assert search.steps < 199
