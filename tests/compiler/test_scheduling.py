from nnalg.compiler.signals.scheduling import Schedule
from nnalg.compiler.signals.wiring import ReluNode, Signal


def test_a_stage_is_measured_without_what_comes_before_it():
    first = Signal([(ReluNode(Signal(bounds=(-1, 1)), 0), 1)])
    second = Signal([(ReluNode(first, 0.5), 1)])
    assert Schedule([first], [second]).size[:3] == (1, 4, 2)
