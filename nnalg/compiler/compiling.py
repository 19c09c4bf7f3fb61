"""`approximate`: from a formula to a small network with a certificate."""

from typing import Any

from nnalg.algebra.certificates.tolerance import Tolerance, read_tolerance
from nnalg.algebra.network import Network
from nnalg.algebra.parameters import read_known_count
from nnalg.compiler.drafts import Drafter
from nnalg.compiler.goal import MEASURES, Goal
from nnalg.compiler.request import read_request
from nnalg.compiler.selection import Selection
from nnalg.scalars.float_types import DOUBLE, read_dtype
from nnalg.scalars.ranges import read_ranges
from nnalg.support.clock import Clock, OutOfTime
from nnalg.support.errors import NnalgError, brief

TIMEOUT = 300


def approximate(
    expr: Any,
    *ranges: Any,
    tol: Any = None,
    rtol: Any = None,
    side: str | None = None,
    minimize: str = "neurons",
    activation: Any = "relu",
    neurons: int | None = None,
    dtype: Any = None,
    timeout: float = TIMEOUT,
) -> Network:
    """A small network that is proved to stay within `tol` of a formula, or of a list of them.

    Ranges are written (x, low, high), one for each input, in order. `minimize` is "neurons",
    "params" or "depth". The result's `.certificate` comes from `certify`.

    With `rtol`, the error is at most `tol + rtol*abs(f)` at every point; either may be left out.
    With `side="below"` or `"above"`, the network never passes the formula on the other side.
    `neurons=m`, in place of a tolerance, asks for the smallest error with at most m neurons.

    With `dtype="float32"` or `"float64"`, the weights are numbers of that type, and the tolerance
    is proved for any program that computes in it.

    With `activation="modrelu"` or `"cardioid"`, the range is a complex rectangle and the network
    is shallow.
    """
    if not isinstance(minimize, str) or minimize not in MEASURES:
        raise NnalgError(f'minimize must be "neurons", "params" or "depth", not {brief(minimize)}.')
    if not (activation is None or (isinstance(activation, str) and activation == "relu")):
        from nnalg.cvnn.approximation import approximate_complex

        if dtype is not None:
            raise NnalgError(
                "dtype is for ReLU networks, since only their rounding can be proved. Leave it "
                "out, and give it to save, which samples the rounding."
            )
        if rtol is not None or side is not None:
            raise NnalgError("rtol and side are for ReLU networks. Give tol or neurons instead.")
        return approximate_complex(
            expr, ranges, activation=activation, tol=tol, neurons=neurons, timeout=timeout
        )
    tolerance, known = read_tolerance(tol, rtol, side), read_ranges(ranges)
    neurons = _read_neurons(neurons, tolerance)
    goal = Goal(
        minimize if neurons is None else "neurons",
        has_one_input=len(known) == 1,
        dtype=DOUBLE if dtype is None else read_dtype(dtype),
    )
    try:
        with Clock(timeout, "Approximating") as clock:
            request = read_request(expr, known, clock)
            selection = Selection(Drafter(request, goal, dtype is not None, clock))
            if neurons is None:
                return selection.smallest(tolerance)
            return selection.most_accurate(neurons, tolerance.side)
    except OutOfTime as reason:
        size = "tol" if tolerance.rtol is None else "rtol"
        advice = f"a larger {size} or" if neurons is None else "fewer neurons, or a larger"
        raise NnalgError(
            f"No network for {brief(expr)} was certified: {reason}. Try {advice} timeout."
        ) from None


def _read_neurons(neurons: Any, tolerance: Tolerance) -> int | None:
    if neurons is None:
        if not tolerance.has_size:
            raise NnalgError(
                "approximate needs a tolerance, such as tol=1e-6 or rtol=0.01, or a size, such as "
                "neurons=20."
            )
        return None
    if tolerance.has_size:
        raise NnalgError(
            "Give a tolerance or neurons, not both: a tolerance asks for the smallest network, "
            "and neurons for the smallest error."
        )
    return read_known_count(neurons, "neurons", 1)
