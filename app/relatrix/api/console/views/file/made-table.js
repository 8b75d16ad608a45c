// The result of a job that makes a new table: duplicates, matches or forecasts.

import { h } from "../../dom.js";
import { backtestChart } from "../../parts/backtest.js";
import * as ui from "../../parts/blocks.js";
import { action, outlet } from "../../parts/feedback.js";
import { summary } from "../../parts/summary.js";
import { grid, partOfTable } from "./grid.js";
import { deleteButton } from "./deletion.js";
import { savePart } from "./requests.js";

const TITLES = { dedupe: "Rows that are one thing", match: "Matches", forecast: "Forecasts" };
const DOWNLOADS = {
  dedupe: {
    merged: "Download one row for each thing",
    table: "Download all rows, grouped",
    changes: "Download the reasons",
  },
  match: { table: "Download", changes: "Download the reasons" },
  forecast: { table: "Download", chart: "Download the chart" },
};
const OF_A_COPY = { table: "Download", changes: "Download the changes" };

/** Only the rows that have a duplicate, each beside the others of its cluster. */
function groups(table) {
  const clusterOf = ({ cells }) => cells[0];
  const clusters = [...Map.groupBy(table.rows, clusterOf).values()].filter((rows) => rows.length > 1);
  const startsGroup = (row, before) => clusterOf(row) !== clusterOf(before);
  return clusters.length ? grid(table, clusters.flat(), { startsGroup }) : ui.hint("No two rows are one thing.");
}

function shownTable(kind, table) {
  if (!table.rows.length) return ui.hint("There are none.");
  return [kind === "dedupe" ? groups(table) : grid(table, table.rows), partOfTable(table)];
}

/** A job that a program started may have no `review`, and then only its report is shown. */
export function madeTable(page, job, review) {
  const box = outlet();
  const download = ([part, text], at) => action(text, box, () => savePart(job, part), { class: at ? null : "primary" });
  const downloads = ui.row(Object.entries(DOWNLOADS[job.kind] ?? OF_A_COPY).map(download));
  const header = h("header", { class: "centred" }, h("h2", {}, TITLES[job.kind] ?? "Result"), downloads);
  return [
    ui.card(null, header, box, review && shownTable(job.kind, review.tables[0])),
    ui.panel(
      "What it found",
      deleteButton(page, job),
      summary(job.result.summary),
      job.result.windows && backtestChart(job.result.windows),
    ),
  ];
}
