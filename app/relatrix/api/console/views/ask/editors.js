// The fields of a compound question. Each editor has an `element`, its name `boxes()`, and the `part()` that it says.

import { fill, h } from "../../dom.js";
import * as ui from "../../parts/blocks.js";
import { typedValue } from "../../parts/cell-editor.js";
import { nameBox } from "../../parts/combobox.js";

const GROUPS = { all_of: "All of these", any_of: "Any of these" };
const DIRECTIONS = { object: "? → relation → entity", subject: "entity → relation → ?" };
const OPERATORS = { eq: "is", ne: "is not", gt: "is over", ge: "is at least", lt: "is under", le: "is at most" };

const isGroup = (part) => Object.keys(GROUPS).some((kind) => kind in part);
const small = (text, onclick) => ui.button(text, onclick, { class: "small" });

/** A fact with one end left out. Its other end is an entity, or the answers of a further question. */
function factEditor(context, part) {
  const givenSlot = "subject" in part ? "subject" : "object";
  const given = part[givenSlot] ?? "";
  const direction = ui.select(DIRECTIONS, givenSlot);
  const relation = nameBox(context.page, "relation", { value: part.relation, required: true });
  const element = h("div", { class: "stack" });
  const fields = [ui.field("Direction", direction), ui.field("Relation", relation)];
  let entity, inner;

  function askFor(question) {
    inner = groupEditor(context, isGroup(question) ? question : { all_of: [question] });
    fill(element, h("div", { class: "question" }, fields), ui.note("The entity is one that answers:"), inner.element);
  }

  if (typeof given === "string") {
    entity = nameBox(context.page, "subject", { value: given, required: true });
    const nest = small("Use a question", () => askFor({}));
    fill(element, h("div", { class: "question" }, fields, ui.field("Entity", entity), nest));
  } else askFor(given);
  return {
    element,
    boxes: () => [relation, ...(inner ? inner.boxes() : [entity])],
    part: () => ({ relation: relation.value, [direction.value]: inner ? inner.part() : entity.value }),
  };
}

function conditionEditor({ kinds }, part) {
  const attribute = ui.select(
    [...kinds.keys()].map((name) => [name, name]),
    part.attribute,
  );
  const operator = ui.select(OPERATORS, part.op);
  const value = ui.textBox({ value: part.value, required: true });
  const fields = [ui.field("Attribute", attribute), ui.field("Comparison", operator), ui.field("Value", value)];
  return {
    element: h("div", { class: "question" }, fields),
    boxes: () => [],
    part: () => ({
      attribute: attribute.value,
      op: operator.value,
      value: typedValue(kinds.get(attribute.value), value.value.trim()),
    }),
  };
}

/** One item of a group, which "not" turns into its opposite. */
function itemEditor(context, given, remove) {
  const part = given.not ?? given;
  const editorOf = isGroup(part) ? groupEditor : "attribute" in part ? conditionEditor : factEditor;
  const editor = editorOf(context, part);
  const not = ui.checkbox("not", { checked: "not" in given });
  return {
    element: h("li", {}, ui.row(not, small("Remove", remove)), editor.element),
    boxes: editor.boxes,
    part: () => (not.control.checked ? { not: editor.part() } : editor.part()),
  };
}

/** `context` has the `page`, and the `kinds` of the graph's attributes by name. */
export function groupEditor(context, part) {
  const givenKind = "any_of" in part ? "any_of" : "all_of";
  const kind = ui.select(GROUPS, givenKind, { "aria-label": "Which must hold" });
  const list = h("ul", { class: "items" });
  const items = new Set();

  function add(given) {
    const item = itemEditor(context, given, () => {
      items.delete(item);
      item.element.remove();
      kind.focus();
    });
    items.add(item);
    list.append(item.element);
    return item.element;
  }

  const adder = (text, given) => small(text, () => add(given).querySelector("select").focus());
  const adders = [
    adder("Add a fact", {}),
    context.kinds.size > 0 && adder("Add a condition", { attribute: "" }),
    adder("Add a group", { any_of: [{}, {}] }),
  ];
  part[givenKind].forEach(add);
  return {
    element: h("div", { class: "stack" }, ui.row(kind), list, ui.row(adders)),
    boxes: () => [...items].flatMap((item) => item.boxes()),
    part: () => ({ [kind.value]: [...items].map((item) => item.part()) }),
  };
}
