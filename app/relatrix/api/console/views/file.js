// The first screen: a file, a job, and its result. It needs no graph.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { track } from "../jobs.js";
import * as ui from "../parts/blocks.js";
import { attempt } from "../parts/feedback.js";
import { follow, mishap } from "../parts/job.js";
import { FILE_JOBS } from "../parts/outcome.js";
import { changedSheets } from "./file/changes.js";
import { JobForm } from "./file/form.js";
import { madeTable } from "./file/made-table.js";
import { reviewOf, sendFiles } from "./file/requests.js";
import { withRemedies } from "./import/remedies.js";

export const title = "Start";
export const scope = "write";

const HEADING = {
  title: "Start with a file",
  lead: "Choose a job and a sheet. You see every change before you download it, and your own file stays as it is.",
};

/** The job that the address names, if it is one on files and is still kept. */
async function namedJob(page) {
  try {
    const job = page.params.job && (await get(`jobs/${encodeURIComponent(page.params.job)}`, {}, page.signal));
    return FILE_JOBS.includes(job?.kind) ? job : null;
  } catch (error) {
    if (error.status !== 404) throw error;
    return null;
  }
}

/** `original` is the file that the job read, unless the page has been loaded since. */
async function result(page, job, original) {
  if (!job.result.files.table) return ui.notice("plain", "This job's files have been deleted. Run it again.");
  const review = job.result.files.review && (await reviewOf(job, page.signal));
  const isCopy = job.kind === "fill" || job.kind === "clean";
  return review && isCopy ? changedSheets(page, job, review, original) : madeTable(page, job, review);
}

export async function render(page) {
  page.heading = HEADING;
  const results = h("div", { class: "stack" });
  const named = await namedJob(page);
  let current = null; // the id of the job whose result may be shown

  function forget() {
    current = null;
    fill(results);
    page.remember({}, true);
  }

  async function show(started, original) {
    const progress = ui.card(null);
    current = started.id;
    fill(results, progress);
    const job = await follow(page, started, progress);
    const remedied = (tone, message) => withRemedies(tone, message, original && form.remedyControls());
    let shown;
    if (job.status === "failed" && job.error.status === 422) shown = remedied("bad", job.error);
    else if (job.status !== "succeeded") shown = mishap(job);
    else shown = [job.result.warnings?.map((warning) => remedied("warn", warning)), await result(page, job, original)];
    if (current !== job.id) return;
    fill(results, shown).firstElementChild.scrollIntoView({ block: "nearest" });
  }

  async function run(kind, files, params) {
    fill(results, ui.busy("Sending…"));
    const job = await sendFiles(kind, files, { ...params, review: true }).finally(() => fill(results));
    page.remember({ job: track(job).id });
    attempt(results, () => show(job, Object.values(files)[0]));
  }

  const form = new JobForm(page, named?.kind ?? "fill", run, forget);
  if (named) attempt(results, () => show(named, null));
  const more = ui.hint(
    "To ask about links, or to keep data that changes, ",
    h("a", { href: page.href("import") }, "import it into a graph"),
    ".",
  );
  return [form.element, results, more];
}
