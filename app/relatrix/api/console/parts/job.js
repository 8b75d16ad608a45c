// Follows a background job.

import { get, post } from "../api.js";
import { fill, h } from "../dom.js";
import { words } from "../format.js";
import { action, row } from "./blocks.js";

const POLL_SECONDS = 0.4;
const RETRY_MS = 1000;

export const unfinished = (job) => job.status === "queued" || job.status === "running";

/** Shows the job's progress in `box` until it ends, and gives the ended job. `onProgress` gets each state. */
export async function follow(job, box, signal, onProgress = () => {}) {
  const bar = h("progress", { max: 1, "aria-label": "Progress" });
  const [stage, outlet] = [h("p", { class: "stage" }), h("div", { class: "outlet" })];
  const cancel = action("Cancel", outlet, () => post(`jobs/${job.id}/cancel`), { class: "small" });
  fill(box, row(stage, cancel), bar, outlet);
  while (unfinished(job)) {
    const { fraction, epoch } = job.progress;
    bar.value = fraction;
    const doing = job.status === "queued" ? "Waiting for a worker" : words(job.progress.stage);
    fill(stage, doing, epoch !== null && ` · epoch ${epoch}`, ` · ${Math.floor(fraction * 100)}%`);
    onProgress(job);
    job = await nextState(job, stage, signal);
  }
  fill(box);
  return job;
}

// A job outlives a restart of the service, so the page waits one out.
async function nextState(job, stage, signal) {
  for (;;) {
    try {
      return await get(`jobs/${job.id}`, { wait: POLL_SECONDS }, signal);
    } catch (error) {
      if (error.code !== "unreachable" && !(error.status > 500)) throw error;
      fill(stage, "The service is not answering. Trying again…");
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }
}
