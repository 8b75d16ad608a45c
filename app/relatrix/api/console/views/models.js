import { all, post, send } from "../api.js";
import { announce, fill, h, keepingFocus } from "../dom.js";
import { decimal, moment, percent, plain, size, words } from "../format.js";
import { recentJobs, unfinished } from "../jobs.js";
import * as ui from "../parts/blocks.js";
import { learningCurves } from "../parts/chart.js";
import { action, dangerous, outlet } from "../parts/feedback.js";
import { isCutShort, isUnreliable } from "../parts/outcome.js";
import { doubtsAbout } from "../parts/quality.js";

export const title = "Models";
export const lead = "Each training or update makes a version. Compare two, and choose the one that answers.";
export const needsGraph = true;

const MEASURES = [
  ["Right answer first", "hits_at_1", percent],
  ["In the top three", "hits_at_3", percent],
  ["In the top ten", "hits_at_10", percent],
  ["Mean reciprocal rank", "mrr", decimal],
];

/** The figures of an update are its parent's, so they are not shown as its own. */
const figure = ({ kind, metrics }, name, show) => (kind === "extend" ? ui.note("not measured") : show(metrics[name]));

const caveat = (doubts, { metrics }) =>
  (isUnreliable(doubts, metrics) || isCutShort(doubts)) &&
  ui.badge(isUnreliable(doubts, metrics) ? "unreliable" : "cut short", "warn");

function madeBy({ kind, parent, options }) {
  if (kind === "train") return "Training";
  return `${options.mode === "finetune" ? "Fine-tuning" : "Extending"} model ${parent ?? ""}`;
}

/** Nested settings as one level of "outer: inner" names. */
const flatten = (settings, prefix = "") =>
  Object.entries(settings).flatMap(([name, value]) =>
    value && typeof value === "object" && !Array.isArray(value)
      ? flatten(value, `${prefix}${name}: `)
      : [[prefix + name, value]],
  );

function comparison(models) {
  const headings = ["", ...models.map((model) => `Model ${model.version}`)];
  const measured = MEASURES.map(([label, name, show]) => [label, ...models.map((model) => figure(model, name, show))]);
  const settings = models.map(
    ({ seed, revision, chosen }) => new Map(flatten({ seed, revision_read: revision, ...chosen })),
  );
  const names = [...new Set(settings.flatMap((map) => [...map.keys()]))];
  const rows = names.map((name) => [words(name), ...settings.map((map) => plain(map.get(name)))]);
  const differing = rows.filter(([, first, second]) => first !== second);
  const legend = models.map((model, at) => h("span", { class: `legend series-${at}` }, `Model ${model.version}`));
  return ui.card(
    null,
    h("header", {}, h("h2", {}, "Comparison"), ui.row(legend)),
    ui.table(headings, measured, "compared"),
    ui.hint(
      "Each training sets its own facts aside to be measured on, so small differences may be chance. An update has none left, and is not measured.",
    ),
    models.some((model) => model.learning_curve.length) && learningCurves(models.map((model) => model.learning_curve)),
    differing.length > 0 &&
      h("details", {}, h("summary", {}, "Settings that differ"), ui.table(headings, differing, "compared")),
  );
}

export async function render(page) {
  const path = `${page.path}/models`;
  const [versions, compared, box] = [ui.card(null), h("div"), Object.assign(outlet(), { tabIndex: -1 })];
  let models;
  const read = async () => (models = (await all(path, page.signal)).sort((a, b) => b.version - a.version));
  if (!(await read()).length) return ui.needsModel(page, "Versions appear here as you train.");
  let picked = page.params.compare?.split(".").map(Number) ?? models.slice(0, 2).map(({ version }) => version);

  /** Ticking a third model drops the one that was ticked first. */
  function pick(version, wanted) {
    picked = wanted ? [...picked, version].slice(-2) : picked.filter((other) => other !== version);
    page.remember({ compare: picked.join(".") }, true);
    keepingFocus(versions, draw);
  }

  async function done(text) {
    await Promise.all([read(), page.refresh()]);
    draw();
    fill(box, ui.notice("good", text));
    setTimeout(() => box.focus()); // after a closing dialog has handed the focus back
    announce(text);
  }

  async function activate(version) {
    await post(`${path}/${version}/activate`);
    const jobs = await recentJobs({ graph: page.graph.name, kind: "train" }, page.signal);
    await done(
      `Model ${version} now answers questions.${jobs.some(unfinished) ? " The training that is under way will not replace it." : ""}`,
    );
  }

  function buttons({ version }) {
    const verb = version < page.graph.model_version ? "Roll back" : "Activate";
    const about = (text) => ({ class: "small", "aria-label": `${text}: model ${version}` });
    const deletion = {
      question: `Delete model ${version}?`,
      consequence: "This cannot be undone. The facts and the other models stay.",
      work: () => send("DELETE", `${path}/${version}`).then(() => done(`Model ${version} is deleted.`)),
    };
    return h(
      "span",
      { class: "decisions" },
      action(verb, box, () => activate(version), about(verb)),
      dangerous(page, "Delete", deletion, about("Delete")),
    );
  }

  const cells = (model) => [
    ui.checkbox(`Model ${model.version}`, {
      checked: picked.includes(model.version),
      "data-key": model.version,
      onchange: ({ target }) => pick(model.version, target.checked),
    }),
    madeBy(model),
    [figure(model, "hits_at_1", percent), " ", caveat(doubtsAbout(model, models), model)],
    size(model.bytes),
    moment(model.created_at),
    model.active ? ui.badge("active", "good") : page.can("write") && buttons(model),
  ];

  function draw() {
    const two = models.filter(({ version }) => picked.includes(version));
    const advice =
      models.length > 1 ? "Tick two models to compare them." : "Train again to have two models to compare.";
    fill(
      versions,
      ui.table(["Version", "Made by", "Right answer first", "Size", "Created", ""], models.map(cells), "records"),
    );
    fill(compared, two.length === 2 ? comparison(two) : ui.hint(advice));
  }

  draw();
  return [box, versions, compared];
}
