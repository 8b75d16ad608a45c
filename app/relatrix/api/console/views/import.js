import { all, get, graphPath, send } from "../api.js";
import { announce, fill, h } from "../dom.js";
import { recentJobs, track, unfinished } from "../jobs.js";
import { href, tell } from "../page.js";
import * as ui from "../parts/blocks.js";
import { dropZone } from "../parts/drop.js";
import { attempt, toast } from "../parts/feedback.js";
import { follow, mishap, namedJob } from "../parts/job.js";
import { imported } from "../parts/outcome.js";
import { Preview } from "./import/preview.js";
import { withRemedies } from "./import/remedies.js";
import { target } from "./import/target.js";

export const title = "Import";
export const lead =
  "Bring in a table, a database or a list of facts. You see how it will be read before anything is stored.";
export const scope = "write";

const FORMATS = "CSV, Excel, ODS, Parquet, JSON, SQLite, GraphML, GML, OBO, SIF or RDF, also gzipped";

let lastDirect = null; // the reply to an import that was no job, until it has been shown

/** As a job, an import outlives this tab. But it would wait for a worker, which an import made at once does not. */
async function hasIdleWorker() {
  const [{ workers }, jobs] = await Promise.all([get("../readyz").catch(() => ({})), recentJobs({})]);
  return workers > 0 && !jobs.some(unfinished);
}

async function upload(graph, file, params) {
  const stay = (event) => event.preventDefault();
  window.addEventListener("beforeunload", stay);
  try {
    const background = await hasIdleWorker();
    const reply = await (
      await send("POST", `${graphPath(graph)}/imports`, { params: { ...params, background }, file })
    ).json();
    return background ? { job: track(reply) } : { report: reply };
  } finally {
    window.removeEventListener("beforeunload", stay);
  }
}

function success(page, graph, report) {
  const { tone, text } = imported(graph, report);
  const next = ui.link(
    href("train", { graph }),
    page.graph?.model_version ? "Update the model" : "Train a model",
    "primary",
  );
  const look = ui.link(
    href(report.layout === "table" ? "tables" : "facts", { graph, type: report.table?.type }),
    "Look at it",
  );
  announce(text);
  setTimeout(() => next.focus());
  return [
    ui.notice("good", text, look, next),
    tone === "warn" && report.warnings.map((warning) => withRemedies("warn", warning)),
  ];
}

export async function render(page) {
  const [into, result, previewing] = [target(page), h("div", { class: "stack" }), h("div", { class: "stack" })];
  let preview;

  /** Whether the graph is still as the preview found it: not made, deleted or written to meanwhile. */
  async function isAsPreviewed(graph, revision) {
    page.graphs = await all("graphs");
    const stored = page.graphs.find(({ name }) => name === graph);
    return !into.fault() && (!stored || stored.revision === revision);
  }

  async function store(graph, file, params, revision) {
    const { errors } = preview;
    if (!(await isAsPreviewed(graph, revision))) {
      preview.readAgain();
      throw new Error(`“${graph}” has changed since the preview, so nothing was stored. Check the preview again.`);
    }
    const after = { graph, new: into.isNew() || null }; // so that the next file starts a graph of its own too
    fill(errors, ui.busy("Importing…"));
    view.inert = true;
    const { job, report } = await upload(graph, file, params).finally(() => (view.inert = false));
    if (page.signal.aborted && report) {
      const { tone, text } = imported(graph, report);
      toast(tone, text, ui.link(href("", { graph }), "Show", "small"));
      return tell("changed");
    }
    lastDirect = report;
    page.go({ ...after, job: job?.id });
  }

  const zone = dropZone("File to import", FORMATS, (file) => {
    preview?.close();
    preview = new Preview(page, into, store);
    into.suggest(file.name);
    fill(result);
    fill(previewing, preview.element);
    preview.take(file);
  });
  for (const type of ["input", "change"]) into.element.addEventListener(type, () => preview?.changed());
  const view = h("div", { class: "stack" }, ui.card(null, into.element), zone, previewing);

  const job = await namedJob(page);
  if (lastDirect) fill(result, success(page, page.params.graph, lastDirect));
  else if (job?.kind === "import" && unfinished(job)) {
    const progress = h("div");
    attempt(result, () => follow(page, job, progress).then(() => tell("reload")));
    return fill(
      result,
      ui.card(
        `Importing into “${job.graph}”`,
        progress,
        ui.hint("You may leave this page. You will be told when it ends."),
      ),
    );
  } else if (job?.kind === "import") fill(result, mishap(job) || success(page, job.graph, job.result));
  lastDirect = null;
  return [result, view];
}
