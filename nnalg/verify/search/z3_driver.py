"""Asking z3 whether formulas can hold together. Its arithmetic is exact, and "unsat" is trusted.

z3 runs in a process of its own, because parts of it heed neither a step limit nor a request to
stop. Ending that process holds the deadline, frees the memory and lets Ctrl-C through. Each
question in progress has one process to itself, so threads may ask at once.
"""

import atexit
import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Event, Thread
from typing import Any, Literal, NamedTuple

from flint import fmpq

from nnalg.support import limits
from nnalg.support.clock import Clock
from nnalg.support.threads import unlocked

#: "smt" is DPLL(T), which linearises products step by step. "nlsat" decomposes real space into
#: cells. "default" is z3's own choice of tactics, after its simplifications.
Engine = Literal["smt", "nlsat", "default"]

# Some of z3's work adds nothing to its count of steps. A question is therefore also given up once
# it has had this much processor time, plus what its steps would take at this slow rate.
_SPARE_SECONDS, _SLOWEST_STEPS_PER_SECOND = 0.2, 150_000
_MOST_STEPS = 2**32 - 1
_POLL_SECONDS = 0.05
_WORK_PER_QUESTION, _WORK_PER_CHARACTER, _WORK_PER_STEP = 5e-3, 5e-7, 1e-6
# z3 takes many megabytes for each question. If glibc hands them back in between, getting them
# again costs as much as a typical answer. Other allocators ignore these settings.
_KEPT_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(128 << 20)}


class ModelValue(NamedTuple):
    #: The value, or one within 10^-40 of it if it is irrational.
    rational: fmpq
    #: For an irrational value, a polynomial of which it is a root, from the constant up.
    polynomial: tuple[fmpq, ...]


class Z3Answer(NamedTuple):
    status: Literal["sat", "unsat", "unknown"]
    #: With "sat", the wanted constants of a solution, but for those that may have any value.
    values: Mapping[str, ModelValue]
    steps: int = 0


def ask_z3(
    script: str, engine: Engine, steps: int, clock: Clock, wanted: Sequence[str] = ()
) -> Z3Answer:
    """Whether the SMT-LIB assertions have a solution, as far as `steps` of z3's `rlimit` show."""
    clock.check()
    steps = int(min(steps, _MOST_STEPS, clock.work_left / _WORK_PER_STEP + 1))
    seconds = _SPARE_SECONDS + steps / _SLOWEST_STEPS_PER_SECOND
    with unlocked():
        reply = _reply_to([script, engine, steps, seconds, wanted], clock)
    if reply is None:
        clock.spend(seconds)
        return Z3Answer("unknown", {}, steps)
    if "error" in reply:
        raise RuntimeError(f"z3 refused a question: {reply['error']}")
    clock.spend(
        _WORK_PER_QUESTION + len(script) * _WORK_PER_CHARACTER + reply["steps"] * _WORK_PER_STEP
    )
    values = {
        name: ModelValue(fmpq(value), tuple(map(fmpq, polynomial)))
        for name, (value, polynomial) in reply["values"].items()
    }
    return Z3Answer(reply["status"], values, reply["steps"])


class _Worker:
    """A process that runs `z3_worker.py`."""

    def __init__(self) -> None:
        program = Path(__file__).with_name("z3_worker.py")
        self.process = subprocess.Popen(
            [sys.executable, "-I", program, str(limits.SOLVER_BYTES >> 20), *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            encoding="utf-8",
            env={**_KEPT_MEMORY, **os.environ},
            start_new_session=True,  # A terminal's Ctrl-C is for this process to act on.
        )
        self._replies: SimpleQueue[Any] = SimpleQueue()
        #: Whether it is running and has no question in hand.
        self.is_usable = True
        self._is_started, self._is_ready = Event(), False
        Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            self._is_ready = bool(lines.readline())
            self._is_started.set()
            for line in lines:
                if line.endswith("\n"):
                    self._replies.put(json.loads(line))
        self._replies.put(None)

    def ask(self, request: list[Any], clock: Clock) -> Any:
        """None if the process has ended, as it does when it runs out of time or memory."""
        while not self._is_started.wait(_POLL_SECONDS):
            clock.spend(0)
        self.is_usable = False
        if not self._is_ready:
            raise RuntimeError(f'z3 could not be started. Try: {sys.executable} -c "import z3"')
        with suppress(OSError):
            print(json.dumps(request), file=self.process.stdin, flush=True)
        reply = self._next_reply(clock)
        self.is_usable = reply is not None
        return reply

    def _next_reply(self, clock: Clock) -> Any:
        while True:
            with suppress(Empty):
                return self._replies.get(timeout=_POLL_SECONDS)
            clock.spend(0)

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        assert self.process.stdin
        with suppress(OSError):  # A question may be half sent.
            self.process.stdin.close()


# The workers that wait for a question, by the process that started them: a fork needs its own.
_idle: dict[int, list[_Worker]] = {}


def _reply_to(request: list[Any], clock: Clock) -> Any:
    idle = _idle.setdefault(os.getpid(), [])
    try:
        worker = idle.pop()
    except IndexError:
        worker = _Worker()
    try:
        return worker.ask(request, clock)
    finally:
        if worker.is_usable:
            idle.append(worker)
        else:
            worker.stop()


@atexit.register
def _stop_idle_workers() -> None:
    for worker in _idle.pop(os.getpid(), []):
        worker.stop()
