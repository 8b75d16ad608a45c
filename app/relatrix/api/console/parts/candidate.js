// One answer or discovery: its probability, its evidence, and the buttons that decide it.

import { one } from "../api.js";
import { fill, h, newId } from "../dom.js";
import { sentence } from "../format.js";
import { busy, button, probabilityBar } from "./blocks.js";
import { bare, decision } from "./decision.js";
import { doubts, explanation, twoFigures } from "./evidence.js";
import { attempt, outlet } from "./feedback.js";

/** `label` names the fact in the list. `doubted` is the suspect item, if it is one. If the label `isVerdict`, it gives way to what a decision stores. */
export function candidate(page, { fact, label, probability, state = "absent", doubted = null, isVerdict = false }) {
  const box = outlet();
  const panel = h("div", { id: newId(), class: "explanation", hidden: true });
  const shown = h("span", {}, label);
  function onWritten(now) {
    const verdicts = { true: "True", false: "False", absent: "Not stored" };
    if (isVerdict) fill(shown, now === state ? label : verdicts[now]);
    if (!panel.hidden) toggle(); // its evidence was of the fact as it stood
  }
  const { status, buttons } = decision(page, fact, state, box, { stored: Boolean(doubted), onWritten });

  async function explain() {
    const reply = await one(`${page.path}/explain`, { facts: [bare(fact)] }, page.signal);
    const comparable = state === "absent" && !reply.known && reply.probability !== null;
    fill(panel, comparable && twoFigures(probability, reply.probability), explanation(page, reply, fact));
  }

  function toggle() {
    panel.hidden = !panel.hidden;
    why.ariaExpanded = String(!panel.hidden);
    if (panel.hidden) return;
    fill(panel, busy("Looking for evidence…"));
    attempt(panel, doubted ? async () => fill(panel, await doubts(page, doubted)) : explain);
  }

  const disclosure = { "aria-expanded": "false", "aria-controls": panel.id };
  const why = button("Why?", toggle, { class: "small", "aria-label": `Why: ${sentence(fact)}`, ...disclosure });
  const what = h("span", { class: "what" }, shown, " ", status);
  const line = h(
    "div",
    { class: "line" },
    what,
    probabilityBar(probability),
    h("span", { class: "buttons" }, why, buttons),
  );
  return h("li", {}, line, box, panel);
}

export const candidates = (label, items) => h("ol", { class: "candidates", "aria-label": label }, items);
