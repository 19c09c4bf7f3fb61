"""Running one method of the real prover alone, on a budget of work."""

from contextlib import suppress

from nnalg.support.clock import Clock
from nnalg.support.errors import LimitError, Undecided
from nnalg.verify.real.problem import Problem


def verdict_of(method, statement, work):
    with suppress(Undecided, LimitError), Clock(work=work) as clock:
        steps = method(Problem(statement, clock))
        while True:
            try:
                next(steps)
            except StopIteration as finished:
                return finished.value.status
            clock.check()
    return "unknown"
