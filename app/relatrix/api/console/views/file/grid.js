// A review's table on the screen, a page at a time.

import { fill, h } from "../../dom.js";
import * as ui from "../../parts/blocks.js";

const PAGE_ROWS = 100;
const LONG_TEXT = 40; // a cell may cut it off
const NUMBER = /^[-+(]?[$€£]?\d[\d.,\s]*[%€)]?$/;

export const plainCell = (text) => h("div", { title: text?.length > LONG_TEXT && text }, ui.name(text ?? ""));

/** Whether most of a column's first values look like numbers, which are set to the right. */
function holdsNumbers(rows, at) {
  const texts = rows.slice(0, PAGE_ROWS).flatMap(({ cells }) => cells[at] ?? []);
  return texts.filter((text) => NUMBER.test(text)).length > texts.length / 2;
}

/**
 * Shows `rows` of the `table`. `heading(at)` and `cell(row, at)` give the contents, by the column's place.
 * `startsGroup(row, before)` says where to draw a rule. The element's `redraw()` draws the same page again.
 */
export function grid(table, rows, { heading, cell, startsGroup = () => false } = {}) {
  heading ??= (at) => ui.name(table.headings[at]);
  cell ??= (row, at) => plainCell(row.cells[at]);
  const kinds = table.columns.map((_, at) => (holdsNumbers(rows, at) ? "number-kind" : null));
  const [head, body, pager] = [h("thead"), h("tbody"), h("div", { class: "row pager" })];
  let first = 0;

  const line = (row, place, shown) =>
    h(
      "tr",
      { class: place > 0 && startsGroup(row, shown[place - 1]) && "starts-group" },
      h("th", { scope: "row" }, h("div", {}, ui.note(row.line ?? row.row + 1))),
      kinds.map((kind, at) => h("td", { class: kind }, cell(row, at))),
    );

  function turn(text, to) {
    const onclick = () => {
      first = to;
      redraw();
      element.querySelector(".sheet").scrollTop = 0;
      (pager.querySelector(`[data-key=${text}]`) ?? pager.querySelector("button")).focus();
    };
    return to >= 0 && to < rows.length && ui.button(text, onclick, { class: "small", "data-key": text });
  }

  function redraw() {
    const shown = rows.slice(first, first + PAGE_ROWS);
    const headings = kinds.map((kind, at) => h("th", { scope: "col", class: kind }, heading(at)));
    const corner = h("th", { scope: "col" }, ui.note(rows[0]?.line ? "Line" : "Row"));
    const [from, to, total] = [first + 1, first + shown.length, rows.length].map((one) => one.toLocaleString("en"));
    fill(head, h("tr", {}, corner, headings));
    fill(body, shown.map(line));
    fill(
      pager,
      ui.note(`${from}–${to} of ${total}`),
      turn("Previous", first - PAGE_ROWS),
      turn("Next", first + PAGE_ROWS),
    );
  }

  const sheet = h("div", { class: "sheet result", tabindex: 0, role: "group", "aria-label": table.name });
  const element = h("div", { class: "stack" }, fill(sheet, h("table", {}, head, body)), pager);
  redraw();
  return Object.assign(element, { redraw });
}

/** Says so where the review holds only some of a large table's rows. */
export const partOfTable = ({ rows, row_count: total }) =>
  rows.length < total &&
  ui.hint(
    `Only ${rows.length.toLocaleString("en")} of its ${total.toLocaleString("en")} rows are shown here. The download has them all.`,
  );
