"""The plot along one axis: the function and its target above, and the error below."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D

from nnalg.pictures.canvas import BLUE, FAINT, INK, ORANGE, PLAIN, Picture, new_picture
from nnalg.pictures.plots.decimation import Limits, band, limits_without_poles, outline
from nnalg.pictures.plots.panels import OFF_THE_SCALE, TEXT, error_unit, output_names, style_panel
from nnalg.pictures.plots.plot_request import PlotRequest
from nnalg.pictures.plots.plotted_values import PlotData, PlotSamples

_RED = "#b83d5e"
_COLOURS = [
    BLUE, ORANGE, "#35895a", _RED, "#7a5aa6", "#8a6240", "#1c9aa8", "#b39a14", "#d47fb8", FAINT,
]  # fmt: skip
_DASHED: dict[str, Any] = {"linewidth": 1, "linestyle": (0, (4, 3))}
_LOOSEST_BOUND_DRAWN = 8  # times the largest error, past which the lines would flatten the curve


def line_plot(
    request: PlotRequest, found: PlotData, width: float | None
) -> tuple[Picture, list[str]]:
    """The picture, and notes on how to read it."""
    heights = [1.0, 0.85] if found.errors else [1.0]
    width = width or 6.6
    height = (5.1 if found.errors else 3.4) * max(width / 6.6, 0.72)
    picture = new_picture(width, height, is_plot=True)
    grid = picture.add_gridspec(len(heights), height_ratios=heights)
    panels = [picture.add_subplot(grid[0])]
    limits = _function_panel(panels[0], request, found)
    notes = [OFF_THE_SCALE] if limits else []
    if found.errors:
        panels.append(picture.add_subplot(grid[1], sharex=panels[0]))
        panels[0].tick_params(labelbottom=False)
        _error_panel(panels[1], request, found.errors, has_poles=limits is not None)
    if any(panel.collections for panel in panels):
        notes.append("a shaded band holds all samples of a curve that swings too fast to draw")
    for panel in panels:
        style_panel(panel)
        panel.grid(color="#e6eaee", linewidth=0.6)
        panel.spines[["top", "right"]].set_visible(False)
    (axis,) = request.axes
    panels[-1].set_xlim(axis.low, axis.high)
    panels[-1].set_xlabel(axis.name, **TEXT)
    picture.align_ylabels(panels)
    return picture, notes


def _function_panel(panel: Axes, request: PlotRequest, found: PlotData) -> Limits | None:
    (x,), values = found.values.places, _real_rows(request, found.values)
    targets = _real_rows(request, found.targets) if found.targets else np.empty((0, len(x)))
    limits = limits_without_poles(targets, values)
    parts = ["Re ", "Im "] if request.is_complex else [""]
    names = [part + name for name in output_names(request) for part in parts]
    # Under a target's dashes the network's line is wider and paler, so that both show.
    look: dict[str, Any] = (
        {"linewidth": 2.8, "alpha": 0.55} if request.target else {"linewidth": 1.6}
    )
    keys = []
    for name, row, colour in zip(names, values, _COLOURS * 2, strict=False):
        _trace(panel, x, row, None, colour, label=name, **look)
        keys.append(Line2D([], [], color=colour, **look))
    for row, colour in zip(targets, _COLOURS * 2, strict=False):
        darker = tuple(0.5 * channel for channel in to_rgb(colour))
        panel.plot(*outline(x, row, limits), label="target", color=darker, **_DASHED)
    if request.target:
        keys.append(Line2D([], [], color=INK, **_DASHED))
        names.append(request.target.name)
    if limits:
        panel.set_ylim(limits)
    panel.set_ylabel("value", **TEXT)
    if len(keys) > 1:
        _legend(panel, keys, names)
    return limits


def _error_panel(panel: Axes, request: PlotRequest, errors: PlotSamples, has_poles: bool) -> None:
    rows = np.abs(errors.values) if request.is_complex else errors.values
    limits = limits_without_poles(rows, np.zeros(1)) if has_poles else None
    largest = np.nan_to_num(np.abs(limits or rows)).max()
    unit, label = error_unit(request, largest)
    limits = (limits[0] / unit, limits[1] / unit) if limits else None
    panel.axhline(0, color=FAINT, linewidth=0.6)
    colours = _COLOURS[::2] * 2 if request.is_complex else _COLOURS
    if len(rows) == 1:
        colours = [_RED if request.is_complex else ORANGE]
    for row, colour in zip(rows, colours, strict=False):
        _trace(panel, errors.places[0], row / unit, limits, colour, linewidth=1, label="error")
    if request.bound and request.bound[0] <= _LOOSEST_BOUND_DRAWN * largest:
        dotted: dict[str, Any] = {
            "color": INK,
            "linewidth": 0.9,
            "linestyle": ":",
            "label": "bound",
        }
        signs = (1,) if request.is_complex else (1, -1)
        lines = [panel.axhline(sign * request.bound[0] / unit, **dotted) for sign in signs]
        _legend(panel, lines[:1], ["certified bound"])
    if limits:
        panel.set_ylim(limits)
    panel.set_ylabel(label, **TEXT)


def _trace(
    panel: Axes, x: np.ndarray, y: np.ndarray, limits: Limits | None, colour: str, **look: Any
) -> None:
    """Draw samples as a line, or as a band if they swing too fast."""
    edges = None if limits else band(x, y)
    if edges is None:
        panel.plot(*outline(x, y, limits), color=colour, **look)
    else:
        fill = (*to_rgb(colour), 0.35)
        panel.fill_between(
            *edges, facecolor=fill, edgecolor=colour, linewidth=0.8, label=look["label"]
        )


def _legend(panel: Axes, keys: list[Line2D], names: list[str]) -> None:
    inches = panel.figure.bbox.width / panel.figure.dpi
    # The names go in afterwards: a legend would drop one that starts with an underscore.
    legend = panel.legend(
        keys,
        ["name"] * len(keys),
        loc="lower right",
        bbox_to_anchor=(1, 0.98),
        ncols=min(len(keys), max(1, int(inches / (1.25 if len(names[-1]) < 10 else 2.1)))),
        frameon=False,
        fontsize=8,
        borderpad=0,
        columnspacing=1.2,
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, color=INK, **PLAIN)


def _real_rows(request: PlotRequest, samples: PlotSamples) -> np.ndarray:
    """A row for each output; two, the real and the imaginary part, if it is complex."""
    rows = samples.values
    if not request.is_complex:
        return rows
    return np.stack([rows.real, rows.imag], axis=1).reshape(2 * len(rows), -1)
