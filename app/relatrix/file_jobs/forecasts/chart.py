"""The backtest as an SVG chart: for each window, what happened beside the forecast and the baseline."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import pyarrow as pa

from relatrix.ingest.problems import bad_option
from relatrix.schemas.forecasts import BacktestWindow

_WIDTH, _HEIGHT = 760, 400
_LEFT, _RIGHT, _TOP, _BOTTOM = 72, 740, 92, 344  # of the plot
_MOST_DATES = 7  # that fit side by side
_TICKS = 4
_BAR_SHARE = 0.75  # of a window's width
_SERIES = {
    "actual": ("What happened", "#1f2937"),
    "model": ("The forecast", "#2563eb"),
    "baseline": ("The last window again", "#d1a054"),
}


def check_chart_format(ending: str) -> None:
    if ending != "svg":
        raise bad_option("A chart is an SVG file. End its name in .svg.")


@dataclass(frozen=True)
class BacktestChart:
    """A part of a result. As a frame, it has the figures that it draws."""

    title: str
    subtitle: str
    windows: Sequence[BacktestWindow]

    def to_frame(self) -> Any:
        return pa.Table.from_pylist([window.model_dump() for window in self.windows])

    def write(self, ending: str, title: str) -> bytes:
        check_chart_format(ending)
        size = f'width="{_WIDTH}" height="{_HEIGHT}"'
        opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {_WIDTH} {_HEIGHT}"'
        elements = [
            f'{opening} font-family="sans-serif" font-size="12" fill="#374151">',
            f'<rect {size} fill="white"/>',
            _text(20, 26, self.title, 'font-size="15" font-weight="bold"'),
            _text(20, 46, self.subtitle),
            *self._plot(),
            _text((_LEFT + _RIGHT) / 2, _BOTTOM + 42, "The end of each tested window", 'text-anchor="middle"'),
            "</svg>\n",
        ]
        return "\n".join(elements).encode()

    def _plot(self) -> Iterator[str]:
        series = {name: [getattr(window, name) for window in self.windows] for name in _SERIES}
        series = {name: values for name, values in series.items() if None not in values}
        ticks = _round_ticks([value for values in series.values() for value in values])

        def height(value: float) -> float:
            return _BOTTOM - (value - ticks[0]) / (ticks[-1] - ticks[0]) * (_BOTTOM - _TOP)

        for tick in ticks:
            yield _rectangle(_LEFT, height(tick), _RIGHT - _LEFT, 1, "#e5e7eb")
            yield _text(_LEFT - 8, height(tick) + 4, f"{tick:,.6g}", 'text-anchor="end"')
        window_width = (_RIGHT - _LEFT) / max(len(self.windows), 1)
        bar_width = _BAR_SHARE * window_width / len(series)
        for place, (name, values) in enumerate(series.items()):
            label, colour = _SERIES[name]
            yield _rectangle(20 + 130 * place, 60, 11, 11, colour)
            yield _text(36 + 130 * place, 70, label)
            for number, value in enumerate(values):
                left = _LEFT + (number + (1 - _BAR_SHARE) / 2) * window_width + place * bar_width
                yield _rectangle(left, height(max(value, 0)), bar_width, abs(height(value) - height(0)), colour)
        for number in range(0, len(self.windows), max(math.ceil(len(self.windows) / _MOST_DATES), 1)):
            middle = _LEFT + (number + 0.5) * window_width
            yield _text(middle, _BOTTOM + 18, self.windows[number].up_to[:10], 'text-anchor="middle"')


def _round_ticks(values: list[float]) -> list[float]:
    """Evenly spaced round numbers that span the values and zero."""
    low, high = min([0.0, *values]), max([0.0, *values])
    rough = (high - low) / _TICKS or 1.0
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough)
    first = math.floor(low / step)
    return [number * step for number in range(first, max(math.ceil(high / step), first + 1) + 1)]


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    printable = "".join(filter(str.isprintable, text))  # XML cannot hold control characters
    return f'<text x="{x:.1f}" y="{y:.1f}" {attributes}>{escape(printable)}</text>'


def _rectangle(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{colour}"/>'
