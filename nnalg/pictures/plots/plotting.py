"""`plot`: a network's function and its error, as curves or as heat maps."""

from typing import Any

import numpy as np

from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.pictures.canvas import FAINT, Picture, produce
from nnalg.pictures.labels import printable, short_text, sizes_text
from nnalg.pictures.plots.heat_maps import heat_maps
from nnalg.pictures.plots.line_plots import line_plot
from nnalg.pictures.plots.panels import TEXT
from nnalg.pictures.plots.plot_request import PlotRequest, read_plot_request
from nnalg.pictures.plots.plotted_values import PlotData, measure
from nnalg.support.files import PathLike

_ROUNDING = float(np.finfo(float).eps)
_LETTERS_IN_AN_INCH = 11  # of the title


def plot(net: Network, *ranges: Any, target: Any = None, path: PathLike | None = None) -> Picture:
    """The network's function, and its error if there is a target, as a matplotlib figure.

    One input gives curves; two inputs, or a complex one, give heat maps. A range with equal ends
    holds its input fixed. `target` is a sympy expression, a list of them, a network or a function.
    Ranges and target default to the certificate's; without one, the ranges are the box around an
    interpolant's samples, or [-1, 1]. `path` ends in .svg, .png or .pdf.
    """
    return produce(net, path, lambda: _picture(read_plot_request(net, ranges, target)))


def _picture(request: PlotRequest) -> Picture:
    found = measure(request)
    picture, notes = (line_plot if len(request.axes) == 1 else heat_maps)(request, found)
    room = round(_LETTERS_IN_AN_INCH * picture.get_figwidth())
    name = request.net.outline(room)
    is_unnamed = all(isinstance(part, Leaf) for part in request.net.parts or [request.net])
    if name.endswith("...") or (is_unnamed and request.net.hidden):
        name = sizes_text(request.net)
    title = [name, f"at {request.fixed}"] if request.fixed else [name]
    picture.suptitle(
        "\n".join(printable(line, room) for line in title), **TEXT | {"fontsize": 10.5}
    )
    if lines := _summary(request, found) + notes:
        picture.supxlabel("\n".join(lines), **TEXT | {"fontsize": 8, "color": FAINT})
    return picture


def _summary(request: PlotRequest, found: PlotData) -> list[str]:
    if request.target is None or found.errors is None or found.targets is None:
        is_finite = np.isfinite(found.values.values).all()
        return [] if is_finite else ["the network's value is too large for floats at some samples"]
    places, errors, _ = found.errors
    sizes = np.nan_to_num(np.abs(errors)).max(axis=0)
    largest, place = sizes.max(), places[:, sizes.argmax()]
    where = ", ".join(
        f"{a.name} = {short_text(x, 4)}" for a, x in zip(request.axes, place, strict=True)
    )
    count = f"{len(sizes):,} samples" + (" in high precision" if found.is_precise else "")
    lines = [
        f"largest error in {count}: {short_text(largest)}" + (f", at {where}" if largest else "")
    ]
    if request.bound:
        lines[0] += f"; certified at most {short_text(float(request.bound[1]))}"
    if request.is_complex and len(request.axes) == 2 and request.target.name != "target":
        lines.insert(0, f"target: {request.target.name}")
    floor = _ROUNDING * np.nanmax(np.abs(found.targets.values))
    if not request.target.is_exact and largest < 50 * floor:
        lines.append(
            f"the target gives floats, so errors near {short_text(floor, 1)} may be its rounding"
        )
    if np.isnan(errors).any():
        lines.append("the target or the network has no finite value at some samples")
    return lines
