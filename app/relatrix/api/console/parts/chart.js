// Learning curves.

import { h, responsive, svg } from "../dom.js";
import { plain } from "../format.js";

const HEIGHT = 200;
const MARGIN = { top: 10, right: 14, bottom: 38, left: 46 };
const MEASURES = { validation_mrr: "Mean reciprocal rank on facts set aside", loss: "Training loss" };
const MOST_DOTS = 30;

/** About `wanted` round values that span low to high. */
function ticks(low, high, wanted, smallestStep = 0) {
  const rough = (high - low || 1) / wanted;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(smallestStep, [1, 2, 5, 10].find((factor) => factor * power >= rough) * power);
  const first = Math.floor(low / step);
  const steps = Math.max(1, Math.ceil(high / step) - first);
  return Array.from({ length: steps + 1 }, (_, at) => (first + at) * step);
}

const scale = (marks, from, to) => (value) => from + ((value - marks[0]) / (marks.at(-1) - marks[0])) * (to - from);

function plot(lines, measure, width) {
  const points = lines.flat();
  const frame = { width, height: HEIGHT, class: "chart", role: "img" };
  if (!points.length) {
    const middle = { x: width / 2, y: HEIGHT / 2, "text-anchor": "middle" };
    return svg("svg", { ...frame, "aria-label": "No measurements" }, svg("text", middle, "No measurements"));
  }
  const extreme = (pick, field) => points.reduce((best, point) => pick(best, point[field]), 0);
  const xs = ticks(0, extreme(Math.max, "epoch"), Math.max(2, width / 90), 1);
  const ys = ticks(extreme(Math.min, measure), extreme(Math.max, measure), 5);
  const x = scale(xs, MARGIN.left, width - MARGIN.right);
  const y = scale(ys, HEIGHT - MARGIN.bottom, MARGIN.top);
  const grid = ys.map((mark) => [
    svg("line", { x1: MARGIN.left, x2: width - MARGIN.right, y1: y(mark), y2: y(mark) }),
    svg("text", { x: MARGIN.left - 8, y: y(mark) + 4, "text-anchor": "end" }, plain(mark)),
  ]);
  const epochs = xs.map((mark) => svg("text", { x: x(mark), y: HEIGHT - 20, "text-anchor": "middle" }, mark));
  const draw = (line, series) => {
    // Where the epochs start again, another run began, and no line joins the two.
    const command = (point, at) => (at && point.epoch >= line[at - 1].epoch ? "L" : "M");
    const path = line.map((point, at) => `${command(point, at)}${x(point.epoch)} ${y(point[measure])}`).join("");
    const dots = line.length > MOST_DOTS ? line.slice(-1) : line;
    const dot = (point) => svg("circle", { cx: x(point.epoch), cy: y(point[measure]), r: 2.5 });
    return svg("g", { class: `series-${series}` }, svg("path", { d: path }), dots.map(dot));
  };
  const latest = lines.map((line) => plain(line.at(-1)?.[measure])).join(" and ");
  const axis = svg("text", { x: (MARGIN.left + width) / 2, y: HEIGHT - 3, "text-anchor": "middle" }, "epoch");
  return svg(
    "svg",
    { ...frame, "aria-label": `${MEASURES[measure]} by epoch, ending at ${latest}` },
    grid,
    epochs,
    axis,
    lines.map(draw),
  );
}

/** MRR and loss by epoch, with a line for each curve. `update(curves)` draws newer ones. */
export function learningCurves(curves) {
  const lines = (measure) => curves.map((curve) => curve.filter((point) => typeof point[measure] === "number"));
  const plots = Object.keys(MEASURES).map((measure) => responsive((width) => plot(lines(measure), measure, width)));
  const captioned = Object.values(MEASURES).map((caption, at) =>
    h("figure", {}, h("figcaption", {}, caption), plots[at]),
  );
  const update = (newer) => {
    curves = newer;
    plots.forEach((box) => box.redraw());
  };
  return Object.assign(h("div", { class: "charts" }, captioned), { update });
}
