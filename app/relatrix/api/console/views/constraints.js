import { all } from "../api.js";
import { percent } from "../format.js";
import * as ui from "../parts/blocks.js";

export const title = "What holds";
export const lead = "Rules that the rows follow, apart from a few errors. Filling and cleaning go by them.";
export const needsGraph = true;
export const under = "tables";

const KINDS = {
  formula: "Formula",
  dependency: "Fixed by others",
  applies_if: "Applies only if",
  sequence: "Sequence",
  order: "Order",
  placeholder: "Placeholder",
  format: "Format",
  range: "Range",
  whole_numbers: "Whole numbers",
};

function table(constraints) {
  const place = ({ kind }) => [...Object.keys(KINDS), kind].indexOf(kind);
  const cells = ({ kind, text, support, confidence }) => [
    ui.name(text),
    KINDS[kind] ?? kind,
    `${percent(confidence)} of ${support.toLocaleString("en")} rows`,
  ];
  return ui.table(
    ["Rule", "Kind", "Holds in"],
    constraints.toSorted((a, b) => place(a) - place(b)).map(cells),
    "records",
  );
}

export async function render(page) {
  const { type } = page.params;
  const constraints = await all(`${page.path}/constraints`, page.signal, { type });
  page.heading = { actions: ui.link(page.href("tables", { type }), "Back to the table") };
  if (!constraints.length) return ui.empty("No rules", "Nothing holds in enough rows to be told from chance.");
  const byType = Map.groupBy(constraints, (constraint) => constraint.type);
  return [...byType].map(([name, own]) => ui.card(ui.name(name ?? "Entities with no type"), table(own)));
}
