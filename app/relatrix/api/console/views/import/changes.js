// What an import would do to the tables that the graph has, and the choice of its mode.

import { h } from "../../dom.js";
import { valueText } from "../../format.js";
import * as ui from "../../parts/blocks.js";

export const MODES = {
  update: ["Update its rows", "Rows that the file lacks stay"],
  replace: ["Replace the table", "Rows that the file lacks are removed"],
  append: ["Add the rows", "After the stored ones"],
};
const TONES = { added: "good", changed: "guess", cleared: "warn", removed: "bad", absent: "" };

/** `chosen` is null where the service has refused to choose. */
export function modeChoice(chosen, onPick) {
  const choice = ([mode, [name, about]]) => {
    const attributes = { type: "radio", name: "mode", checked: mode === chosen, "data-key": `mode ${mode}` };
    return h(
      "label",
      {},
      h("input", { ...attributes, onchange: () => onPick(mode) }),
      h("span", {}, name, ui.note(about)),
    );
  };
  const group = { class: "choices", role: "radiogroup", "aria-label": "What becomes of the stored rows" };
  return h("div", group, Object.entries(MODES).map(choice));
}

function example({ change, name, column, before, after }) {
  const value = (one) => (column === null ? "" : one === null ? ui.note("blank") : ui.name(valueText(one)));
  const what = ui.badge(change === "absent" ? "not in the file" : change, TONES[change]);
  return [what, ui.name(name), ui.name(column ?? ""), value(before), value(after)];
}

export function changesIn({ changes }) {
  const figures = [
    ["Rows added", changes.added],
    ["Rows changed", changes.changed],
    ["Cells cleared", changes.cleared],
    ["Rows removed", changes.removed],
    ["Kept, though not in the file", changes.absent],
  ];
  const examples = ui.table(
    ["For example", "Row", "Column", "Before", "After"],
    changes.examples.map(example),
    "records",
  );
  return [
    ui.figures(figures.map(([label, number]) => [label, number.toLocaleString("en")])),
    changes.examples.length > 0 && h("div", {}, examples),
  ];
}
