// Ranking the missing part of a fact, or checking a whole one.

import { get, latestOnly, one } from "../../api.js";
import { announce, fill, h } from "../../dom.js";
import { count } from "../../format.js";
import * as ui from "../../parts/blocks.js";
import { candidate, candidates } from "../../parts/candidate.js";
import { nameBox } from "../../parts/combobox.js";
import { stateOf } from "../../parts/decision.js";
import { twoFigures } from "../../parts/evidence.js";
import { attempt } from "../../parts/feedback.js";
import { entityLink, labelOf, SLOTS, statement, withNames } from "../../parts/names.js";
import { answers, FIRST_ANSWERS, limitIn, questionForm, showMore, submitButton } from "./shared.js";

export const name = "A fact";
export const lead = "Fill in two parts of a fact to rank the third, or all three to check it.";

const EXAMPLES = 4;

async function examples(page) {
  const { items } = await get(`${page.path}/facts`, { holds: true, labels: true, limit: 200 }, page.signal);
  if (!items.length) {
    return ui.empty(
      "No facts to ask about",
      "Predicted values are shown in the tables.",
      ui.link(page.href("tables"), "See the tables"),
    );
  }
  const varied = [];
  for (const fact of items) {
    const isNew = varied.every(({ subject, relation }) => subject !== fact.subject && relation !== fact.relation);
    if (isNew && varied.length < EXAMPLES) varied.push(fact);
  }
  const links = varied.map(({ subject, relation, subject_label: label }) => {
    const text = h("span", { class: "statement" }, ui.name(label ?? subject), " ", h("i", {}, ui.name(relation)), " ?");
    return ui.link(page.href("ask", { subject, relation }), text);
  });
  return ui.empty("What would you like to know?", "Start typing a name, or try one of these.", links);
}

async function labelled(page, question, signal) {
  const ends = ["subject", "object"].filter((slot) => slot in question);
  const labels = await Promise.all(ends.map((slot) => labelOf(page, question[slot], signal)));
  return { ...question, ...Object.fromEntries(ends.map((slot, at) => [`${slot}_label`, labels[at]])) };
}

async function check(page, fact, signal) {
  const reply = await one(`${page.path}/check`, { facts: [fact] }, signal);
  const heading = statement(page, await labelled(page, fact, signal));
  if (reply.holds === null)
    return answers(page, heading, reply, ui.hint("Neither the stored facts nor a model can say."));
  const label = reply.known ? (reply.holds ? "True" : "False") : reply.holds ? "Probably true" : "Probably false";
  const { subject, relation, object } = fact;
  const query = { subject, relation, candidates: [object] };
  const [ranked] = reply.known ? [] : (await one(`${page.path}/query`, { queries: [query] }, signal)).answers;
  const verdict = candidate(page, {
    fact,
    label,
    probability: reply.probability,
    state: stateOf(reply),
    isVerdict: true,
  });
  return answers(
    page,
    heading,
    reply,
    candidates("Verdict", verdict),
    ranked && twoFigures(ranked.probability, reply.probability),
  );
}

export async function render(page) {
  const nextSignal = latestOnly(page.signal);
  const boxes = Object.keys(SLOTS).map((slot) => nameBox(page, slot, { value: page.params[slot], placeholder: "?" }));
  const hide = ui.checkbox("Hide stored answers", { checked: page.params.known === "exclude", onchange: () => ask() });
  const results = h("div", { class: "stack" });

  async function rank(question, known, limit, signal) {
    const reply = await one(`${page.path}/query`, { queries: [{ ...question, known, limit }] }, signal);
    const slot = Object.keys(SLOTS).find((part) => !(part in question));
    const items = reply.answers.map(({ name: answer, label, probability, known: stored }) =>
      candidate(page, {
        fact: { ...question, [slot]: answer },
        label:
          slot === "relation"
            ? h("a", { class: "entity", href: page.href("facts", { relation: answer }) }, ui.name(answer))
            : entityLink(page, answer, label),
        probability,
        state: stored ? "true" : "absent",
      }),
    );
    const more = showMore(items.length, limit, results, (longer) =>
      attempt(results, () => show(question, known, longer, true)),
    );
    announce(count(items.length, "answer"));
    const list = items.length ? candidates("Answers", items) : ui.hint("No answers.");
    return answers(page, statement(page, await labelled(page, question, signal)), reply, list, more);
  }

  async function show(question, known, limit, replace) {
    const signal = nextSignal();
    page.remember({ ...question, known, limit: limit === FIRST_ANSWERS ? null : limit }, replace);
    results.ariaBusy = "true";
    const asked =
      Object.keys(question).length === 2 ? rank(question, known, limit, signal) : check(page, question, signal);
    fill(results, await asked.finally(() => signal.aborted || (results.ariaBusy = null)));
  }

  const ask = (limit = FIRST_ANSWERS, replace = false) =>
    withNames(boxes, results, (corrected) => {
      const given = boxes.filter((box) => box.value !== "").map((box) => [box.holds, box.value]);
      if (given.length < 2) return fill(results, ui.notice("warn", "Fill in at least two of the three boxes."));
      return show(Object.fromEntries(given), hide.control.checked ? "exclude" : undefined, limit, replace || corrected);
    });

  const fields = boxes.map((box) => ui.field(SLOTS[box.holds], box));
  const form = questionForm(ask, h("div", { class: "question" }, fields, submitButton("Ask")), hide);
  if (boxes.some((box) => box.value)) await ask(limitIn(page.params), true);
  else fill(results, await examples(page));
  return [form, results];
}
