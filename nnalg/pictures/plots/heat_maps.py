"""The plot over two axes: for each output, a row of heat maps that ends with the error."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from nnalg.pictures.canvas import FAINT, Picture, new_picture
from nnalg.pictures.labels import printable
from nnalg.pictures.plots.decimation import Limits, limits_without_poles
from nnalg.pictures.plots.panels import OFF_THE_SCALE, TEXT, error_unit, output_names, style_panel
from nnalg.pictures.plots.plot_request import PlotRequest
from nnalg.pictures.plots.plotted_values import PlotData, PlotSamples

_UNDEFINED = "#c9ced4"
_NARROWEST_PANEL = 2.0  # inches


def heat_maps(
    request: PlotRequest, found: PlotData, width: float | None
) -> tuple[Picture, list[str]]:
    """The picture, and notes on how to read it."""
    names = output_names(request)
    count = len(names) * (3 if found.errors else 2 if request.is_complex else 1)
    columns = 2 if request.is_complex and not found.errors else min(count, 3)
    if width and width < _NARROWEST_PANEL * columns:
        columns = 2 if len(names) == 1 and width >= 2 * _NARROWEST_PANEL else 1
    rows = -(-count // columns)
    side = min(2.65, 0.8 * width / columns) if width else 2.65
    height = side * rows + (1.1 if found.errors else 0.7)
    picture = new_picture(width or max(3.3 * columns, 4.6), height, is_plot=True)
    grid = picture.add_gridspec(rows, columns)
    panels = iter([picture.add_subplot(grid[index]) for index in range(count)])
    notes = set()
    for output, name in enumerate(names):
        values = _lattice(found.values, output)
        targets = _lattice(found.targets, output) if found.targets else values
        if request.is_complex:
            limits = limits_without_poles(np.abs(targets), np.abs(values))
            scale = _span(np.append(values.real, values.imag))
            for part, image in (("Re", values.real), ("Im", values.imag)):
                _heat_map(next(panels), request, image, f"{part} {name}", "viridis", scale)
        else:
            limits = limits_without_poles(targets, values)
            scale = limits or _span(np.append(values, targets))
            _heat_map(next(panels), request, values, name, "viridis", scale)
            if request.target:
                title = request.target.name if len(names) == 1 else f"target {output}"
                _heat_map(next(panels), request, targets, title, "viridis", scale)
        if found.errors:
            _error_map(next(panels), request, found.errors, output, has_poles=limits is not None)
        if limits:
            notes.add(OFF_THE_SCALE)
    for panel in picture.axes[::columns]:
        panel.set_ylabel(request.axes[1].name, **TEXT)
    return picture, sorted(notes)


def _error_map(
    panel: Axes, request: PlotRequest, errors: PlotSamples, output: int, has_poles: bool
) -> None:
    """Each cell has the largest of the errors that were sampled in it."""
    values = np.abs(errors.values[output]) if request.is_complex else errors.values[output]
    across, up = (
        np.rint((places - axis.low) / (axis.high - axis.low) * (errors.side - 1)).astype(int)
        for axis, places in zip(request.axes, errors.places, strict=True)
    )
    lowest, highest = np.full((2, errors.side, errors.side), np.nan)
    np.fmin.at(lowest, (up, across), values)
    np.fmax.at(highest, (up, across), values)
    image: Any = np.where(-lowest > highest, lowest, highest)
    limits = limits_without_poles(image, np.zeros(1)) if has_poles else None
    largest = np.nan_to_num(np.abs(limits or image)).max()
    unit, title = error_unit(request, largest)
    top = largest / unit or 1
    colours, bottom = ("magma_r", 0) if request.is_complex else ("RdBu_r", -top)
    _heat_map(panel, request, image / unit, title, colours, (bottom, top))
    panel.images[0].set_interpolation("nearest")  # Smoothing would shave the peaks.


def _heat_map(
    panel: Axes, request: PlotRequest, image: np.ndarray, title: str, colours: str, limits: Limits
) -> None:
    across, up = request.axes
    # Pixels are centred on the lattice points, so those on the edge are cut in half.
    wide, tall = ((axis.high - axis.low) / (len(image) - 1) / 2 for axis in request.axes)
    shown = panel.imshow(
        image,
        cmap=colours,
        vmin=limits[0],
        vmax=limits[1],
        origin="lower",
        extent=(across.low - wide, across.high + wide, up.low - tall, up.high + tall),
        aspect="auto",
        interpolation="bilinear",
    )
    panel.set(xlim=(across.low, across.high), ylim=(up.low, up.high))
    panel.set_title(printable(title, 36), **TEXT)
    panel.set_xlabel(across.name, **TEXT)
    panel.locator_params(nbins=4)
    panel.grid(False)
    bar = panel.inset_axes((1.04, 0, 0.05, 1))
    panel.figure.colorbar(shown, cax=bar).outline.set(edgecolor=FAINT, linewidth=0.6)
    bar.locator_params(axis="y", nbins=5)
    style_panel(bar)
    style_panel(panel, _UNDEFINED)


def _lattice(samples: PlotSamples, output: int) -> np.ndarray:
    return samples.values[output, : samples.side**2].reshape(samples.side, samples.side)


def _span(values: np.ndarray) -> Limits:
    finite = values[np.isfinite(values)]
    return (finite.min(), finite.max()) if finite.size else (0, 1)
