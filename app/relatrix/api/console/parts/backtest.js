// A forecast's backtest: for each window, what happened beside the forecast and the baseline.

import { h, responsive, svg } from "../dom.js";
import { plain } from "../format.js";
import { axisTitle, HEIGHT, MARGIN, valueAxis } from "./axes.js";
import { row } from "./blocks.js";

const SERIES = { actual: "What happened", model: "The forecast", baseline: "The last window again" };
const BAR_SHARE = 0.75; // of a window's width
const DATE_WIDTH = 84;

function plot(windows, series, width) {
  const { grid, y } = valueAxis(
    windows.flatMap((window) => series.map((name) => window[name])),
    width,
  );
  const windowWidth = (width - MARGIN.left - MARGIN.right) / windows.length;
  const barWidth = (BAR_SHARE * windowWidth) / series.length;
  const datedEvery = Math.ceil(DATE_WIDTH / windowWidth);

  function bars(window, at) {
    const left = MARGIN.left + at * windowWidth;
    const date = window.up_to.slice(0, "2024-05-31".length);
    const bar = (name, place) => {
      const x = left + ((1 - BAR_SHARE) / 2) * windowWidth + place * barWidth;
      const height = Math.abs(y(window[name]) - y(0));
      const shape = { x, y: y(Math.max(window[name], 0)), width: barWidth, height, class: `series-${name}` };
      return svg("rect", shape, svg("title", {}, `${SERIES[name]}, up to ${date}: ${plain(window[name])}`));
    };
    const label = { x: left + windowWidth / 2, y: HEIGHT - 20, "text-anchor": "middle" };
    return [series.map(bar), at % datedEvery === 0 && svg("text", label, date)];
  }

  const frame = { width, height: HEIGHT, class: "chart", role: "img", "aria-label": "Backtest" };
  return svg("svg", frame, grid, windows.map(bars), axisTitle("The end of each tested window", width));
}

export function backtestChart(windows) {
  if (!windows.length) return null;
  const series = Object.keys(SERIES).filter((name) => windows.every((window) => typeof window[name] === "number"));
  const caption = series.includes("actual") ? "The mean in each window" : "Average precision of the top 10";
  return h(
    "figure",
    {},
    h("figcaption", {}, `Backtest: ${caption.toLowerCase()}`),
    row(series.map((name) => h("span", { class: `swatch series-${name}` }, SERIES[name]))),
    responsive((width) => plot(windows, series, width)),
  );
}
