// Learning curves.

import { h, responsive, svg } from "../dom.js";
import { plain } from "../format.js";
import { axisTitle, HEIGHT, MARGIN, scale, ticks, valueAxis } from "./axes.js";

const MEASURES = { validation_mrr: "Mean reciprocal rank on facts set aside", loss: "Training loss" };
const MOST_DOTS = 30;

function plot(lines, measure, width) {
  const points = lines.flat();
  const frame = { width, height: HEIGHT, class: "chart", role: "img" };
  if (!points.length) {
    const middle = { x: width / 2, y: HEIGHT / 2, "text-anchor": "middle" };
    return svg("svg", { ...frame, "aria-label": "No measurements" }, svg("text", middle, "No measurements"));
  }
  const lastEpoch = points.reduce((last, { epoch }) => Math.max(last, epoch), 0);
  const xs = ticks(0, lastEpoch, Math.max(2, width / 90), 1);
  const x = scale(xs, MARGIN.left, width - MARGIN.right);
  const { grid, y } = valueAxis(
    points.map((point) => point[measure]),
    width,
  );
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
  return svg(
    "svg",
    { ...frame, "aria-label": `${MEASURES[measure]} by epoch, ending at ${latest}` },
    grid,
    epochs,
    axisTitle("epoch", width),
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
