"""`plot`: a network's function and its error, as curves or as heat maps."""

from typing import Any

import numpy as np

from nnalg.algebra.construction import Construction
from nnalg.algebra.leaf import Leaf
from nnalg.algebra.network import Network
from nnalg.pictures.canvas import FAINT, INK, Picture, produce
from nnalg.pictures.captions import Presentation, Wording, broken, read_presentation, worded
from nnalg.pictures.labels import short_text, sizes_text
from nnalg.pictures.plots.heat_maps import heat_maps
from nnalg.pictures.plots.line_plots import line_plot
from nnalg.pictures.plots.panels import TEXT
from nnalg.pictures.plots.plot_request import PlotRequest, read_plot_request
from nnalg.pictures.plots.plotted_values import PlotData, measure
from nnalg.support.files import PathLike

_ROUNDING = float(np.finfo(float).eps)
_LETTERS_IN_AN_INCH = 11  # of the title


def plot(
    net: Network,
    *ranges: Any,
    target: Any = None,
    path: PathLike | None = None,
    title: Wording = True,
    caption: Wording = True,
    width: float | str | None = None,
) -> Picture:
    """The network's function, and its error if there is a target, as a matplotlib figure.

    One input gives curves; two inputs, or a complex one, give heat maps. A range with equal ends
    holds its input fixed. `target` is a sympy expression, a list of them, a network or a function.
    Ranges and target default to the certificate's; without one, the ranges are the box around an
    interpolant's samples, or [-1, 1]. `path`, `title`, `caption` and `width` are as in `draw`.
    """
    wanted = read_presentation(title, caption, width)
    return produce(net, path, lambda: _picture(read_plot_request(net, ranges, target), wanted))


def _picture(request: PlotRequest, wanted: Presentation) -> Picture:
    found = measure(request)
    paint = line_plot if len(request.axes) == 1 else heat_maps
    picture, notes = paint(request, found, wanted.width)
    inches = picture.get_figwidth()
    title = worded(wanted.title, lambda: _title(request, round(_LETTERS_IN_AN_INCH * inches)))
    caption = worded(wanted.caption, lambda: _summary(request, found) + notes)
    for write, lines, size, colour in [
        (picture.suptitle, title, 10.5, INK),
        (picture.supxlabel, caption, 8, FAINT),
    ]:
        if pieces := broken(lines, size, 72 * inches - 12):
            write("\n".join(pieces), **TEXT | {"fontsize": size, "color": colour})
            added = len(pieces) - min(len(lines), 2)  # The panels keep their height.
            picture.set_figheight(picture.get_figheight() + added * 1.25 * size / 72)
    return picture


def _title(request: PlotRequest, room: int) -> list[str]:
    net = request.net
    formula = net.titled(None).outline(room, every_name=True)
    has_only_leaves = all(isinstance(p, Leaf) and not p.title for p in net.parts)
    is_telling = not formula.endswith("...") and not (
        net.hidden and has_only_leaves and not isinstance(net, Construction)
    )
    if net.title is None:
        name = formula if is_telling else sizes_text(net)
    else:
        name = f"{net.title} = {formula}"
        name = name if is_telling and not net.prints_title and len(name) <= room else net.title
    return [name, f"at {request.fixed}"] if request.fixed else [name]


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
