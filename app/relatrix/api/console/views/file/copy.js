// Downloading the user's file with just the accepted changes.

import { h } from "../../dom.js";
import { watch } from "../../jobs.js";
import { dropZone } from "../../parts/drop.js";
import { modal, toast } from "../../parts/feedback.js";
import { said } from "../../wording.js";
import { deleteFiles, savePart, sendFiles } from "./requests.js";

const MARKS_CELLS = /\.xls[xm](\.gz)?$/i;

/** Gives the file that is chosen, or null if the dialog is closed. */
const askForFile = (page) =>
  new Promise((resolve) => {
    const draw = (close) => [
      h("p", {}, "The service keeps no upload, and this page has been loaded again. Choose the same file once more."),
      dropZone("The same file", "It must not have changed", (file) => {
        resolve(file);
        close();
      }),
    ];
    modal(page, "Which file are the changes for?", draw).addEventListener("close", () => resolve(null));
  });

/** Saves the tables of `made` under the names of `job`'s. A copy that cannot mark its cells has its changes beside it. */
async function save(made, job) {
  const { table, changes } = job.result.files;
  await savePart(made, "table", table.name);
  if (MARKS_CELLS.test(table.name)) return;
  await savePart(made, "changes", changes.name);
  toast("good", `This format cannot mark cells, so the changes are listed in ${changes.name}.`).fade();
}

export async function saveCopy(page, job, review, accepted, original) {
  if (accepted.length === review.changes.length) return save(job, job);
  const file = original ?? (await askForFile(page));
  if (!file) return;
  const kept = new File([JSON.stringify({ checksum: review.checksum, changes: accepted })], "review.json");
  const started = await sendFiles("apply", { file, review: kept }, review.reading);
  const made = await watch(started, page.signal, () => {});
  if (made.status !== "succeeded") throw new Error(made.error ? said(made.error) : "The download was cancelled.");
  await save(made, job);
  await deleteFiles(made);
}
