import { all, graphPath, post } from "../api.js";
import { announce, fill, h } from "../dom.js";
import { decimal, moment, percent, plain, size, words } from "../format.js";
import * as ui from "../parts/blocks.js";
import { learningCurves } from "../parts/chart.js";

export const title = "Models";
export const lead = "Each training run is a version. Compare two, and choose the one that answers.";
export const needsGraph = true;

const MEASURES = [
  ["MRR", "mrr", decimal],
  ["Hits at 1", "hits_at_1", percent],
  ["Hits at 3", "hits_at_3", percent],
  ["Hits at 10", "hits_at_10", percent],
];

/** Nested settings as one level of "outer: inner" names. */
const flatten = (settings, prefix = "") =>
  Object.entries(settings).flatMap(([name, value]) =>
    value && typeof value === "object" && !Array.isArray(value)
      ? flatten(value, `${prefix}${name}: `)
      : [[prefix + name, value]],
  );

function comparison(models) {
  const headings = ["", ...models.map((model) => `Model ${model.version}`)];
  const measured = MEASURES.map(([label, name, show]) => [label, ...models.map((model) => show(model.metrics[name]))]);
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
    ui.hint("Each model is measured on facts held out of its own training, so small differences may be chance."),
    learningCurves(models.map((model) => model.learning_curve)),
    differing.length > 0 &&
      h("details", {}, h("summary", {}, "Settings that differ"), ui.table(headings, differing, "compared")),
  );
}

export async function render(page) {
  const path = `${graphPath(page.graph.name)}/models`;
  const models = (await all(path, page.signal)).sort((a, b) => b.version - a.version);
  if (!models.length) {
    return ui.empty(
      "No model yet",
      "Versions appear here as you train.",
      ui.link(page.href("train"), "Train a model", "primary"),
    );
  }
  const [versions, compared, outlet] = [ui.card(null), h("div"), h("div", { class: "outlet", tabindex: -1 })];
  let picked = models.slice(0, 2);

  /** Ticking a third model drops the one that was ticked first. */
  function pick(model, wanted) {
    picked = wanted ? [...picked, model].slice(-2) : picked.filter((other) => other !== model);
    versions.querySelectorAll("input").forEach((box, at) => (box.checked = picked.includes(models[at])));
    drawComparison();
  }

  function drawComparison() {
    const advice =
      models.length > 1 ? "Tick two models to compare them." : "Train again to have two models to compare.";
    fill(compared, picked.length === 2 ? comparison(picked) : ui.hint(advice));
  }

  async function activate({ version }) {
    await post(`${path}/${version}/activate`);
    await page.refresh();
    drawVersions();
    fill(outlet, ui.notice("good", `Model ${version} now answers questions.`)).focus();
    announce(`Model ${version} is active.`);
  }

  function cells(model) {
    const active = page.graph.model_version;
    const verb = model.version < active ? "Roll back" : "Activate";
    const label = { class: "small", "aria-label": `${verb}: model ${model.version}` };
    return [
      ui.checkbox(`Model ${model.version}`, {
        checked: picked.includes(model),
        onchange: ({ target }) => pick(model, target.checked),
      }),
      model.kind === "extend" ? `Extending model ${model.parent ?? ""}` : "Training",
      decimal(model.metrics.mrr),
      size(model.bytes),
      moment(model.created_at),
      model.version === active ? ui.badge("active", "good") : ui.action(verb, outlet, () => activate(model), label),
    ];
  }

  const drawVersions = () =>
    fill(versions, ui.table(["Version", "Made by", "MRR", "Size", "Created", ""], models.map(cells), "records"));
  drawVersions();
  drawComparison();
  return [versions, outlet, compared];
}
