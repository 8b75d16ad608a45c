// Stored statements, each of which may be marked true or false, or deleted.

import { h } from "../dom.js";
import { name, table } from "./blocks.js";
import { decision, stateOf } from "./decision.js";
import { outlet } from "./feedback.js";
import { entityLink, SLOTS } from "./names.js";

export function factTable(page, facts) {
  function cells(fact) {
    const box = outlet();
    const { status, buttons } = decision(page, fact, stateOf(fact), box, { stored: true });
    const end = (slot) => entityLink(page, fact[slot], fact[`${slot}_label`]);
    const relation = h(
      "a",
      { class: "entity", href: page.href("facts", { relation: fact.relation }) },
      name(fact.relation),
    );
    return [end("subject"), relation, [end("object"), " ", status, box], buttons];
  }
  return table([...Object.values(SLOTS), ""], facts.map(cells), "triples");
}
