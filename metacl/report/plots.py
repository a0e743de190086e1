"""Plots as images that a page can hold."""

import base64
import io
import warnings
from collections.abc import Callable

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_STYLE = {
    "svg.fonttype": "none",  # the browser's fonts cover more scripts than matplotlib's
    "text.parse_math": False,  # a label with dollar signs is still just a label
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


def plot(draw: Callable[[Axes], None], size: tuple[float, float] = (5.4, 3.1)) -> str:
    """What `draw` puts on one pair of axes, as a data URI. An SVG in an <img> runs no script."""
    image = io.BytesIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(size, layout="constrained")
        draw(figure.subplots())
        figure.savefig(image, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Type"]))
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


def caption(label: object, longest: int = 28) -> str:
    """A user's label as short, printable text; control characters would break the SVG."""
    text = "".join(c if c.isprintable() else " " for c in str(label))
    return text if len(text) <= longest else text[: longest - 1] + "…"
