"""Small charts as SVG. Importing and running matplotlib would be a third of a whole audit."""

import base64
from collections.abc import Sequence
from html import escape
from textwrap import wrap
from typing import NamedTuple

import numpy as np

from prosf_jax._text import printable

Numbers = Sequence[float] | np.ndarray

_SHAPES = {
    "circle": "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0",
    "square": "M-4.5-4.5h9v9h-9z",
    "up": "M0-6l6 10h-12z",
    "diamond": "M0-6l6 6l-6 6l-6-6z",
}
_BADGE = 10  # The radius of a numbered mark.
_WIDTH = 900
_LONGEST_LINE = 105  # In characters.


class Style(NamedTuple):
    """Of a line and its markers. `dash` is SVG's pattern. A `number` makes a numbered mark."""

    colour: str
    shape: str = ""
    dash: str = "none"
    hollow: bool = False
    width: float = 1.5
    number: int = 0

    def draw(self, x: Numbers, y: Numbers) -> str:
        if self.number:
            disc = f'<circle cx="{x[0]:.1f}" cy="{y[0]:.1f}" r="{_BADGE}" fill="{self.colour}"/>'
            return disc + _text(x[0], y[0] + 4.5, str(self.number), more='fill="white"')
        places = [f"{across:.1f},{up:.1f}" for across, up in zip(x, y, strict=True)]
        stroke = f'stroke="{self.colour}" stroke-width="{self.width}"'
        dashes = f'stroke-dasharray="{self.dash}"'
        line = f'<polyline points="{" ".join(places)}" fill="none" {stroke} {dashes}/>'
        if not self.shape:
            return line
        fill = "white" if self.hollow else self.colour
        marker = f'd="{_SHAPES[self.shape]}" fill="{fill}" {stroke}'
        return line + "".join(f'<path transform="translate({at})" {marker}/>' for at in places)


def round_ticks(values: Numbers, unit: str = "") -> dict[float, str]:
    """About six round numbers that span these values, with labels. A `unit` is "%" or none."""
    low, high = np.min(values), np.max(values)
    span = high - low or 0.02
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(span / 6))
    step = steps[span / steps <= 6][0]
    first = np.floor(low / step + 1e-9)
    ticks = step * np.arange(first, max(np.ceil(high / step - 1e-9), first + 1) + 1)
    return {tick: f"{(100 if unit else 1) * tick + 0.0:,.6g}{unit}" for tick in ticks.tolist()}


def _text(x: float, y: float, words: str, anchor: str = "middle", more: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {more}>{escape(words)}</text>'


class Panel:
    """Axes from the first tick to the last, between `left` and `right`, in a chart of `height`."""

    def __init__(
        self, left: int, right: int, height: int, x: dict[float, str], y: dict[float, str]
    ) -> None:
        self._x = [min(x), max(x)], [left, right]
        self._y = [min(y), max(y)], [height - 46, 28]
        self._label_offset = max(52, 20 + 8 * max(map(len, y.values())))
        self.parts: list[str] = []
        for tick, label in x.items():
            self.vertical(tick, Style("#e4e4e4", width=1))
            self.parts.append(_text(np.interp(tick, *self._x), height - 28, label))
        for tick, label in y.items():
            self.horizontal(tick, Style("#e4e4e4", width=1))
            self.parts.append(_text(left - 7, np.interp(tick, *self._y) + 4, label, "end"))

    def name(self, title: str, x: str, y: str = "") -> None:
        (left, right), (bottom, top) = self._x[1], self._y[1]
        self.parts.append(_text((left + right) / 2, 16, title, more='font-size="15"'))
        self.parts.append(_text((left + right) / 2, bottom + 38, x))
        self.parts.append(
            _text(-(top + bottom) / 2, left - self._label_offset, y, more='transform="rotate(-90)"')
        )

    def plot(self, x: Numbers, y: Numbers, style: Style) -> None:
        self.parts.append(style.draw(np.interp(x, *self._x), np.interp(y, *self._y)))

    def plot_apart(self, x: Numbers, y: Numbers, marks: Sequence[Style]) -> None:
        """A mark that would cover another stands aside, with a line to its place."""
        places = np.interp(x, *self._x) + 1j * np.interp(y, *self._y)
        turns = np.exp(2j * np.pi * (np.arange(8) + 0.5) / 8)
        offsets = np.append(0, np.outer(2.6 * _BADGE * np.arange(1, 5), turns))
        taken = np.zeros(0, complex)
        for place, mark in zip(places, marks, strict=True):
            spots = place + offsets
            is_free = (np.abs(spots[:, np.newaxis] - taken) > 2.2 * _BADGE).all(axis=1)
            is_inside = (spots.real < _WIDTH - _BADGE) & (spots.imag > _BADGE)
            spot = spots[np.argmax(is_free & is_inside & (spots.imag <= self._y[1][0]))]
            taken = np.append(taken, spot)
            leader = Style(mark.colour, dash="2 2", width=1)
            self.parts.append(leader.draw([place.real, spot.real], [place.imag, spot.imag]))
        for spot, mark in zip(taken, marks, strict=True):
            self.parts.append(mark.draw([spot.real], [spot.imag]))

    def vertical(self, x: float, style: Style) -> None:
        self.plot([x, x], self._y[0], style)

    def horizontal(self, y: float, style: Style) -> None:
        self.plot(self._x[0], [y, y], style)

    def area(self, x: Numbers, y: Numbers, colour: str, opacity: float) -> None:
        self.plot(x, y, Style(colour, width=0))
        fill = f'fill="{colour}" opacity="{opacity}"'
        self.parts[-1] = self.parts[-1].replace('fill="none"', fill)

    def histogram(self, edges: Numbers, counts: Numbers, colour: str) -> None:
        self.area(np.repeat(edges, 2), np.r_[0, np.repeat(counts, 2), 0], colour, 0.55)

    def band(self, x: Numbers, ends: np.ndarray, colour: str) -> None:
        """Between the two `ends` at each x."""
        self.area(np.r_[x, x[::-1]], np.r_[ends[:, 0], ends[::-1, 1]], colour, 0.2)


def chart(panels: list[Panel], key: dict[str, Style], height: int, *, listed: bool = False) -> str:
    """As an image's address. Its `key` is below the panels: run on, or `listed` line by line."""
    parts = [part for panel in panels for part in panel.parts]
    margin = 70
    x, y = margin, height + 14
    for index, (label, style) in enumerate(key.items()):
        width = 46 + 7 * len(label)
        if index and (listed or x + width > _WIDTH):
            x, y = margin, y + 23
        ends = [x + 10] if style.shape or style.number else [x, x + 20]
        parts.append(style.draw(ends, [y] * len(ends)))
        for number, line in enumerate(wrap(printable(label), _LONGEST_LINE)):
            y += 17 * bool(number)
            parts.append(_text(x + 27, y + 4, line, "start"))
        x += width
    size = f'viewBox="0 0 {_WIDTH} {y + 14}" width="{_WIDTH}"'
    image = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    image += f'<rect width="100%" height="100%" fill="white"/>{"".join(parts)}</svg>'
    return f"data:image/svg+xml;base64,{base64.b64encode(image.encode()).decode()}"
