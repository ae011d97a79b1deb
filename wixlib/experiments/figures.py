"""Rendering of report figures as SVG or PNG."""

import io
import threading
import warnings
from typing import Literal

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from wixlib.experiments.report import ReportFigure

# The Okabe-Ito palette, which is distinguishable under the common types of colour blindness.
PALETTE = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]

_style_lock = threading.Lock()  # Matplotlib's rcParams are global


def render_figure(figure: ReportFigure, image_format: Literal["svg", "png"]) -> bytes:
    """Return one of `Report.figures` as an image in `image_format`."""
    buffer = io.BytesIO()
    with (
        _style_lock,
        warnings.catch_warnings(),
        rc_context(
            {
                "axes.prop_cycle": cycler(color=PALETTE),
                "axes.spines.right": False,
                "axes.spines.top": False,
                "legend.frameon": False,
                "svg.fonttype": "none",
                "svg.hashsalt": "wixlib",  # reproducible element ids
                "text.parse_math": False,  # a column named "$a$" is not typeset as math
            }
        ),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        canvas = Figure(figsize=(7, 4.2), layout="constrained")
        figure.draw(canvas)
        metadata = {"Date": None} if image_format == "svg" else None
        canvas.savefig(buffer, format=image_format, dpi=160, metadata=metadata)
    return buffer.getvalue()
