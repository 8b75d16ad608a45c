// The fields that say what to forecast.

import { fill, h, newId } from "../dom.js";
import { field, select, textBox } from "./blocks.js";

export const MEASURES = {
  any: "Whether there is any event",
  count: "How many events",
  sum: "The sum of a column",
  mean: "The mean of a column",
  min: "The least of a column",
  max: "The most of a column",
  next: "Which things come next",
};
const WITHOUT_COLUMN = ["any", "count"];

/** A text box with a list of names to choose from, which `offer(names)` fills. */
function offering(attributes) {
  const choices = h("datalist", { id: newId() });
  const input = textBox({ ...attributes, list: choices.id });
  const option = (value) => h("option", { value });
  const offer = (names) => fill(choices, [...new Set(names)].map(option));
  return { input, offer, element: h("div", {}, input, choices) };
}

/** Has the `element`, its `values()`, and `offer(tables)` for names to choose from: [{ name, columns }]. */
export function forecastQuestion() {
  const entities = offering({ required: true, placeholder: "Such as Customer" });
  const events = offering({ placeholder: "Such as Invoice" });
  const column = offering({ placeholder: "Such as Total" });
  const measure = select(MEASURES, "any", { onchange: draw });
  const days = h("input", { type: "number", required: true, min: 0, step: "any", value: 30 });
  const eventsField = field("Events", events.element, "The table whose rows have dates");
  const columnField = field("Column", column.element);
  let tables = [];

  function draw() {
    const chosen = tables.filter(({ name }) => name === events.input.value.trim());
    const isLone = tables.length === 1;
    const names = tables.map(({ name }) => name);
    const columns = (chosen.length ? chosen : tables).flatMap((table) => table.columns);
    entities.offer(isLone ? columns : names);
    events.offer(names);
    column.offer(columns);
    eventsField.hidden = isLone;
    columnField.hidden = WITHOUT_COLUMN.includes(measure.value);
    column.input.required = !columnField.hidden;
  }

  events.input.addEventListener("change", draw);
  draw();
  const fields = [
    field("For each", entities.element, "A table, or the column that names them"),
    eventsField,
    field("Forecast", measure),
    columnField,
    field("Days ahead", days),
  ];
  return {
    element: h("fieldset", { class: "fields" }, fields),
    offer(known) {
      tables = known;
      draw();
    },
    values: () => ({
      for: entities.input.value.trim(),
      events: (!eventsField.hidden && events.input.value.trim()) || undefined,
      measure: measure.value,
      of: columnField.hidden ? undefined : column.input.value.trim(),
      days: Number(days.value),
    }),
  };
}
