"""The look and the wording that curves and heat maps share."""

import math
from typing import Any

from matplotlib.axes import Axes

from nnalg.pictures.canvas import FAINT, INK, PLAIN
from nnalg.pictures.labels import MINUS
from nnalg.pictures.plots.plot_request import PlotRequest

TEXT: dict[str, Any] = {"color": INK, "fontsize": 9, **PLAIN}
OFF_THE_SCALE = "the target runs off the scale"
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def style_panel(panel: Axes, background: str = "white") -> None:
    panel.set_facecolor(background)
    panel.set_axisbelow(True)
    panel.tick_params(colors=FAINT, labelsize=8, width=0.6, length=3)
    for spine in panel.spines.values():
        spine.set(edgecolor=FAINT, linewidth=0.6)
    for axis in (panel.xaxis, panel.yaxis):
        axis.get_offset_text().set(color=FAINT, fontsize=8)


def output_names(request: PlotRequest) -> list[str]:
    count = request.net.output_dim
    return ["network"] if count == 1 else [f"output {index}" for index in range(count)]


def error_unit(request: PlotRequest, largest: float) -> tuple[float, str]:
    """The power of ten in which errors up to this size are shown, and their label."""
    label = f"|network {MINUS} target|" if request.is_complex else f"network {MINUS} target"
    power = max(math.floor(math.log10(largest)), -300) if largest else 0
    if -2 <= power <= 3:
        return 1, label
    exponent = str(power).translate(_SUPERSCRIPTS)
    return 10.0**power, f"{label}  (\N{MULTIPLICATION SIGN}10{exponent})"
