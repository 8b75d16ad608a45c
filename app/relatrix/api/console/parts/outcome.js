// A job in words, and the screen that shows it.

import { count } from "../format.js";
import { href } from "../page.js";
import { said } from "../wording.js";

const KINDS = {
  train: "Training",
  extend: "Model update",
  evaluate: "Evaluation",
  discover: "Search",
  import: "Import",
  train_comparator: "Comparator training",
  fill: "Filling",
  clean: "Cleaning",
  dedupe: "Search for duplicates",
  match: "Matching",
  forecast: "Forecast",
  apply: "Copy with accepted changes",
};
export const FILE_JOBS = ["fill", "clean", "dedupe", "match", "forecast"];
const VIEWS = { train: "train", extend: "train", import: "import", forecast: "forecasts" };
const SEARCHES = { missing: "discover", suspect: "discover", duplicates: "duplicates", suspect_cells: "tables" };
const USELESS = ["too_few_facts", "no_better_than_baseline", "worse_than_active"];
const WEAK_COLUMNS = /^Nothing predicts /;

export const jobName = (job) => KINDS[job.kind] ?? "Job";

export function jobHref(job) {
  if (!job.graph && FILE_JOBS.includes(job.kind)) return href("file", { job: job.id });
  const view = VIEWS[job.kind] ?? SEARCHES[job.result?.kind];
  return view ? href(view, { graph: job.graph, job: job.id }) : href("jobs", { graph: job.graph });
}

export function tally({ entities, added, changed, existing, skipped }) {
  const number = (many, text) => many > 0 && `${many.toLocaleString("en")} ${text}`;
  const parts = [
    entities > 0 && count(entities, "entity", "entities"),
    (added > changed || !entities) && count(added - changed, "new fact"),
    number(changed, "turned true or false"),
    number(existing, "already stored or repeated"),
    number(skipped, "skipped"),
  ];
  return parts.filter(Boolean).join(", ");
}

export const imported = (graph, report) => ({
  tone: report.warnings.length ? "warn" : "good",
  text: `Imported into “${graph}”: ${tally(report)}.`,
});

/** Columns that cannot be predicted count against a model only if it is good at nothing else. */
export function isUnreliable(warnings, { mrr, attributes = {} }) {
  const columns = Object.values(attributes);
  const isGoodAtSomething = typeof mrr === "number" || columns.some((column) => column.beats_baseline);
  const counts = ({ code, detail }) => USELESS.includes(code) && !(WEAK_COLUMNS.test(detail) && isGoodAtSomething);
  return warnings.some(counts);
}
export const isCutShort = (warnings) => warnings.some(({ code }) => code.endsWith("cut_short"));

/** A model is only called ready if it answers questions, and nothing speaks against it. */
export function verdict(version, active, warnings, metrics) {
  if (!active) return { tone: "warn", text: `Model ${version} was made, but is not the one that answers questions.` };
  if (isUnreliable(warnings, metrics))
    return { tone: "warn", text: `Model ${version} was made, but do not rely on it.` };
  if (isCutShort(warnings))
    return { tone: "warn", text: `Model ${version} now answers questions, but had too little time.` };
  if (warnings.length) return { tone: "warn", text: `Model ${version} now answers questions, with warnings.` };
  return { tone: "good", text: `Model ${version} is ready.` };
}

/** The `tone` and `text` for a job that has ended. */
export function outcome(job) {
  const { graph, result } = job;
  const owner = graph ?? job.comparator;
  const what = `${jobName(job)} for ${owner ? `“${owner}”` : "an uploaded file"}`;
  if (job.status === "failed") return { tone: "bad", text: `${what} failed. ${said(job.error)}` };
  if (job.status === "cancelled") return { tone: "warn", text: `${what} was cancelled.` };
  if (job.kind === "import") return imported(graph, result);
  if (job.kind === "train" || job.kind === "extend") {
    const { tone, text } = verdict(
      result.model_version,
      result.activated !== false,
      result.warnings ?? [],
      result.metrics ?? {},
    );
    return { tone, text: `${what} has ended. ${text}` };
  }
  return { tone: "good", text: `${what} has ended.` };
}
