// A job on the screen.

import { get, post } from "../api.js";
import { fill, h } from "../dom.js";
import { words } from "../format.js";
import { recentJobs, unfinished, watch } from "../jobs.js";
import { card, link, notice, row } from "./blocks.js";
import { action, attempt, outlet } from "./feedback.js";
import { outcome } from "./outcome.js";

const SEARCHES_LOOKED_AT = 20;
const searches = new Map(); // by id: only its result says what a search was for, and that can be megabytes long

export const doing = (job) =>
  job.status === "queued"
    ? "Waiting for its turn"
    : `${words(job.progress.stage)} · ${Math.floor(job.progress.fraction * 100)}%`;

export const cancelButton = (page, job, box, then = () => {}) =>
  page.can("write") && action("Cancel", box, () => post(`jobs/${job.id}/cancel`).then(then), { class: "small" });

/** Shows the job's progress in `box` until it ends, and gives the ended job. `onProgress` gets each state. */
export async function follow(page, job, box, onProgress = () => {}) {
  if (!unfinished(job)) return job;
  const bar = h("progress", { max: 1, "aria-label": "Progress" });
  const [stage, errors] = [h("p", { class: "stage" }), outlet()];
  function draw(now) {
    fill(stage, now ? doing(now) : "The service is not answering. Trying again…");
    if (!now) return;
    bar.value = now.progress.fraction;
    onProgress(now);
  }
  fill(box, h("div", {}, row(stage, cancelButton(page, job, errors)), bar, errors));
  draw(job);
  const ended = await watch(job, page.signal, draw);
  await page.refresh();
  fill(box);
  return ended;
}

/** The notice for a job that failed or was cancelled. */
export function mishap(job) {
  const { tone, text } = outcome(job);
  return job.status !== "succeeded" && notice(tone, text);
}

/** The job that the address names, if it is this graph's and still kept. */
export async function namedJob(page) {
  if (!page.params.job) return null;
  try {
    const job = await get(`jobs/${encodeURIComponent(page.params.job)}`, {}, page.signal);
    if (job.graph !== page.params.graph) return null;
    if (!unfinished(job)) await page.refresh(); // it may have ended since the graphs were read
    return job;
  } catch (error) {
    if (error.status !== 404) throw error;
    return null;
  }
}

/** The search that the address names, or else the graph's last one of these kinds that has ended. */
export async function lastSearch(page, kinds) {
  const named = await namedJob(page);
  if (named?.kind === "discover" && (!named.result || kinds.includes(named.result.kind))) return named;
  const wanted = { graph: page.graph.name, kind: "discover", status: "succeeded", limit: SEARCHES_LOOKED_AT };
  for (const { id } of await recentJobs(wanted, page.signal)) {
    if (!searches.has(id)) searches.set(id, await get(`jobs/${id}`, {}, page.signal));
    if (kinds.includes(searches.get(id).result.kind)) return searches.get(id);
  }
  return null;
}

/** Shows any other search of the graph that is under way, and offers its result if that is of these kinds. */
export async function runningSearch(page, kinds, shown) {
  const jobs = await recentJobs({ graph: page.graph.name, kind: "discover" }, page.signal);
  const job = jobs.find((one) => unfinished(one) && one.id !== shown?.id);
  if (!job) return null;
  const progress = h("div");
  const element = card("A search is under way", progress);
  attempt(progress, async () => {
    const ended = await follow(page, job, progress);
    const offer = kinds.includes(ended.result?.kind) && link(page.href(page.view, { job: job.id }), "Show it", "small");
    element.replaceWith(offer ? notice("good", "A newer search has ended.", offer) : "");
  });
  return element;
}
