// The result of filling or cleaning: the user's sheets with their changes, and a download of the accepted ones.

import { fill, h } from "../../dom.js";
import { count } from "../../format.js";
import * as ui from "../../parts/blocks.js";
import { action, outlet } from "../../parts/feedback.js";
import { summary } from "../../parts/summary.js";
import { columnQuality } from "../../parts/quality.js";
import { ChangedSheet } from "./changed-sheet.js";
import { saveCopy } from "./copy.js";
import { Refusals } from "./refusals.js";
import { deleteButton } from "./deletion.js";

// By the least probability of an accepted change. A predicted number has none, so only "all" takes it.
const BY_CONFIDENCE = [
  ["", "Accept…"],
  ["all", "All changes"],
  ["0.8", "Those at least 80% sure"],
  ["0.9", "Those at least 90% sure"],
  ["0.95", "Those at least 95% sure"],
  ["2", "None"],
];

function trust({ columns }) {
  const measured = columns.filter(({ filled, quality }) => filled > 0 && quality);
  const entry = ({ sheet, name, quality }) => [sheet ? `${sheet}: ${name}` : name, quality];
  return (
    measured.length > 0 && [
      h("div", {}, columnQuality(measured.map(entry))),
      ui.hint(
        "Measured on cells that were hidden while it learned. Guessing gives the commonest value, or the median.",
      ),
    ]
  );
}

/** `original` is the file that the job read, if this page still has it. */
export function changedSheets(page, job, review, original) {
  const { changes, tables } = review;
  const refusals = new Refusals(job, changes);
  const [tally, shown, box] = [h("h2"), h("div"), outlet()];
  const firstChanged = Math.max(
    0,
    tables.findIndex(({ name }) => name === changes[0]?.sheet),
  );
  const names = tables.map(({ name }, at) => [String(at), name]);
  const sheets = ui.select(names, String(firstChanged), {
    "aria-label": "Sheet",
    hidden: tables.length < 2,
    onchange: draw,
  });
  const rowChoices = { marked: "Rows with marks", all: "All rows" };
  const rows = ui.select(rowChoices, changes.length ? "marked" : "all", {
    "aria-label": "Rows to show",
    onchange: draw,
  });
  const confidence = ui.select(BY_CONFIDENCE, "", { "aria-label": "Changes to accept", hidden: !changes.length });
  let sheet;

  function drawTally() {
    const accepted = refusals.accepted.length.toLocaleString("en");
    fill(tally, changes.length ? `${accepted} of ${count(changes.length, "change")} accepted` : "No changes");
  }

  function draw() {
    const table = tables[sheets.value];
    const odd = (job.result.odd_cells ?? []).filter((cell) => (cell.sheet ?? table.name) === table.name);
    sheet = new ChangedSheet(table, refusals, odd, rows.value === "all", drawTally);
    fill(shown, sheet.element);
  }

  confidence.addEventListener("change", () => {
    const { value } = confidence;
    refusals.decide(changes, ({ probability }) => value !== "all" && (probability ?? 0) < Number(value));
    confidence.value = "";
    sheet.redraw();
    drawTally();
  });
  draw();
  drawTally();
  const download = action("Download", box, () => saveCopy(page, job, review, refusals.accepted, original), {
    class: "primary",
  });
  const header = h(
    "header",
    { class: "centred" },
    tally,
    h("div", { class: "row tools" }, sheets, rows, confidence, download),
  );
  return [
    ui.card(null, header, box, shown),
    ui.panel(
      "What it found",
      deleteButton(page, job),
      summary(job.result.summary),
      job.kind === "fill" && trust(job.result),
    ),
  ];
}
