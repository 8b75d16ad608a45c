// Names on the screen: as links to their entities, and as people mistype them.

import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { button, labelled, name, notice } from "./blocks.js";
import { attempt } from "./feedback.js";

export const SLOTS = { subject: "Subject", relation: "Relation", object: "Object" };

export const entityLink = (page, text, label) =>
  h("a", { class: "entity", href: page.href("entity", { name: text }) }, labelled(text, label));

/** The label of a name in a question, which a reply does not repeat. It is null if there is none. */
export async function labelOf(page, text, signal) {
  const entity = await get(`${page.path}/entity`, { name: text }, signal).catch(() => null);
  signal.throwIfAborted();
  return entity?.label ?? null;
}

/** A fact in a line. A part that is left out shows as a question mark. */
export function statement(page, fact) {
  const end = (slot) => (slot in fact ? entityLink(page, fact[slot], fact[`${slot}_label`]) : "?");
  return h(
    "span",
    { class: "statement" },
    end("subject"),
    " ",
    h("i", {}, name(fact.relation ?? "?")),
    " ",
    end("object"),
  );
}

const alike = new Intl.Collator("en", { sensitivity: "base" });

/**
 * Runs `ask`, which reads the name `boxes`. A name that differs from one stored name or label only in case and accents
 * is corrected, and `ask(true)` runs again. For any other unknown name, `results` offers the near ones.
 */
export const withNames = (boxes, results, ask, corrected = false) =>
  attempt(results, async () => {
    try {
      await ask(corrected);
    } catch (error) {
      const typed = boxes.filter((box) => box.value.normalize() === error.unknown);
      const box =
        typed.find(({ holds }) => (holds === "relation") === /^[^'"]*no relation/.test(error.detail)) ?? typed[0];
      if (!box) throw error;
      const retry = (near, silently) => {
        box.value = near;
        return withNames(boxes, results, ask, silently);
      };
      const fits = (text) => text !== undefined && alike.compare(text, box.value) === 0;
      const same = error.suggestions.filter(
        (near) => near !== box.value && (fits(near) || fits(error.labels.get(near))),
      );
      if (same.length === 1) return retry(same[0], true);
      const choose = (near) => () => {
        box.closest("form").querySelector("[type=submit]").focus();
        retry(near, false);
      };
      const offers = error.suggestions.map((near) =>
        button(labelled(near, error.labels.get(near)), choose(near), { class: "small" }),
      );
      const lacking = `This graph has no ${box.holds === "relation" ? "relation" : "entity"} “${box.value}”.`;
      fill(results, notice("bad", offers.length ? `${lacking} Did you mean:` : lacking, offers));
    }
  });
