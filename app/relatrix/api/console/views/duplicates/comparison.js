// Two entities side by side.

import { get } from "../../api.js";
import { h } from "../../dom.js";
import { valueText } from "../../format.js";
import { badge, name, note } from "../../parts/blocks.js";
import { entityLink } from "../../parts/names.js";

const FACTS_READ = 200;
const AGREEMENTS = { same: ["same", "good"], similar: ["similar", "good"], different: ["different", "warn"] };
// From how much, in log odds, a field counts so.
const STRENGTHS = [
  [3, "strongly "],
  [1, ""],
  [0.25, "slightly "],
];

function counts(weight) {
  const strength = STRENGTHS.find(([least]) => Math.abs(weight) >= least);
  return strength && note(`counts ${strength[1]}${weight > 0 ? "for" : "against"}`);
}

async function fieldsOf(page, entity) {
  const fields = new Map(Object.entries({ label: entity.label, type: entity.type, ...entity.attributes }));
  for (const [near, far, mark] of [
    ["subject", "object", ""],
    ["object", "subject", "^"],
  ]) {
    const { items } = await get(
      `${page.path}/facts`,
      { [near]: entity.name, holds: true, labels: true, limit: FACTS_READ },
      page.signal,
    );
    for (const [relation, facts] of Map.groupBy(items, (fact) => fact.relation)) {
      fields.set(
        mark + relation,
        facts
          .map((fact) => fact[`${far}_label`] ?? fact[far])
          .sort()
          .join(", "),
      );
    }
  }
  return fields;
}

/** Rows like a search's evidence, for a pair that came with none. */
export async function asStored(page, entities) {
  const [left, right] = await Promise.all(entities.map((entity) => fieldsOf(page, entity)));
  const rows = [...new Set([...left.keys(), ...right.keys()])].map((field) => {
    const [one, other] = [left, right].map((fields) => valueText(fields.get(field)));
    return {
      field,
      left: one,
      right: other,
      agreement: !one || !other ? "missing" : one === other ? "same" : "different",
    };
  });
  return rows.filter((row) => row.left || row.right);
}

export function comparison(page, pair, entities, rows) {
  const side = (key, at) => entityLink(page, pair[key], pair[`${key}_label`] ?? entities?.[at].label);
  return fieldsCompared(["left", "right"].map(side), rows);
}

/** `rows` are a search's evidence, and `sides` the headings of its two columns. */
export function fieldsCompared(sides, rows) {
  const value = (cell) => h("td", {}, h("div", {}, valueText(cell) ? name(valueText(cell)) : note("blank")));
  const line = ({ field, left, right, agreement, weight }) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, name(field.replace(/^\^(.*)/, "← $1").replace(" ~ ", " and "))),
      value(left),
      value(right),
      h("td", {}, AGREEMENTS[agreement] && badge(...AGREEMENTS[agreement]), " ", counts(weight)),
    );
  const head = h(
    "tr",
    {},
    h("td"),
    sides.map((side) => h("th", { scope: "col" }, side)),
    h("td"),
  );
  return h("table", { class: "pair" }, h("thead", {}, head), h("tbody", {}, rows.map(line)));
}
