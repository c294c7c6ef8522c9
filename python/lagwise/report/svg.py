"""Draws a figure as SVG without setting any of Matplotlib's options, which threads share."""

# Matplotlib's backends have no annotations.
# mypy: disable-error-code="no-untyped-call, call-arg"

import io
import re
from typing import Any

from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.backends.backend_mixed import MixedModeRenderer
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font
from matplotlib.text import Text

_POINTS_PER_INCH, _RASTER_DPI = 72, 130
_MOST_VECTOR_POINTS = 400
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_TAG = re.compile(r"<[^>]*>")
_IDENTIFIER = re.compile(r'( id="|href="#|url\(#)([^")]+)')
_ANCHORS = {"left": ("start", 0.0), "center": ("middle", 0.5), "right": ("end", 1.0)}


class _TextRenderer(RendererSVG):
    """Text stays text, so the browser can show any script that it has fonts for."""

    def get_text_width_height_descent(self, s: str, prop: Any, ismath: Any) -> Any:
        # Matplotlib warns of each character that its font lacks, so a wide one stands in.
        font = get_font(findfont(prop))
        known = "".join(each if font.get_char_index(ord(each)) else "W" for each in s)
        return super().get_text_width_height_descent(known, prop, ismath)

    def draw_text(
        self,
        gc: Any,
        x: float,
        y: float,
        s: str,
        prop: Any,
        angle: float,
        ismath: Any = False,
        mtext: Any = None,
    ) -> None:
        if ismath:
            super().draw_text(gc, x, y, s, prop, angle, ismath, mtext)
            return
        # The browser's font may be narrower, so the text is held where it is aligned.
        anchor, share = _ANCHORS[mtext.get_ha() if mtext and not angle else "center"]
        width = self.get_text_width_height_descent(s, prop, False)[0]
        self.writer.element(
            "text",
            s,
            x=f"{share * width:.2f}",
            transform=f"translate({x:.2f} {y:.2f}) rotate({-angle:g})",
            style=f"font: {prop.get_size():g}px 'DejaVu Sans', Arial, sans-serif; "
            f"fill: {to_hex(gc.get_rgb())}; text-anchor: {anchor}",
        )


class _Canvas(FigureCanvasBase):
    """The figure's layout asks its canvas for the renderer that measures text."""

    def __init__(self, figure: Figure, file: io.StringIO) -> None:
        super().__init__(figure)
        figure.set_dpi(_POINTS_PER_INCH)
        width, height = figure.get_size_inches() * _POINTS_PER_INCH
        vectors = _TextRenderer(width, height, file, image_dpi=_RASTER_DPI, metadata={"Date": None})
        self._renderer = MixedModeRenderer(figure, *figure.get_size_inches(), _RASTER_DPI, vectors)

    def get_renderer(self) -> Any:
        return self._renderer


def as_svg(figure: Figure) -> str:
    for line in (line for axes in figure.axes for line in axes.lines):
        line.set_rasterized(len(line.get_path()) > _MOST_VECTOR_POINTS)
    for text in figure.findobj(Text):
        text.set_usetex(False)
    renderer = _Canvas(figure, file := io.StringIO()).get_renderer()
    figure.draw(renderer)
    renderer.finalize()
    return _renumbered(_NOT_IN_XML.sub("", file.getvalue()))


def _renumbered(svg: str) -> str:
    """Matplotlib's identifiers are random, and one fit should always give the same page."""
    numbers: dict[str, int] = {}

    def numbered(found: re.Match[str]) -> str:
        return f"{found[1]}n{numbers.setdefault(found[2], len(numbers))}"

    return _TAG.sub(lambda tag: _IDENTIFIER.sub(numbered, tag[0]), svg)
