// What charts share.

import { svg } from "../dom.js";
import { plain } from "../format.js";

export const HEIGHT = 200;
export const MARGIN = { top: 10, right: 14, bottom: 38, left: 46 };

/** About `wanted` round values that span low to high. */
export function ticks(low, high, wanted, smallestStep = 0) {
  const rough = (high - low || 1) / wanted;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(smallestStep, [1, 2, 5, 10].find((factor) => factor * power >= rough) * power);
  const first = Math.floor(low / step);
  const steps = Math.max(1, Math.ceil(high / step) - first);
  return Array.from({ length: steps + 1 }, (_, at) => (first + at) * step);
}

export const scale = (marks, from, to) => (value) =>
  from + ((value - marks[0]) / (marks.at(-1) - marks[0])) * (to - from);

/** An upright axis that spans the `values` and zero. Gives its `grid` lines, and `y(value)`. */
export function valueAxis(values, width) {
  const extreme = (pick) => values.reduce((best, value) => pick(best, value), 0);
  const marks = ticks(extreme(Math.min), extreme(Math.max), 5);
  const y = scale(marks, HEIGHT - MARGIN.bottom, MARGIN.top);
  const grid = marks.map((mark) => [
    svg("line", { x1: MARGIN.left, x2: width - MARGIN.right, y1: y(mark), y2: y(mark) }),
    svg("text", { x: MARGIN.left - 8, y: y(mark) + 4, "text-anchor": "end" }, plain(mark)),
  ]);
  return { grid, y };
}

export const axisTitle = (text, width) =>
  svg("text", { x: (MARGIN.left + width) / 2, y: HEIGHT - 3, "text-anchor": "middle" }, text);
