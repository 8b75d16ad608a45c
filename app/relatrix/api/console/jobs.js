// Follows jobs. Those that this browser started are followed on every screen, and after a reload, until their end is told.

import { get, post } from "./api.js";
import { tell } from "./page.js";
import { link } from "./parts/blocks.js";
import { toast } from "./parts/feedback.js";
import { jobHref, outcome } from "./parts/outcome.js";

const STARTED = "relatrix.jobs";
const POLL_MS = 400;
const UNWATCHED_POLL_MS = 1200;
const watchers = new Map(); // by job id, while it is polled

export const unfinished = (job) => job.status === "queued" || job.status === "running";

const started = () => JSON.parse(localStorage.getItem(STARTED) ?? "[]");
const saveStarted = (ids) => localStorage.setItem(STARTED, JSON.stringify(ids));

export function track(job) {
  saveStarted([...started(), job.id]);
  poll(job.id);
  return job;
}

export const start = async (path, json) => track(await post(path, json));

export const resumeJobs = () => started().forEach(poll);

/** The newest jobs, without their results. */
export const recentJobs = async (params, signal) =>
  (await get("jobs", { results: false, limit: 100, ...params }, signal)).items;

/** Gives the job once it has ended. `onState` gets each state before that, and null while the service is away. */
export function watch(job, signal, onState) {
  signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    const watcher = { onState, resolve, reject };
    const all = poll(job.id).add(watcher);
    signal.addEventListener("abort", () => all.delete(watcher) && reject(signal.reason));
  });
}

function poll(id) {
  if (!watchers.has(id)) {
    watchers.set(id, new Set());
    untilEnded(id, watchers.get(id));
  }
  return watchers.get(id);
}

async function untilEnded(id, all) {
  const isOurs = started().includes(id);
  const forget = () => saveStarted(started().filter((other) => other !== id));
  do {
    try {
      const job = await get(`jobs/${id}`);
      if (!unfinished(job)) {
        forget();
        const { tone, text } = outcome(job);
        if (isOurs && !all.size && !location.hash.includes(id)) toast(tone, text, link(jobHref(job), "Show", "small"));
        if (!all.size) tell("changed");
        all.forEach((watcher) => watcher.resolve(job));
        break;
      }
      all.forEach((watcher) => watcher.onState(job));
    } catch (error) {
      // A job outlives a restart of the service, so that is waited out.
      if (error.code !== "unreachable" && !(error.status > 500)) {
        if (error.status === 404) forget();
        all.forEach((watcher) => watcher.reject(error));
        break;
      }
      all.forEach((watcher) => watcher.onState(null));
    }
    await new Promise((resolve) => setTimeout(resolve, all.size ? POLL_MS : UNWATCHED_POLL_MS));
  } while (isOurs || all.size);
  watchers.delete(id);
}
