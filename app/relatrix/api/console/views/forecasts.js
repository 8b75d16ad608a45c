import { all, batch, download, post, send } from "../api.js";
import { fill, h } from "../dom.js";
import { amount, moment, percent } from "../format.js";
import { recentJobs, start, unfinished } from "../jobs.js";
import { backtestChart } from "../parts/backtest.js";
import * as ui from "../parts/blocks.js";
import { action, attempt, dangerous, outlet, warnings } from "../parts/feedback.js";
import { forecastQuestion } from "../parts/forecast-question.js";
import { follow, mishap, namedJob } from "../parts/job.js";
import { entityLink } from "../parts/names.js";
import { summary } from "../parts/summary.js";

export const title = "Forecasts";
export const lead = "What will happen next, learned from dated events. Each forecast is tested on the latest windows.";
export const needsGraph = true;

const PAGE_ROWS = 25;
const NEXT_SHOWN = 3;

/** A database's attributes and links are named after their table, and the others may belong to any. */
async function namesInGraph(page) {
  const lists = ["types", "attributes", "relations"].map((list) => all(`${page.path}/${list}`, page.signal));
  const [types, ...fields] = await Promise.all(lists);
  const names = fields.flat().map(({ name }) => name);
  const owner = (field) => types.find(({ name }) => field.startsWith(`${name}.`))?.name;
  const columnsOf = (type) =>
    names.filter((field) => (owner(field) ?? type) === type).map((field) => field.replace(`${type}.`, ""));
  return types.map(({ name }) => ({ name, columns: columnsOf(name) }));
}

function newForecast(page, isOpen) {
  const [question, box] = [forecastQuestion(), outlet()];
  const name = ui.textBox({
    required: true,
    placeholder: "Such as returns",
    pattern: "[A-Za-z0-9][A-Za-z0-9_.\\-]{0,63}",
    title: "Letters, digits, _ . and -",
  });
  question.element.append(ui.field("Name", name, "A name in use gets a new version"));
  namesInGraph(page).then(question.offer, () => {}); // only a convenience
  async function fit() {
    const job = await start(`${page.path}/forecasts`, { name: name.value, ...question.values() });
    page.go({ job: job.id });
  }
  const form = h(
    "form",
    { class: "stack" },
    question.element,
    box,
    ui.row(action("Forecast", box, fit, { type: "submit", class: "primary" })),
  );
  return ui.card(null, h("details", { open: isOpen }, h("summary", {}, "New forecast"), form));
}

function outlook(page, { probability, value, interval, answers }) {
  if (probability !== null) return ui.probabilityBar(probability);
  if (value !== null)
    return [amount(value), " ", interval && ui.note(`80% likely ${interval.map(amount).join(" to ")}`)];
  const answer = (one) => h("div", {}, entityLink(page, one.name, one.label), " ", ui.note(percent(one.probability)));
  return answers.map(answer);
}

async function entities(page, forecast, path) {
  const from = Math.max(0, parseInt(page.params.from) || 0);
  const types = await all(`${page.path}/types`, page.signal);
  if (!types.some(({ name }) => name === forecast.for)) return ui.hint("The download has each one's forecast.");
  const table = await post(`${page.path}/table`, { type: forecast.for, offset: from, limit: PAGE_ROWS }, page.signal);
  const names = table.rows.map(({ name }) => name);
  const results = await batch(`${path}/predict`, "entities", names, page.signal, { limit: NEXT_SHOWN });
  const cells = (result, at) => [
    entityLink(page, names[at], table.rows[at].label),
    result.error ? ui.note("None") : outlook(page, result),
    result.error
      ? ""
      : h(
          "ul",
          { class: "clues" },
          result.evidence.map(({ text }) => h("li", {}, text)),
        ),
  ];
  const known = results.find((result) => !result.error);
  const turn = (to) => to >= 0 && to < table.total && page.href("forecasts", { name: forecast.name, from: to });
  return [
    known && warnings(known.warnings.filter(({ code }) => !forecast.warnings.some((own) => own.code === code))),
    ui.table(
      [forecast.for, known ? `Up to ${known.up_to.slice(0, "2024-05-31".length)}` : "Forecast", "Because"],
      results.map(cells),
      "records",
    ),
    ui.pager(from, names.length, table.total, turn(from - PAGE_ROWS), turn(from + PAGE_ROWS)),
  ];
}

function shown(page, forecast) {
  const { name } = forecast;
  const path = `${page.path}/forecasts/${encodeURIComponent(name)}`;
  const [box, rows] = [outlet(), fill(h("div", { class: "stack" }), ui.busy("Forecasting…"))];
  const save = (format, text) =>
    action(text, box, () => download(`${path}/export`, { format }, `${name}.${format}`), { class: "small" });
  const work = () => send("DELETE", path).then(() => page.go({}));
  const deletion = { question: `Delete “${name}”?`, consequence: "All its versions go. This cannot be undone.", work };
  const buttons = ui.row(
    save("xlsx", "Download Excel"),
    save("csv", "Download CSV"),
    page.can("write") && dangerous(page, "Delete", deletion, { class: "small" }),
  );
  attempt(rows, async () => fill(rows, await entities(page, forecast, path)));
  return [
    warnings(forecast.warnings),
    ui.panel(
      "How far to trust it",
      ui.note(`Version ${forecast.model_version}, ${moment(forecast.created_at)}`),
      summary(forecast.summary),
      backtestChart(forecast.windows),
    ),
    ui.panel("As of the latest event", buttons, box, rows),
  ];
}

export async function render(page) {
  const [forecasts, named, recent] = await Promise.all([
    all(`${page.path}/forecasts`, page.signal),
    namedJob(page),
    recentJobs({ graph: page.graph.name, kind: "forecast" }, page.signal),
  ]);
  const job = named?.kind === "forecast" ? named : recent.find(unfinished);
  const state = h("div", { class: "stack" });
  if (job && unfinished(job)) {
    const progress = ui.card(null);
    attempt(fill(state, progress), () => follow(page, job, progress).then(() => page.go({ job: job.id })));
  } else if (job) fill(state, mishap(job));
  const wanted = page.params.name ?? job?.result?.name;
  const chosen = forecasts.find(({ name }) => name === wanted) ?? forecasts[0];
  const tab = ({ name }) => [name, page.href("forecasts", { name }), name === chosen.name];
  return [
    page.can("write") && newForecast(page, !chosen || job?.status === "failed"),
    state,
    chosen && [ui.tabs("Forecast", forecasts.map(tab)), shown(page, chosen)],
    !chosen && !page.can("write") && ui.empty("No forecast yet", "Making one takes a key that may write."),
  ];
}
