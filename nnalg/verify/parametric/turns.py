"""Ways to a proof that take turns by the work they have done."""

import heapq
from collections.abc import Generator, Iterator

from nnalg.support.clock import Clock
from nnalg.support.errors import NnalgError
from nnalg.verify.parametric.relaxations.network_values import Lemmas
from nnalg.verify.parametric.substitution import SymbolValues
from nnalg.verify.proof import Proof, unknown

#: It pauses after each step, with a point that may be a counterexample. It never refutes.
Attempt = Generator[SymbolValues | None, None, Proof]


def take_turns(
    waiting: Iterator[Attempt], lemmas: Lemmas, clock: Clock, head_start: float
) -> Attempt:
    """The one that has had the least work goes next, until one has a proof.

    Each has a head start on the one after it and a larger share, so an easy claim begins only the
    first. The lemmas serve all, so none is charged for their proofs. If all fail, the
    reason is that of the first to come to its own end.
    """
    turns: list[tuple[float, int, Attempt | None]] = [(0.0, 0, None)]
    failures: list[tuple[bool, int, Proof]] = []
    begun: list[Attempt] = []
    while turns:
        clock.check("bounding the claim for all parameters")
        used, rank, attempt = heapq.heappop(turns)
        started = clock.work - lemmas.work
        try:
            if attempt is None:
                if (attempt := next(waiting, None)) is not None:
                    heapq.heappush(turns, (used, rank, attempt))
                    heapq.heappush(turns, (used + head_start, rank + 1, None))
                continue
            outcome = next(attempt)
        except StopIteration as finished:
            proof: Proof = finished.value
            if proof:
                return proof
            failures.append((False, rank, proof))
        except NnalgError as error:
            clock.check()
            failures.append((True, rank, unknown(str(error))))
        else:
            work = clock.work - lemmas.work - started
            if attempt not in begun:  # Setting up says little about the chance of a proof.
                work, begun = min(work, head_start / 2), [*begun, attempt]
            heapq.heappush(turns, (used + work * (1 + rank), rank, attempt))
            yield outcome
    return min(failures, key=lambda failure: failure[:2])[2]


def outcome_of(attempt: Attempt) -> Proof:
    """For a caller with no use for counterexamples."""
    try:
        while True:
            next(attempt)
    except StopIteration as finished:
        proof: Proof = finished.value
        return proof
