import { get } from "../api.js";
import { fill, h, keepingFocus } from "../dom.js";
import { duration, moment } from "../format.js";
import { unfinished } from "../jobs.js";
import * as ui from "../parts/blocks.js";
import { attempt, outlet } from "../parts/feedback.js";
import { cancelButton, doing } from "../parts/job.js";
import { FILE_JOBS, jobHref, jobName } from "../parts/outcome.js";
import { said } from "../wording.js";

export const title = "Jobs";
export const lead = "Imports, trainings and searches of every graph, the newest first.";

const PAGE_ITEMS = 30;
const REFRESH_MS = 1500;
const FILTERS = { "": "All", running: "Running", queued: "Waiting", failed: "Failed" };
const ENDINGS = { succeeded: ["done", "good"], failed: ["failed", "bad"], cancelled: ["cancelled", ""] };

export async function render(page) {
  const { status = "", cursor } = page.params;
  const [list, box] = [h("div"), outlet()];
  let drawn;

  function buttons(job) {
    // The list has no results, and only a search's result says which screen shows it.
    const open = async () => (location.hash = jobHref(await get(`jobs/${job.id}`)));
    const hasScreen = job.graph
      ? ["train", "extend", "import", "discover", "forecast"].includes(job.kind) &&
        page.graphs.some(({ name }) => name === job.graph)
      : FILE_JOBS.includes(job.kind) && page.can("write");
    const element = unfinished(job)
      ? cancelButton(page, job, box, draw)
      : hasScreen && job.status === "succeeded" && ui.button("Show", () => attempt(box, open), { class: "small" });
    if (element) element.dataset.key = job.id;
    return element;
  }

  const cells = (job) => [
    jobName(job),
    ui.name(job.graph ?? job.comparator ?? "An uploaded file"),
    [
      unfinished(job) ? doing(job) : ui.badge(...ENDINGS[job.status]),
      job.error && h("p", { class: "failure" }, said(job.error)),
    ],
    moment(job.created_at),
    job.started_at && job.finished_at ? duration((new Date(job.finished_at) - new Date(job.started_at)) / 1000) : "–",
    buttons(job),
  ];

  async function draw() {
    const { items, next_cursor: next } = await get(
      "jobs",
      { status, cursor, results: false, limit: PAGE_ITEMS },
      page.signal,
    );
    if (drawn === (drawn = JSON.stringify(items))) return;
    const turns = ui.row(
      cursor && ui.link(page.href("jobs", { status }), "Newest", "small"),
      next && ui.link(page.href("jobs", { status, cursor: next }), "Older", "small"),
    );
    const table = ui.card(
      null,
      ui.table(["Job", "Graph", "State", "Started", "Took", ""], items.map(cells), "records"),
      turns,
    );
    keepingFocus(list, () => fill(list, items.length ? table : ui.empty("No jobs", "There are none to show here.")));
  }

  await draw();
  const timer = setInterval(
    () => (page.signal.aborted ? clearInterval(timer) : document.hidden || draw().catch(() => {})),
    REFRESH_MS,
  );
  const filters = Object.entries(FILTERS).map(([value, text]) => [
    text,
    page.href("jobs", { status: value }),
    value === status,
  ]);
  return [ui.tabs("Which jobs", filters), box, list];
}
