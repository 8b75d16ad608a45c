import { all } from "../api.js";
import { announce, fill, h } from "../dom.js";
import { count, moment, sizes } from "../format.js";
import { recentJobs, start, unfinished } from "../jobs.js";
import * as ui from "../parts/blocks.js";
import { learningCurves } from "../parts/chart.js";
import { action, attempt, outlet, warnings } from "../parts/feedback.js";
import { follow, mishap, namedJob } from "../parts/job.js";
import { isUnreliable, jobName, verdict } from "../parts/outcome.js";
import { doubtsAbout, quality } from "../parts/quality.js";

export const title = "Train";
export const lead = "Learn a model from what is stored. It chooses its own settings.";
export const needsGraph = true;
export const scope = "write";

const makesModel = (job) => job.kind === "train" || job.kind === "extend";

function trainingOptions() {
  const number = (name, limits) => h("input", { name, type: "number", ...limits });
  const fields = [
    ui.field("Method", ui.select({ auto: "Automatic", paper: "As in the original paper" }, "auto", { name: "preset" })),
    ui.field("Time limit in seconds", number("max_seconds", { min: 1, max: 86_400, placeholder: "Automatic" })),
    ui.field("Random seed", number("seed", { min: 0, max: 2 ** 32 - 1, placeholder: "0" })),
  ];
  return h(
    "details",
    {},
    h("summary", {}, "Options"),
    h("div", { class: "fields" }, fields),
    ui.checkbox("Do not read names, labels and texts", { name: "text", value: "false" }),
  );
}

function advice(model, hasFacts) {
  if (!model) return "There is no model yet, so nothing is predicted.";
  const { version, stale, unabsorbed_facts: unlearned } = model;
  if (stale && !hasFacts)
    return `The data changed after model ${version} read it. It still predicts new rows. Train again to learn from the changes.`;
  if (stale) {
    return `The data changed after model ${version} read it. Extend learns new names in seconds. Fine-tune also learns changes to old ones. Training again starts afresh.`;
  }
  if (!unlearned) return `Model ${version} has read everything that is stored.`;
  return `Model ${version} has not fully learned ${count(unlearned, "changed fact")} about names that it already knew. Fine-tune to learn them.`;
}

function modelCard(model, models) {
  const curves = model.learning_curve.length > 0 && learningCurves([model.learning_curve]);
  const state = model.active ? ui.badge("active", "good") : ui.badge("not active");
  return ui.panel(
    `Model ${model.version}`,
    state,
    warnings(doubtsAbout(model, models)),
    quality(model, models),
    curves,
  );
}

function ending(page, model, models, job) {
  const doubts = doubtsAbout(model, models);
  const { tone, text } = verdict(model.version, model.active, doubts, model.metrics);
  const overruled = !model.active && job.result.warnings?.some(({ code }) => code === "not_activated");
  const uses = [
    page.graph.facts > 0 && ui.link(page.href("ask"), "Ask a question", "primary"),
    model.metrics.attributes &&
      ui.link(page.href("tables"), "See the filled tables", page.graph.facts ? "" : "primary"),
  ];
  announce(text);
  const reason = overruled ? " Another model was chosen while this one was being made." : "";
  return ui.notice(
    tone,
    text + reason,
    model.active ? !isUnreliable(doubts, model.metrics) && uses : ui.link(page.href("models"), "See the models"),
  );
}

export async function render(page) {
  const [state, buttons, box] = [h("div", { class: "stack tight" }), ui.row(), outlet()];
  const form = h("form", { class: "card" }, state, buttons, trainingOptions(), box);
  const [running, report] = [h("div", { class: "stack", tabindex: -1 }), h("div", { class: "stack" })];
  const watched = new Set();
  let ours = page.params.job;

  // With no signal, since leaving the page must not stop a training that was just asked for from starting.
  const underWay = async () =>
    (await recentJobs({ graph: page.graph.name })).filter((job) => unfinished(job) && makesModel(job)).reverse();

  function request() {
    const given = [...new FormData(form)].filter(([, value]) => value !== "");
    return Object.fromEntries(
      given.map(([name, value]) => [name, name === "preset" ? value : name === "text" ? false : Number(value)]),
    );
  }

  async function begin(route, body) {
    const others = await underWay();
    if (others.length) {
      others.forEach(watch);
      return fill(
        box,
        ui.notice("warn", "A model is already being made for this graph, so no second job was started."),
      );
    }
    const job = await start(`${page.path}/${route}`, body);
    page.remember({ job: (ours = job.id) });
    fill(report);
    watch(job);
    running.focus();
  }

  /** Draws what the service holds now, with how the `ended` job went. */
  async function draw(ended) {
    const models = await all(`${page.path}/models`, page.signal);
    const active = models.find((model) => model.active);
    const made = models.find(({ version }) => version === ended?.result?.model_version);
    const hasFacts = page.graph.facts > 0; // an update leaves the prediction of cells as it is
    const update = (text, mode) => action(text, box, () => begin("extend", { mode }));
    fill(state, h("h2", {}, sizes(page.graph)), ui.hint(advice(active, hasFacts)));
    fill(
      buttons,
      action(active ? "Train again" : "Train", box, () => begin("train", request()), {
        type: "submit",
        class: "primary",
      }),
      hasFacts && active?.stale && update("Extend", "frozen"),
      hasFacts && (active?.stale || active?.unabsorbed_facts > 0) && update("Fine-tune", "finetune"),
    );
    const shown = made ?? active;
    fill(
      report,
      ended && mishap(ended),
      made && ending(page, made, models, ended),
      shown && !watched.size && modelCard(shown, models),
    );
  }

  /** Each job has its own card, so Cancel is never for another than the one that it stands beside. */
  function watch(job) {
    if (watched.has(job.id)) return;
    const [progress, curves] = [h("div"), Object.assign(learningCurves([[]]), { hidden: true })];
    const whose = job.id === ours ? "Started here" : "Started elsewhere or earlier";
    const card = ui.panel(jobName(job), ui.note(`${whose}, ${moment(job.created_at)}`), progress, curves);
    const onProgress = ({ progress: { curve } }) => Object.assign(curves, { hidden: !curve.length }).update([curve]);
    watched.add(job.id);
    running.append(card);
    buttons.inert = true;
    attempt(report, async () => {
      const ended = await follow(page, job, progress, onProgress).finally(() => {
        watched.delete(job.id);
        card.remove();
        buttons.inert = watched.size > 0;
      });
      fill(box);
      await draw(ended);
      (await underWay()).forEach(watch);
    });
  }

  const [named, jobs] = await Promise.all([namedJob(page), underWay()]);
  await draw(named && makesModel(named) && !unfinished(named) ? named : null);
  (named && makesModel(named) && unfinished(named) ? [...jobs, named] : jobs).forEach(watch);
  return [form, running, report];
}
