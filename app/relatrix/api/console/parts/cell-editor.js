// The dialog that explains a cell's prediction, and accepts or corrects it.

import { get, one, parse, post } from "../api.js";
import { fill, h } from "../dom.js";
import { valueText } from "../format.js";
import { tell } from "../page.js";
import * as ui from "./blocks.js";
import { action, attempt, modal, outlet, toast, warnings } from "./feedback.js";

const LEAST_ALTERNATIVE = 0.01;
// Anything else would change the kind of a column whose kind is only inferred.
const FORMS = {
  number: { pattern: "\\s*-?(0|[1-9]\\d*)(\\.\\d+)?([eE][+\\-]?\\d+)?\\s*", title: "A number, such as 1250 or -0.5" },
  date: { pattern: "\\s*\\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\\d|3[01])(T.+)?\\s*", title: "A date, such as 2024-03-31" },
};
let lastUndo;

export const range = ([low, high]) => `${valueText(low)} to ${valueText(high)}`;

export const valueOf = ({ attributes }, name) => (Object.hasOwn(attributes, name) ? attributes[name] : null);

export const valueBox = (kind, attributes) =>
  kind === "text" ? h("textarea", { rows: 4, ...attributes }) : ui.textBox({ ...FORMS[kind], ...attributes });

export function typedValue(kind, text) {
  if (!text.trim()) throw new Error("Spaces alone are no value. Type one, or clear the cell.");
  return kind === "number" ? parse(text) : text.trim();
}

export function writeValue(page, name, attribute, value, before) {
  const having = (one) => [{ name, attributes: { [attribute]: one } }];
  return post(`${page.path}/entities`, { entities: having(value), expect: having(before) });
}

async function store(cell, value, seen) {
  const { page, row, column, stored: before } = cell;
  try {
    await writeValue(page, row.name, column.name, value, seen);
    cell.stored = value;
  } catch (error) {
    if (error.code !== "not_as_expected") throw error;
    cell.stored = valueOf(await get(`${page.path}/entity`, { name: row.name }), column.name);
    const now = cell.stored === null ? "blank" : `“${valueText(cell.stored)}”`;
    throw new Error(`Someone changed this meanwhile: it is now ${now}. Nothing was overwritten.`);
  } finally {
    if (cell.stored !== before) cell.onStored(before);
  }
  tell("changed");
}

function offerUndo(cell, before) {
  const [box, stored] = [outlet(), cell.stored];
  const undo = action("Undo", box, () => store(cell, before, stored).then(() => shown.remove()), { class: "small" });
  const done = `${cell.column.name} of ${cell.row.label ?? cell.row.name} is now ${stored === null ? "blank" : valueText(stored)}.`;
  lastUndo?.remove();
  const shown = (lastUndo = toast("good", done, undo, box));
  cell.page.signal.addEventListener("abort", () => shown.remove());
}

function prediction(cell, reply, accept) {
  if (reply.value === null) return warnings(reply.warnings);
  const offer = ({ value, probability, interval }) => {
    const same = cell.stored !== null && valueText(value) === valueText(cell.stored);
    const spread = interval ? ui.note(`80% likely ${range(interval)}`) : ui.probabilityBar(probability);
    const choice = same ? ui.badge("stored") : accept(value);
    return h(
      "li",
      {},
      h("div", { class: "line" }, h("span", { class: "what" }, ui.name(valueText(value))), spread, choice),
    );
  };
  const offers = [reply, ...reply.alternatives.filter(({ probability }) => probability >= LEAST_ALTERNATIVE)];
  const clues = reply.evidence.map(({ text }) => h("li", {}, text));
  return [
    h("div", {}, h("h3", {}, "The model expects"), h("ul", { class: "candidates" }, offers.map(offer))),
    warnings(reply.warnings),
    clues.length > 0 && h("div", {}, h("h3", {}, "Because"), h("ul", { class: "clues" }, clues)),
  ];
}

export function editCell(cell) {
  const { page, row, column } = cell;
  modal(page, [ui.name(column.name), " of ", ui.name(row.label ?? row.name)], (close) => {
    const [box, expected] = [outlet(), h("div", { class: "stack" })];
    const choice = (text, value, attributes) => {
      async function choose() {
        const before = cell.stored;
        await store(cell, value(), before);
        close();
        offerUndo(cell, before);
      }
      return page.can("write") && action(text, box, choose, attributes);
    };
    const accept = (value) =>
      choice("Accept", () => value, { class: "small", "aria-label": `Accept ${valueText(value)}` });
    const input = valueBox(column.kind, { required: true, readonly: !page.can("write") });
    input.value = valueText(cell.stored);
    const typed = () => (input.value === valueText(cell.stored) ? cell.stored : typedValue(column.kind, input.value));
    const buttons = [
      choice("Save", typed, { type: "submit", class: "primary" }),
      cell.stored !== null && choice("Clear", () => null),
    ];
    if (page.graph.model_version && column.kind !== "text") {
      fill(expected, ui.busy("Asking the model…"));
      const asked = { cells: [{ entity: row.name, attribute: column.name }], known: "ranked" };
      attempt(expected, async () =>
        fill(expected, prediction(cell, await one(`${page.path}/predict`, asked, page.signal), accept)),
      );
    }
    const doubt =
      cell.isSuspect &&
      ui.notice("warn", cell.suspect.reason ?? "The rest of this row speaks against the stored value.");
    const onsubmit = (event) => event.preventDefault();
    return [doubt, h("form", { class: "question", onsubmit }, ui.field("Value", input), buttons), box, expected];
  });
}
