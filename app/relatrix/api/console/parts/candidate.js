// One answer or discovery: its probability, its evidence, and the buttons that accept or reject it.

import { graphPath, one, post } from "../api.js";
import { announce, fill, h, newId } from "../dom.js";
import { count, percent, sentence } from "../format.js";
import { action, attempt, badge, busy, hint, probabilityBar, statement } from "./blocks.js";
import { drawing } from "./drawing.js";

const EVIDENCE_SHOWN = 2;

function piece(evidence, fact) {
  const strength = `${percent(evidence.confidence)} confidence · ${count(evidence.support, "supporting fact")}`;
  return h(
    "article",
    { class: "evidence" },
    h("header", {}, h("code", {}, evidence.rule), h("small", {}, strength)),
    // The drawing shows facts that imply a statement, which those of a negated rule do not.
    !evidence.rule.startsWith("¬") && drawing(evidence.facts, fact),
    h(
      "ul",
      { "aria-label": "Stored facts" },
      evidence.facts.map((stored) => h("li", {}, statement(stored))),
    ),
  );
}

function explanation({ evidence, known }, fact) {
  if (!evidence.length) {
    const source = known ? "It is here because it is stored." : "Its probability comes from the learned model alone.";
    return hint(`No stored path or rule supports this statement. ${source}`);
  }
  const pieces = evidence.map((found) => piece(found, fact));
  const rest = pieces.splice(EVIDENCE_SHOWN);
  return [pieces, rest.length > 0 && h("details", {}, h("summary", {}, `${rest.length} more`), rest)];
}

/** What speaks against a suspect fact. */
function doubts({ expected, evidence }) {
  if (!expected) return hint("No other answer was expected.");
  const instead = h("p", {}, expected.known ? "Also stored: " : "Expected instead: ", statement(expected));
  return [instead, evidence.map((found) => piece(found, expected))];
}

/**
 * `label` names the fact in the list. A `stored` one is marked so, and only a `doubted` stored one may be rejected.
 * `doubted` is the suspect item.
 */
export function candidate(page, { fact, label, probability, stored = false, doubted = null }) {
  const path = graphPath(page.graph.name);
  const about = (verb) => ({ "aria-label": `${verb}: ${sentence(fact)}`, class: "small" });
  const [status, decisions, outlet] = [h("span"), h("span", { class: "decisions" }), h("div", { class: "outlet" })];
  const panel = h("div", { id: newId(), class: "explanation", hidden: true });

  /** `decision` is true or false once made, and null before. */
  function draw(decision) {
    item.className = decision === false ? "rejected" : stored || decision ? "stored" : "";
    if (decision === null) {
      fill(status, stored && badge("stored"));
      fill(decisions, !stored && choice("Accept", true), (!stored || doubted) && choice("Reject", false));
    } else {
      fill(status, decision ? badge("accepted", "good") : badge("rejected", "bad"));
      fill(decisions, choice("Undo", null));
    }
  }

  const choice = (verb, decision) => action(verb, outlet, () => decide(decision), about(verb));

  async function decide(decision) {
    if (decision === null && !stored) await post(`${path}/facts/delete`, { facts: [fact] });
    else await post(`${path}/facts`, { facts: [{ ...fact, holds: decision ?? true }] });
    draw(decision);
    decisions.firstChild.focus();
    announce(decision === null ? "Undone." : `Stored as ${decision}: ${sentence(fact)}`);
    await page.refresh();
  }

  function toggle() {
    panel.hidden = !panel.hidden;
    why.ariaExpanded = String(!panel.hidden);
    if (panel.hidden) return;
    if (doubted) return fill(panel, doubts(doubted));
    fill(panel, busy("Looking for evidence…"));
    attempt(panel, async () =>
      fill(panel, explanation(await one(`${path}/explain`, { facts: [fact] }, page.signal), fact)),
    );
  }

  const disclosure = { type: "button", "aria-expanded": "false", "aria-controls": panel.id, onclick: toggle };
  const why = h("button", { ...about("Why"), ...disclosure }, "Why?");
  const buttons = h("span", { class: "buttons" }, why, decisions);
  const line = h(
    "div",
    { class: "line" },
    h("span", { class: "what" }, label, " ", status),
    probabilityBar(probability),
    buttons,
  );
  const item = h("li", {}, line, outlet, panel);
  draw(null);
  return item;
}
