"""Small charts as SVG. Importing and running matplotlib would be a third of a whole audit."""

import base64
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

Numbers = Sequence[float] | np.ndarray

_SHAPES = {
    "circle": "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0",
    "square": "M-4.5-4.5h9v9h-9z",
    "up": "M0-6l6 10h-12z",
    "down": "M0 6l6-10h-12z",
    "diamond": "M0-6l6 6l-6 6l-6-6z",
    "plus": "M-2-6h4v4h4v4h-4v4h-4v-4h-4v-4h4z",
    "star": "M0-7l2 5l5 2l-5 2l-2 5l-2-5l-5-2l5-2z",
}


class Style(NamedTuple):
    """Of a line and its markers. `dash` is SVG's pattern."""

    colour: str
    shape: str = ""
    dash: str = "none"
    hollow: bool = False
    width: float = 1.5

    def draw(self, x: Numbers, y: Numbers) -> str:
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
    return {tick: f"{(100 if unit else 1) * tick + 0.0:.6g}{unit}" for tick in ticks.tolist()}


def _text(x: float, y: float, words: str, anchor: str = "middle", more: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {more}>{words}</text>'


class Panel:
    """Axes from the first tick to the last, between `left` and `right`, in a chart of `height`."""

    def __init__(
        self, left: int, right: int, height: int, x: dict[float, str], y: dict[float, str]
    ) -> None:
        self._x = [min(x), max(x)], [left, right]
        self._y = [min(y), max(y)], [height - 46, 28]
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
        self.parts.append(_text(-(top + bottom) / 2, left - 52, y, more='transform="rotate(-90)"'))

    def plot(self, x: Numbers, y: Numbers, style: Style) -> None:
        self.parts.append(style.draw(np.interp(x, *self._x), np.interp(y, *self._y)))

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


def chart(panels: list[Panel], key: dict[str, Style], height: int, *, beside: bool = False) -> str:
    """As an image's address, with its `key` below the panels or beside them."""
    parts = [part for panel in panels for part in panel.parts]
    widths = [46 + 7 * len(label) for label in key]
    for index, (label, style) in enumerate(key.items()):
        x = 715 if beside else (900 - sum(widths)) / 2 + sum(widths[:index])
        y = 30 + 22 * index if beside else height + 14
        ends = [x + 10] if style.shape else [x, x + 20]
        parts += [style.draw(ends, [y] * len(ends)), _text(x + 27, y + 4, label, "start")]
    size = f'viewBox="0 0 900 {height if beside else height + 28}" width="900"'
    image = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    image += f'<rect width="100%" height="100%" fill="white"/>{"".join(parts)}</svg>'
    return f"data:image/svg+xml;base64,{base64.b64encode(image.encode()).decode()}"
