// What speaks for or against a statement.

import { h } from "../dom.js";
import { count, percent } from "../format.js";
import { hint } from "./blocks.js";
import { storedState } from "./decision.js";
import { drawing } from "./drawing.js";
import { statement } from "./names.js";

const EVIDENCE_SHOWN = 2;
const NOTICEABLE = 0.05;

function piece(page, { kind, rule, confidence, support, facts }, fact) {
  const strength = support > 0 && `${percent(confidence)} confidence · ${count(support, "supporting fact")}`;
  const stored = facts.map((one) => h("li", {}, statement(page, one)));
  // The drawing shows facts that imply a statement, which those of a negated rule or of a like text do not.
  const implies = facts.length > 0 && kind !== "text" && !rule.startsWith("¬");
  return h(
    "article",
    { class: "evidence" },
    h("header", {}, h("code", {}, rule), h("small", {}, strength)),
    implies && drawing(facts, fact),
    stored.length > 0 && h("ul", { "aria-label": "Stored facts" }, stored),
  );
}

export function explanation(page, { evidence, known }, fact) {
  if (!evidence.length) {
    const source = known ? "It is here because it is stored." : "Its probability comes from the learned model alone.";
    return hint(`No stored fact, rule or text supports this statement. ${source}`);
  }
  const pieces = evidence.map((found) => piece(page, found, fact));
  const rest = pieces.splice(EVIDENCE_SHOWN);
  return [pieces, rest.length > 0 && h("details", {}, h("summary", {}, `${rest.length} more`), rest)];
}

/** What speaks against a suspect fact. A search found it earlier, so what is no longer stored is left out. */
export async function doubts(page, { expected, evidence }) {
  if (!expected) return hint("No other answer was expected.");
  const isStored = async (fact) => (await storedState(page, fact)) === "true";
  const standing = await Promise.all(
    evidence.map(async ({ facts }) => (await Promise.all(facts.map(isStored))).every(Boolean)),
  );
  const pieces = evidence.filter((_, at) => standing[at]).map((found) => piece(page, found, expected));
  const instead = h(
    "p",
    {},
    (await isStored(expected)) ? "Also stored: " : "Expected instead: ",
    statement(page, expected),
  );
  return [
    instead,
    pieces,
    pieces.length < evidence.length && hint("Some of the evidence has been deleted since the search."),
  ];
}

/** Says why one statement has two probabilities, where they differ. */
export const twoFigures = (asAnswer, asCheck) =>
  Math.abs(asAnswer - asCheck) >= NOTICEABLE &&
  h(
    "p",
    { class: "hint two-figures" },
    h("strong", {}, `${percent(asAnswer)} as an answer, ${percent(asCheck)} when checked. `),
    "An answer is the model's own guess among all names, and many such guesses are wrong. A check supposes that ",
    "someone had a reason to put the statement forward, and that half of such statements are true.",
  );
