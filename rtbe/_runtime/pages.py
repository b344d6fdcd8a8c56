"""What the HTML pages share: their head, in page.html, and their pictures. A page needs no other file."""

from __future__ import annotations

import io
import warnings
from base64 import b64encode
from collections.abc import Callable
from typing import Any


def template(path: str) -> Any:
    """The Jinja template at that path in the package. Get it first, so that a lacking extra costs no wait."""
    try:
        import jinja2
        import matplotlib  # noqa: F401
    except ImportError as error:
        raise ImportError("The page needs matplotlib and Jinja: install rtbe's 'plot' extra.") from error
    loader = jinja2.PackageLoader("rtbe", "")
    settings: Any = {"autoescape": True, "undefined": jinja2.StrictUndefined, "trim_blocks": True}
    return jinja2.Environment(loader=loader, **settings).get_template(path)


def svg(draw: Callable[..., object], width: float, height: float) -> str:
    """What ``draw(ax=...)`` draws, in base 64. Pyplot is not involved, so no window opens."""
    import matplotlib
    from matplotlib.figure import Figure

    # Text stays text, so that the browser's fonts cover any script.
    settings: Any = {
        "svg.fonttype": "none",
        "svg.hashsalt": "rtbe",
        "svg.image_inline": True,
        "text.usetex": False,
    }
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # of glyphs that matplotlib's own fonts lack
        figure, file = Figure((width, height), layout="constrained"), io.BytesIO()
        draw(ax=figure.subplots())
        figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    return b64encode(file.getvalue()).decode()
