import { get, graphPath, latestOnly, one } from "../api.js";
import { announce, fill, h } from "../dom.js";
import { count } from "../format.js";
import * as ui from "../parts/blocks.js";
import { candidate } from "../parts/candidate.js";
import { nameBox } from "../parts/combobox.js";

export const title = "Ask";
export const lead = "Fill in two parts of a fact to rank the third, or all three to check it.";
export const needsGraph = true;

const SLOTS = { subject: "Subject", relation: "Relation", object: "Object" };
const FIRST_ANSWERS = 10;
const MOST_ANSWERS = 1000;
const EXAMPLES = 4;

const blank = (question) => ui.statement({ subject: "?", relation: "?", object: "?", ...question });

/** The share of letter pairs that two names have in common. */
function likeness(...names) {
  const pairs = (text) => new Set([...text].map((_, at) => text.slice(at, at + 2)));
  const [first, second] = names.map((name) => pairs(` ${name.toLowerCase()}`));
  return [...first].filter((pair) => second.has(pair)).length / (first.size + second.size);
}

async function examples(page) {
  const { items } = await get(`${graphPath(page.graph.name)}/facts`, { holds: true, limit: 200 }, page.signal);
  const varied = [];
  for (const fact of items) {
    const isNew = varied.every(({ subject, relation }) => subject !== fact.subject && relation !== fact.relation);
    if (isNew && varied.length < EXAMPLES) varied.push(fact);
  }
  const links = varied.map(({ subject, relation }) =>
    ui.link(page.href("ask", { subject, relation }), blank({ subject, relation })),
  );
  return ui.empty(
    "What would you like to know?",
    links.length ? "Start typing a name, or try one of these." : "This graph has no facts yet.",
    ...links,
  );
}

function remarks(page, reply) {
  const mend = () => ui.link(page.href("train"), reply.model_version ? "Update the model" : "Train a model");
  return reply.warnings.map(({ code, detail }) => ui.notice("warn", detail, code === "not_in_model" && mend()));
}

function source({ model_version: version, stale }) {
  if (!version) return "Stored facts only";
  return `Model ${version}${stale ? ", which has not read the latest facts" : ""}`;
}

const answersCard = (question, reply, ...children) =>
  ui.card(null, h("header", {}, h("h2", {}, blank(question)), h("small", {}, source(reply))), children);

export async function render(page) {
  const path = graphPath(page.graph.name);
  const nextSignal = latestOnly(page.signal);
  const boxes = Object.fromEntries(Object.keys(SLOTS).map((slot) => [slot, nameBox(page, slot, { placeholder: "?" })]));
  const hide = ui.checkbox("Hide stored answers", { checked: page.params.known === "exclude", onchange: () => ask() });
  const results = h("div", { class: "stack" });

  async function rank(question, known, limit, signal) {
    const reply = await one(`${path}/query`, { queries: [{ ...question, known, limit }] }, signal);
    const slot = Object.keys(SLOTS).find((name) => !(name in question));
    const items = reply.answers.map(({ name, label, probability, known: stored }) =>
      candidate(page, { fact: { ...question, [slot]: name }, label: ui.labelled(name, label), probability, stored }),
    );
    const showMore = async () => {
      await ask(Math.min(MOST_ANSWERS, limit * 5));
      results.querySelectorAll(".candidates > li")[limit]?.querySelector("button").focus();
    };
    const more =
      items.length === limit &&
      limit < MOST_ANSWERS &&
      ui.row(h("button", { type: "button", class: "small", onclick: showMore }, "Show more"));
    announce(count(items.length, "answer"));
    const list = items.length
      ? h("ol", { class: "candidates", "aria-label": "Answers" }, items)
      : ui.hint("No answers.");
    return [remarks(page, reply), answersCard(question, reply, list, more)];
  }

  async function check(fact, signal) {
    const reply = await one(`${path}/check`, { facts: [fact] }, signal);
    let verdict = ui.hint("Neither the stored facts nor a model can say.");
    if (reply.known && !reply.holds) verdict = ui.hint("This statement is stored as false.");
    else if (reply.holds !== null) {
      const label = reply.known ? "True" : reply.holds ? "Probably true" : "Probably false";
      verdict = h(
        "ul",
        { class: "candidates" },
        candidate(page, { fact, label, probability: reply.probability, stored: reply.known }),
      );
    }
    return [remarks(page, reply), answersCard(fact, reply, verdict)];
  }

  /** Buttons that put a near name in place of the given name that it resembles most. */
  function corrections(error, question) {
    return (error.suggestions ?? []).map((name) => {
      const label = error.labels.get(name);
      const fit = (slot) => Math.max(likeness(name, question[slot]), likeness(label ?? name, question[slot]));
      const [slot] = Object.keys(question).sort((a, b) => fit(b) - fit(a));
      const onclick = () => {
        boxes[slot].value = name;
        submit.focus();
        ask();
      };
      return h("button", { type: "button", class: "small", onclick }, ui.labelled(name, label));
    });
  }

  async function ask(limit = FIRST_ANSWERS) {
    const signal = nextSignal();
    const given = Object.entries(boxes).filter(([, box]) => box.value !== "");
    if (given.length < 2) return fill(results, ui.notice("bad", "Fill in at least two of the three boxes."));
    const question = Object.fromEntries(given.map(([slot, box]) => [slot, box.value]));
    const known = hide.control.checked ? "exclude" : undefined;
    page.remember({ ...question, known });
    results.ariaBusy = "true";
    try {
      fill(results, await (given.length === 2 ? rank(question, known, limit, signal) : check(question, signal)));
    } catch (error) {
      if (signal.aborted) return;
      fill(results, ui.problem(error, corrections(error, question)));
    }
    results.ariaBusy = null;
  }

  const onsubmit = (event) => {
    event.preventDefault();
    ask();
  };
  const submit = h("button", { class: "primary" }, "Ask");
  const fields = Object.entries(SLOTS).map(([slot, label]) => ui.field(label, boxes[slot]));
  const form = h("form", { class: "card", onsubmit }, h("div", { class: "question" }, fields, submit), hide);
  if (Object.keys(SLOTS).some((slot) => page.params[slot])) await ask();
  else fill(results, await examples(page));
  return [form, results];
}
