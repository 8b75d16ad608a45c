// How far a model can be trusted.

import { h } from "../dom.js";
import { amount, decimal, percent } from "../format.js";
import { badge, figures, hint, name, table } from "./blocks.js";

/** The model that was last trained afresh, on the way to this one, if it is still kept. */
export function origin(model, models) {
  while (model?.kind === "extend") model = models.find(({ version }) => version === model.parent);
  return model;
}

/** An update is no better than the model that it started from, so it inherits the doubts about that. */
export const doubtsAbout = (model, models) =>
  model.kind === "extend" ? [...model.warnings, ...(origin(model, models)?.warnings ?? [])] : model.warnings;

function ranking({ mrr, hits_at_1: first, hits_at_10: topTen, baseline }) {
  const guessing = (figure) => baseline && `guessing gets ${figure}`;
  return figures([
    ["Right answer first", percent(first), guessing(percent(baseline?.hits_at_1))],
    ["In the top ten", percent(topTen), guessing(percent(baseline?.hits_at_10))],
    ["Mean reciprocal rank", decimal(mrr), guessing(decimal(baseline?.mrr))],
  ]);
}

function column([attribute, { kind, accuracy, mean_absolute_error: error, baseline, beats_baseline: better }]) {
  if (typeof baseline !== "number") return [name(attribute), "Too few values to measure", "–"];
  const say = (figure) =>
    kind === "category" ? `${percent(figure)} right` : `off by ${amount(figure)}${kind === "date" ? " days" : ""}`;
  return [name(attribute), [say(accuracy ?? error), !better && [" ", badge("no better", "bad")]], say(baseline)];
}

/** `columns` are [name, metrics] pairs. */
export const columnQuality = (columns) => table(["Column", "The model", "Guessing"], columns.map(column), "compared");

export function quality(model, models) {
  if (model.kind === "extend") {
    const trained = origin(model, models);
    const known = typeof trained?.metrics.mrr === "number";
    return hint(
      "This model was not measured: an update leaves no unseen facts to test it on, and it may be better or worse than ",
      known
        ? `model ${trained.version}, which had the right answer first ${percent(trained.metrics.hits_at_1)} of the time. `
        : "the model that it came from. ",
      "Train again for fresh figures.",
    );
  }
  const [ranks, columns] = [typeof model.metrics.mrr === "number", Object.entries(model.metrics.attributes ?? {})];
  if (!ranks && !columns.length)
    return hint("Nothing could be set aside to test this model on, so it was not measured.");
  return [
    ranks && ranking(model.metrics),
    columns.length > 0 && h("div", {}, columnQuality(columns)),
    hint("Measured on data that was set aside while it learned. Guessing gives the commonest answer, or the median."),
  ];
}
