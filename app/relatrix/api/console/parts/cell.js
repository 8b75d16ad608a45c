// One entity's value of one attribute: stored, predicted or suspect. Pressing it opens its editor.

import { batch } from "../api.js";
import { fill, h } from "../dom.js";
import { percent, valueText } from "../format.js";
import { button, name, note } from "./blocks.js";
import { editCell, range, valueOf } from "./cell-editor.js";

class Cell {
  /** `row` is the entity, with its `attributes`. `suspect` is what a search found against this cell, if anything. */
  constructor(page, row, column, suspect) {
    Object.assign(this, {
      page,
      row,
      column,
      suspect,
      onStored: () => {},
      stored: valueOf(row, column.name),
      predicted: null,
    });
    this.element = button(null, () => editCell(this), { "aria-haspopup": "dialog" });
    this.draw();
  }

  get isSuspect() {
    return Boolean(this.suspect) && this.stored !== null && valueText(this.stored) === valueText(this.suspect.stored);
  }

  draw() {
    const { stored, predicted, column, row } = this;
    const guess = stored === null && predicted;
    const text = valueText(guess ? guess.value : stored);
    const aside = guess ? (guess.interval ? range(guess.interval) : percent(guess.probability)) : null;
    const state = guess ? "predicted" : this.isSuspect ? "suspect" : "";
    const spoken = [text || "blank", state, aside].filter(Boolean).join(", ");
    this.element.className = `cell ${column.kind}-kind ${state}`;
    this.element.ariaLabel = `${column.name} of ${row.label ?? row.name}: ${spoken}`;
    const repair = this.isSuspect ? this.suspect.value : null;
    const doubt = repair !== null && note("expected ", name(valueText(repair)));
    fill(this.element, h("span", {}, name(text)), aside && note(aside), doubt);
  }
}

/** The cells of one row. When one is stored, what the model said of any is dropped, and `edited(cell, before)` is told. */
export function rowOfCells(page, row, columns, suspectIn, edited) {
  const cells = columns.map((column) => new Cell(page, row, column, suspectIn(column.name)));
  for (const cell of cells) {
    cell.onStored = (before) => {
      cells.forEach((one) => Object.assign(one, { suspect: null, predicted: null }).draw());
      edited(cell, before);
    };
  }
  return cells;
}

/** Draws the model's guess in each blank cell that it has one for. */
export async function predictBlanks(page, cells) {
  const blank = cells.filter(({ stored, column }) => stored === null && column.kind !== "text");
  if (!page.graph.model_version) return;
  const asked = blank.map(({ row, column }) => ({ entity: row.name, attribute: column.name }));
  const results = await batch(`${page.path}/predict`, "cells", asked, page.signal, { evidence: false });
  results.forEach(({ value = null, known, ...rest }, at) => {
    if (value === null || known) return;
    blank[at].predicted = { value, ...rest };
    blank[at].draw();
  });
}
