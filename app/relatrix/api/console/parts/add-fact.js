// The dialog that adds one statement.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { sentence } from "../format.js";
import { button, checkbox, field, notice } from "./blocks.js";
import { nameBox } from "./combobox.js";
import { STATES, storedState, writeState } from "./decision.js";
import { action, modal, outlet, toast } from "./feedback.js";
import { SLOTS } from "./names.js";

const LABELS_COMPARED = 20;

const alike = new Intl.Collator("en", { sensitivity: "accent" });

/** The entity that a typed text names or, failing that, is the label of. Any other text is a new name. */
async function entityFor(page, text) {
  const { items } = await get(`${page.path}/entities`, { search: text, order: "best", limit: LABELS_COMPARED });
  const named = items.find(({ name }) => name === text);
  const labelled = items.filter(({ label }) => label && alike.compare(label, text) === 0);
  if (!named && labelled.length > 1) throw new Error(`Several entities are called “${text}”. Pick one from the list.`);
  return named ?? labelled[0] ?? { name: text };
}

function form(page, given, onAdded) {
  const [box, boxes, denial] = [outlet(), {}, checkbox("This statement is known to be false", {})];
  const fields = Object.entries(SLOTS).map(([slot, label]) => {
    const novelty = h("span");
    const onKnown = (known) => fill(novelty, !known && " · new to this graph");
    boxes[slot] = nameBox(page, slot, { value: given[slot], required: true, autofocus: !given[slot], onKnown });
    return field([label, novelty], boxes[slot]);
  });

  async function add() {
    const [subject, object] = await Promise.all(
      [boxes.subject, boxes.object].map(({ value }) => entityFor(page, value)),
    );
    const relation = boxes.relation.value;
    const fact = {
      subject: subject.name,
      relation,
      object: object.name,
      subject_label: subject.label,
      object_label: object.label,
    };
    const state = String(!denial.control.checked);
    try {
      await writeState(page, fact, state, "absent");
    } catch (error) {
      if (error.code !== "not_as_expected") throw error;
      return fill(box, notice("bad", `That is already ${STATES[await storedState(page, fact)]}.`));
    }
    onAdded(fact);
    toast("good", `“${sentence(fact)}” is ${STATES[state]}.`).fade();
  }

  const submit = action("Add", box, add, { type: "submit", class: "primary" });
  return h("form", { class: "stack wide" }, denial, h("div", { class: "question" }, fields, submit), box);
}

export const addFact = (page, given, onAdded) =>
  page.can("write") && button("Add a fact", () => modal(page, "Add a fact", () => form(page, given, onAdded)));
