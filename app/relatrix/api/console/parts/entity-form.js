// The dialogs that add an entity, change its label and type, or give it another attribute.

import { all, post } from "../api.js";
import { h, newId } from "../dom.js";
import { tell } from "../page.js";
import { button, field, row, select, textBox } from "./blocks.js";
import { typedValue, valueBox, writeValue } from "./cell-editor.js";
import { action, modal, outlet } from "./feedback.js";

/** `conflict` says what it means when the write finds something else than it expected. */
function form(fields, verb, conflict, write) {
  const box = outlet();
  const work = () =>
    write().catch((error) => Promise.reject(error.code === "not_as_expected" ? new Error(conflict) : error));
  return h("form", { class: "stack" }, fields, box, row(action(verb, box, work, { type: "submit", class: "primary" })));
}

/** A text box that offers the names in one of the graph's lists. */
function offering(page, list, attributes, onList = () => {}) {
  const choices = h("datalist", { id: newId() });
  const offer = (items) => {
    choices.append(...items.map(({ name }) => h("option", { value: name })));
    onList(items);
  };
  all(`${page.path}/${list}`, page.signal).then(offer, () => {}); // only a convenience
  return h("div", {}, textBox({ ...attributes, list: choices.id }), choices);
}

function describing(page, { label, type }) {
  const [labelBox, typeBox] = [textBox({ value: label }), offering(page, "types", { value: type })];
  return {
    fields: [
      field("Label", labelBox, "Shown in place of its name."),
      field("Type", typeBox, "The table that it is a row of."),
    ],
    read: () => ({ label: labelBox.value.trim() || null, type: typeBox.firstChild.value.trim() || null }),
  };
}

const opener = (page, text, title, draw) => page.can("write") && button(text, () => modal(page, title, draw));

export const addEntity = (page, type) =>
  opener(page, "Add an entity", "Add an entity", () => {
    const [nameBox, { fields, read }] = [textBox({ required: true }), describing(page, { type })];
    async function add() {
      const name = nameBox.value.trim();
      await post(`${page.path}/entities`, { entities: [{ name, ...read() }], expect: "absent" });
      location.hash = page.href("entity", { name });
    }
    return form(
      [field("Name", nameBox, "Unique in this graph."), fields],
      "Add",
      "An entity has that name already.",
      add,
    );
  });

export const editEntity = (page, { name, label, type }) =>
  opener(page, "Edit", "Label and type", () => {
    const { fields, read } = describing(page, { label, type });
    async function save() {
      await post(`${page.path}/entities`, { entities: [{ name, ...read() }], expect: [{ name, label, type }] });
      tell("reload");
    }
    return form(fields, "Save", "Someone changed this entity meanwhile, so nothing was stored. Reload the page.", save);
  });

export const addValue = (page, entity) =>
  opener(page, "Add a value", "Add a value", () => {
    let known = [];
    const attribute = offering(page, "attributes", { required: true }, (items) => (known = items));
    const kind = select({ category: "Category", number: "Number", date: "Date", text: "Text" });
    let input = valueBox(kind.value, { required: true });
    function followKind() {
      const stored = known.find(({ name }) => name === attribute.firstChild.value.trim());
      Object.assign(kind, { value: stored?.kind ?? kind.value, disabled: Boolean(stored) });
      const next = Object.assign(valueBox(kind.value, { required: true, id: input.id }), { value: input.value });
      input.replaceWith((input = next));
    }
    attribute.addEventListener("input", followKind);
    kind.addEventListener("change", followKind);
    async function add() {
      const [name, value] = [attribute.firstChild.value.trim(), typedValue(kind.value, input.value)];
      const isNew = !(await all(`${page.path}/attributes`)).some((stored) => stored.name === name);
      if (isNew) await post(`${page.path}/attributes`, { attributes: [{ name, kind: kind.value }] });
      await writeValue(page, entity.name, name, value, null);
      tell("reload");
    }
    const fields = [field("Attribute", attribute), field("Kind", kind), field("Value", input)];
    return form(fields, "Add", "It has a value for that already. Press that value to change it.", add);
  });
