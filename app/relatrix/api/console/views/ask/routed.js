// The answers to a question of several parts, each with the facts and cells that it rests on.

import { one } from "../../api.js";
import { announce, h } from "../../dom.js";
import { count, percent, valueText } from "../../format.js";
import * as ui from "../../parts/blocks.js";
import { candidates } from "../../parts/candidate.js";
import { entityLink, statement } from "../../parts/names.js";
import { answers } from "./shared.js";

function answer(page, { name, label, probability, known, via, conditions }) {
  const doubt = (step) => !step.known && [" ", ui.badge(`predicted, ${percent(step.probability)}`, "guess")];
  const fact = (step) => h("li", {}, statement(page, step), doubt(step));
  const cell = (met) => h("li", {}, ui.name(met.attribute), " ", ui.name(valueText(met.value)), doubt(met));
  const what = h("span", { class: "what" }, entityLink(page, name, label), " ", known && ui.badge("stored"));
  const route = h("ol", { class: "route", "aria-label": "Route" }, via?.map(fact), conditions?.map(cell));
  return h("li", {}, h("div", { class: "line plain" }, what, ui.probabilityBar(probability)), route);
}

/** Asks `query`, and gives its answers under `heading`. `more(shown)` is the way to further ones. */
export async function routedAnswers(page, heading, query, more, signal) {
  const reply = await one(`${page.path}/query`, { queries: [query] }, signal);
  const items = reply.answers.map((found) => answer(page, found));
  announce(count(items.length, "answer"));
  const list = items.length ? candidates("Answers", items) : ui.hint("No answers.");
  return answers(page, heading, reply, list, more(items.length));
}
