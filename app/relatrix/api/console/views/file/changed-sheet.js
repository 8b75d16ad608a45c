// One of the user's sheets, with each change marked. A change can be refused by its cell or by its column.

import { fill, h, keepingFocus } from "../../dom.js";
import { count, percent } from "../../format.js";
import * as ui from "../../parts/blocks.js";
import { grid, partOfTable, plainCell } from "./grid.js";

const STEPS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };
const SURELY = 0.99; // only what the user wrote is certain

const placeOf = ({ row, column }) => `${row} ${column}`;
const quoted = (text) => (text === null ? "a blank" : ["“", ui.name(text), "”"]);

function sureness({ probability, interval }) {
  if (interval) return `80% likely ${interval.join(" to ")}`;
  return probability > SURELY ? "over 99% sure" : `${percent(probability)} sure`;
}

export class ChangedSheet {
  selected = null;

  /** `odd` are the cells that look wrong and were left. `decided()` hears of each decision. */
  constructor(table, refusals, odd, showsAll, decided) {
    Object.assign(this, { table, refusals, decided });
    const changes = refusals.changes.filter(({ sheet }) => sheet === table.name);
    this.byColumn = Map.groupBy(changes, ({ column }) => column);
    this.changes = new Map(changes.map((change) => [placeOf(change), change]));
    this.odd = new Map(odd.map((cell) => [placeOf(cell), cell]));
    const marked = new Set([...changes, ...odd].map(({ row }) => row));
    const rows = showsAll ? table.rows : table.rows.filter(({ row }) => marked.has(row));
    this.detail = h("div", { class: "notice plain detail", role: "status" });
    this.grid = grid(table, rows, { heading: this.heading, cell: this.cell });
    this.element = h("div", { class: "stack", onkeydown: this.onKey }, this.detail, this.grid, partOfTable(table));
    if (!rows.length) fill(this.element, ui.hint("Nothing in this sheet was changed."));
    this.drawDetail();
  }

  heading = (at) => {
    const [name, changes] = [this.table.headings[at], this.byColumn.get(this.table.columns[at])];
    if (!changes) return ui.name(name);
    const accepted = changes.filter((change) => !this.refusals.has(change)).length;
    const tick = ui.checkbox(ui.note(`${accepted.toLocaleString("en")} of ${count(changes.length, "change")}`), {
      checked: accepted === changes.length,
      "aria-label": `Accept the changes in ${name}`,
      "data-key": `column ${at}`,
      onchange: ({ target }) => this.decide(changes, !target.checked),
    });
    tick.control.indeterminate = accepted > 0 && accepted < changes.length;
    return [ui.name(name), tick];
  };

  cell = ({ row, line, cells }, at) => {
    const place = placeOf({ row, column: this.table.columns[at] });
    const [change, odd] = [this.changes.get(place), this.odd.get(place)];
    if (!change && !odd) return plainCell(cells[at]);
    const state = !change ? "suspect" : this.refusals.has(change) ? "refused" : "predicted";
    const [kept, struck] = state === "predicted" ? [change.new, change.old] : [cells[at], change?.new ?? null];
    const said = { suspect: "odd", refused: "change refused", predicted: "changed" }[state];
    const select = () => {
      this.selected = { change, odd, where: `${this.table.headings[at]}, line ${line}` };
      this.drawDetail();
    };
    const element = ui.button(
      [struck !== null && h("s", {}, ui.name(struck)), h("span", {}, ui.name(kept ?? ""))],
      select,
      {
        class: `cell ${state}`,
        title: (change ?? odd).reason,
        "aria-label": `${this.table.headings[at]} in line ${line}: ${kept ?? "blank"}, ${said}`,
        "data-key": `cell ${place}`,
        onfocus: select,
      },
    );
    return element;
  };

  drawDetail() {
    const { change, odd, where } = this.selected ?? {};
    if (!this.selected) return fill(this.detail, h("p", {}, "Press a marked cell for its reason."));
    const place = h("strong", {}, ui.name(where), ": ");
    if (!change) return fill(this.detail, h("p", {}, place, "looks odd, and was left. ", ui.name(odd.reason)));
    const isRefused = this.refusals.has(change);
    const what = [quoted(change.old), " to ", quoted(change.new), `, ${sureness(change)}. `];
    const [verb, key] = isRefused ? ["Accept", "A"] : ["Refuse", "R"];
    const attributes = { class: "small", "data-key": "decision", "aria-keyshortcuts": key };
    const button = ui.button(
      [verb, h("kbd", { "aria-hidden": "true" }, key)],
      () => this.decide([change], !isRefused),
      attributes,
    );
    fill(this.detail, h("p", {}, place, what, ui.name(change.reason)), button);
  }

  decide(changes, isRefused) {
    this.refusals.decide(changes, () => isRefused);
    this.redraw();
    this.decided();
  }

  redraw() {
    keepingFocus(this.element, () => {
      this.grid.redraw();
      this.drawDetail();
    });
  }

  /** On a marked cell, the arrow keys go to the next one, R refuses its change and A accepts it. */
  onKey = (event) => {
    if (!event.target.matches(".cell") || event.ctrlKey || event.metaKey || event.altKey) return;
    const key = event.key.toLowerCase();
    if (Object.hasOwn(STEPS, event.key)) {
      event.preventDefault();
      const cells = [...this.grid.querySelectorAll(".cell")];
      cells[cells.indexOf(event.target) + STEPS[event.key]]?.focus();
    } else if ((key === "r" || key === "a") && this.selected.change) {
      this.decide([this.selected.change], key === "r");
    }
  };
}
