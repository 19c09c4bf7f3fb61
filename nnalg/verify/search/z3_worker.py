"""The program that runs z3 for `z3_driver`: one line of JSON in, and one line out.

It is started as a script, so that it loads nothing of nnalg. Its arguments are the memory limit in
megabytes and the directories to import from.
"""

import json
import os
import sys
import time
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any

_POLL_SECONDS = 0.02
_DIGITS = 40


def answer(script: str, engine: str, steps: int, seconds: float, wanted: list[str]) -> Any:
    import z3

    context = z3.Context()  # A fresh one, so that no answer depends on earlier questions.
    if engine == "nlsat":
        solver = z3.Tactic("qfnra-nlsat", context).solver()
    else:
        solver = (z3.SimpleSolver if engine == "smt" else z3.Solver)(ctx=context)
    solver.set(rlimit=steps, ctrl_c=False)
    solver.from_string(script)
    finished = Event()
    Thread(target=_exit_after, args=(seconds, finished), daemon=True).start()
    status, values = solver.check(), {}
    if status == z3.unknown and "memory" in solver.reason_unknown():
        os._exit(1)  # Only this gives all the memory back.
    used = dict(iter(solver.statistics())).get("rlimit count", 0)
    if status == z3.sat:
        model = solver.model()
        found = {symbol.name(): symbol for symbol in model.decls()}
        for name in filter(found.__contains__, wanted):
            value, polynomial = model[found[name]], []
            if z3.is_algebraic_value(value):
                value, polynomial = value.approx(_DIGITS), [c.as_string() for c in value.poly()]
            values[name] = value.as_string(), polynomial
    finished.set()
    return {"status": str(status), "steps": used, "values": values}


def _exit_after(seconds: float, finished: Event) -> None:
    """Processor time, unlike wall time, does not depend on what else the machine is doing."""
    end = time.process_time() + seconds
    while not finished.wait(_POLL_SECONDS):
        if time.process_time() > end:
            os._exit(1)


def _read(requests: "SimpleQueue[str]") -> None:
    """The input ends when the driver's process does, however it ends."""
    for line in sys.stdin:
        requests.put(line)
    os._exit(0)


def main() -> None:
    megabytes, *sys.path[:] = sys.argv[1:]
    import z3

    z3.set_param("memory_max_size", int(megabytes))
    requests: SimpleQueue[str] = SimpleQueue()
    Thread(target=_read, args=(requests,), daemon=True).start()
    reply: Any = "ready"
    while True:
        print(json.dumps(reply), flush=True)
        try:
            reply = answer(*json.loads(requests.get()))
        except z3.Z3Exception as error:
            if "memory" in str(error):
                os._exit(1)
            reply = {"error": str(error)}


if __name__ == "__main__":
    main()
