// Deleting a job's result before its time is up.

import { moment } from "../../format.js";
import { dangerous } from "../../parts/feedback.js";
import { deleteFiles } from "./requests.js";

export function deleteButton(page, job) {
  const consequence = `The service would delete it by itself on ${moment(job.result.expires_at)}. Your downloads stay.`;
  const work = () => deleteFiles(job).then(() => page.go({}));
  return dangerous(
    page,
    "Delete the result",
    { question: "Delete this result?", consequence, work },
    { class: "small" },
  );
}
