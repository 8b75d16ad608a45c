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
};
const VIEWS = { train: "train", extend: "train", import: "import" };
const SEARCHES = { missing: "discover", suspect: "discover", duplicates: "duplicates", suspect_cells: "tables" };
const USELESS = ["too_few_facts", "no_better_than_baseline", "worse_than_active"];

export const jobName = (job) => KINDS[job.kind] ?? "Job";

export function jobHref(job) {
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

export const isUnreliable = (warnings) => warnings.some(({ code }) => USELESS.includes(code));
export const isCutShort = (warnings) => warnings.some(({ code }) => code.endsWith("cut_short"));

/** A model is only called ready if it answers questions, and nothing speaks against it. */
export function verdict(version, active, warnings) {
  if (!active) return { tone: "warn", text: `Model ${version} was made, but is not the one that answers questions.` };
  if (isUnreliable(warnings)) return { tone: "warn", text: `Model ${version} was made, but do not rely on it.` };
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
    const { tone, text } = verdict(result.model_version, result.activated !== false, result.warnings ?? []);
    return { tone, text: `${what} has ended. ${text}` };
  }
  return { tone: "good", text: `${what} has ended.` };
}
