import { get, graphPath, post, Problem } from "../api.js";
import { announce, fill, h } from "../dom.js";
import { count } from "../format.js";
import * as ui from "../parts/blocks.js";
import { learningCurves } from "../parts/chart.js";
import { follow, unfinished } from "../parts/job.js";

export const title = "Train";
export const lead = "Learn a model from the stored facts. It chooses its own settings.";
export const needsGraph = true;

const RECENT_JOBS = 50;

function trainingOptions() {
  const number = (name, limits) => h("input", { name, type: "number", ...limits });
  const fields = [
    ui.field("Preset", ui.select("preset", { auto: "Automatic", paper: "The paper's procedure" })),
    ui.field("Time limit in seconds", number("max_seconds", { min: 1, placeholder: "Automatic" })),
    ui.field("Seed", number("seed", { min: 0, placeholder: "0" })),
  ];
  return h("details", {}, h("summary", {}, "Options"), h("div", { class: "fields" }, fields));
}

function advice({ model_version: version, stale }) {
  if (!version) return "There is no model yet, so questions get stored answers only.";
  if (!stale) return `Model ${version} has read every stored fact.`;
  return `The facts changed after model ${version} read them. Extending learns new names and leaves the rest as it is; fine-tuning also takes in changes to old ones.`;
}

export async function render(page) {
  const path = graphPath(page.graph.name);
  const [state, buttons, outlet] = [h("div", { class: "stack" }), ui.row(), h("div", { class: "outlet" })];
  const form = h("form", { class: "card" }, state, buttons, trainingOptions(), outlet);
  const report = h("div", { class: "stack", tabindex: -1 });

  function request() {
    const given = [...new FormData(form)].filter(([, value]) => value !== "");
    return Object.fromEntries(given.map(([name, value]) => [name, name === "preset" ? value : Number(value)]));
  }

  async function start(route, body) {
    const job = await post(`${path}/${route}`, body);
    report.focus();
    await watch(job);
  }

  function drawState() {
    const { graph } = page;
    const sizes = [
      count(graph.facts, "fact"),
      count(graph.entities, "entity", "entities"),
      count(graph.relations, "relation"),
    ];
    const extend = (text, mode) => ui.action(text, outlet, () => start("extend", { mode }));
    const train = () => start("train", request());
    fill(state, h("h2", {}, sizes.join(" · ")), ui.hint(advice(graph)));
    fill(
      buttons,
      ui.action(graph.model_version ? "Train again" : "Train", outlet, train, { type: "submit", class: "primary" }),
      graph.model_version !== null && graph.stale && [extend("Extend", "frozen"), extend("Fine-tune", "finetune")],
    );
  }

  async function modelCard(version) {
    const model = await get(`${path}/models/${version}`, {}, page.signal);
    const curves = model.learning_curve.length > 0 && learningCurves([model.learning_curve]);
    const warnings = model.warnings.map(({ detail }) => ui.notice("warn", detail));
    return ui.card(`Model ${version}`, warnings, ui.quality(model.metrics), curves);
  }

  async function watch(started) {
    const [progress, curves] = [h("div"), learningCurves([[]])];
    fill(report, ui.card(started.kind === "train" ? "Training" : "Extending", progress, curves));
    form.inert = true;
    const job = await follow(started, progress, page.signal, (now) => curves.update([now.progress.curve])).finally(
      () => (form.inert = false),
    );
    await page.refresh();
    drawState();
    if (job.status === "failed") return fill(report, ui.problem(new Problem(job.error)));
    if (job.status === "cancelled") return fill(report, ui.notice("warn", "Cancelled. The active model is unchanged."));
    const { model_version: version, warnings = [] } = job.result;
    const ready = ui.notice(
      warnings.length ? "warn" : "good",
      `Model ${version} is ready${warnings.length ? ", with warnings" : ""}.`,
      ui.link(page.href("ask"), "Ask a question", "primary"),
    );
    fill(report, ready, await modelCard(version));
    announce(`Model ${version} is ready.`);
  }

  drawState();
  const { items } = await get("jobs", { graph: page.graph.name, limit: RECENT_JOBS }, page.signal);
  const running = items.findLast((job) => unfinished(job) && (job.kind === "train" || job.kind === "extend"));
  if (running) ui.attempt(report, () => watch(running));
  else if (page.graph.model_version) fill(report, await modelCard(page.graph.model_version));
  return [form, report];
}
