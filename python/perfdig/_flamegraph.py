"""A flame graph that a notebook draws in place."""

from __future__ import annotations

import html
import re
from pathlib import Path

from ._program import StrPath

# The live graph has a heading and a legend that may wrap, and it scrolls if its stacks are deep.
_MARGIN_PIXELS = 60
_MAX_PIXELS = 720

# With a viewBox, the graph would be scaled to the cell, and not laid out for it. Its title would be a tooltip.
_PAGE = """<!doctype html><body style="margin:0">{svg}
<style>html {{ overflow: hidden }} body > svg {{ display: block; width: 100vw; height: 100vh }}</style>
<script>document.querySelector("svg").removeAttribute("viewBox"); document.querySelector("title").remove()</script>"""


class FlameGraph:
    """As the last value of a notebook's cell, or given to `display`, it can be zoomed and searched there."""

    def __init__(self, svg: str, height: int | None = None) -> None:
        self.svg = svg
        """The text of the SVG file."""
        self.height = height or min(_still_height(svg) + _MARGIN_PIXELS, _MAX_PIXELS)
        """Its height in a notebook, in pixels."""

    def save(self, path: StrPath) -> None:
        """Writes the SVG file, which opens in any browser."""
        Path(path).expanduser().write_bytes(self.svg.encode())

    def __repr__(self) -> str:
        return "<perfdig.FlameGraph: a notebook draws it, and .save(path) writes it as SVG>"

    def _repr_html_(self) -> str:
        # A frame keeps the graph's styles, ids and keys from other graphs, and its sandbox keeps it from the notebook.
        # Browsers limit the size of a data: URL, but not that of srcdoc.
        page = html.escape(_PAGE.format(svg=self.svg))
        style = f"width: 100%; height: {self.height:d}px; border: 0"
        return f'<iframe title="Flame graph" sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


def _still_height(svg: str) -> int:
    found = re.search(r'<svg [^>]*height="(\d+)"', svg)
    return int(found[1]) if found else _MAX_PIXELS
