// Downloading a table: as it was imported, and with stored values only unless predictions are asked for.

import { all, download } from "../../api.js";
import { h } from "../../dom.js";
import * as ui from "../../parts/blocks.js";
import { action, modal, outlet } from "../../parts/feedback.js";

const FORMATS = { xlsx: "Excel", csv: "CSV" };

function form(page, type, close) {
  const [format, box] = [ui.select(FORMATS, "xlsx"), outlet()];
  const predicted = ui.checkbox("Fill blanks with predictions", {});

  async function save() {
    const isFilled = predicted.control.checked;
    const isRemembered = (await all(`${page.path}/tables`, page.signal)).some((table) => table.type === type);
    const params = { layout: "table", type, as_imported: isRemembered, fill: isFilled, format: format.value };
    await download(
      `${page.path}/export`,
      params,
      `${type ?? page.graph.name}${isFilled ? "-filled" : ""}.${format.value}`,
    );
    close();
  }

  const marks = ui.hint("Excel marks each prediction and says how sure it is. CSV names them in a last column.");
  return h(
    "form",
    { class: "stack" },
    ui.field("File format", format),
    Boolean(page.graph.model_version) && h("div", {}, predicted, marks),
    box,
    ui.row(action("Save the file", box, save, { type: "submit", class: "primary" })),
  );
}

/** With no `type` it is every entity, where two that were merged are one row. */
export const downloadButton = (page, type) =>
  ui.button("Download", () =>
    modal(page, ["Download ", ui.name(type ?? "all entities")], (close) => form(page, type, close)),
  );
