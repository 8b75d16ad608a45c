// The routes for jobs on files.

import { download, get, send } from "../../api.js";

/** `files` are by the job's names for them. Gives the queued job. */
export async function sendFiles(kind, files, params) {
  const form = new FormData();
  Object.entries(files).forEach(([role, file]) => form.append(role, file));
  return (await send("POST", `files/${kind}`, { params, form })).json();
}

export const reviewOf = (job, signal) => get(`jobs/${job.id}/file`, { part: "review" }, signal);

export const savePart = (job, part, filename = job.result.files[part].name) =>
  download(`jobs/${job.id}/file`, { part }, filename);

export const deleteFiles = (job) => send("DELETE", `jobs/${job.id}/file`);
