// Rows of entities as a grid. It is one stop for the Tab key, and the arrow keys move within it.

import { fill, h } from "../dom.js";
import { count } from "../format.js";
import { name, note } from "./blocks.js";
import { rowOfCells } from "./cell.js";
import { entityLink } from "./names.js";

const MOVES = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

function withArrowKeys(body) {
  const stops = [...body.querySelectorAll("a, button")];
  let current = stops[0];
  stops.slice(1).forEach((stop) => (stop.tabIndex = -1));
  body.addEventListener("focusin", ({ target }) => {
    current.tabIndex = -1;
    (current = target).tabIndex = 0;
  });
  body.addEventListener("keydown", (event) => {
    if (!Object.hasOwn(MOVES, event.key) || event.altKey) return;
    event.preventDefault();
    const [down, right] = MOVES[event.key];
    const cell = event.target.closest("td, th");
    const inRow = [...cell.parentElement.querySelectorAll("a, button")];
    const below = body.rows[cell.parentElement.sectionRowIndex + down]?.cells[cell.cellIndex];
    (right ? inRow[inRow.indexOf(event.target) + right] : below?.querySelector("a, button"))?.focus();
  });
  return body;
}

/** Gives the `element`, and its `cells`. With no `type`, each row also says its own. `edited(row, cells)` hears of an edit. */
export function sheet(page, { columns, links, rows, entities }, suspects, type, edited) {
  const doubted = new Map(suspects.map((item) => [`${item.entity}\0${item.attribute}`, item]));
  const [cells, typed, counted] = [[], !type && rows.some((row) => row.type), !type && page.graph.facts > 0];
  const own = (text) => (text.startsWith(`${type}.`) ? text.slice(type.length + 1) : text); // as a database names them
  const heading = (text, about, kind) =>
    h("th", { scope: "col", class: kind && `${kind}-kind` }, name(type ? own(text) : text), about && note(about));
  const about = ({ kind, entities: filled }) =>
    filled < entities ? `${kind} · ${count(entities - filled, "blank")}` : kind;
  const headings = new Map(columns.map((column) => [column, heading(column.name, about(column), column.kind)]));
  const head = [
    heading("Entity"),
    typed && heading("Type"),
    counted && heading("Facts", null, "number"),
    [...headings.values()],
    links.map((relation) => heading(relation, "link")),
  ];

  function line(row) {
    const suspectIn = (attribute) => doubted.get(`${row.name}\0${attribute}`);
    const values = rowOfCells(page, row, columns, suspectIn, ({ column, stored }, before) => {
      column.entities += (stored !== null) - (before !== null);
      fill(headings.get(column).querySelector("small"), about(column));
      edited(row, values);
    });
    const linked = (relation) =>
      row.links[relation].map((end, at) => [
        at > 0 && ", ",
        h("a", { class: "entity", href: page.href("entity", { name: end.name }) }, name(end.label ?? end.name)),
      ]);
    cells.push(...values);
    return h(
      "tr",
      {},
      h("th", { scope: "row" }, h("div", {}, entityLink(page, row.name, row.label))),
      typed && h("td", {}, h("div", {}, name(row.type ?? ""))),
      counted && h("td", { class: "number-kind" }, h("div", {}, row.facts.toLocaleString("en"))),
      values.map(({ element }) => h("td", {}, element)),
      links.map((relation) => h("td", {}, h("div", {}, linked(relation)))),
    );
  }

  const table = h("table", {}, h("thead", {}, h("tr", {}, head)), withArrowKeys(h("tbody", {}, rows.map(line))));
  return { element: h("div", { class: "sheet" }, table), cells };
}
