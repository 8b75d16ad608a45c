// Whether two names, or what two routes lead to, are the same.

import { batch, latestOnly, one } from "../../api.js";
import { announce, fill, h } from "../../dom.js";
import { percent } from "../../format.js";
import * as ui from "../../parts/blocks.js";
import { nameBox } from "../../parts/combobox.js";
import { entityLink, labelOf, withNames } from "../../parts/names.js";
import * as shared from "./shared.js";

export const name = "The same?";
export const lead = "Are two names one thing? Add steps to compare where they lead, such as two people's fathers.";

const SIDES = { left: "First", right: "Second" };
const REACHED = 5;
const LEAST_REACHED = 0.05;

function side(page, key) {
  const start = nameBox(page, "subject", { value: page.params[key], required: true });
  const steps = shared.stepsEditor(page, shared.pathIn(page.params[`${key}_path`]), 0, `${SIDES[key]}: step`);
  const element = h("div", { class: "stack" }, ui.field(SIDES[key], start), steps.list, ui.row(steps.adder));
  return {
    element,
    boxes: () => [start, ...steps.boxes()],
    term: () => ({ subject: start.value, path: steps.path() }),
  };
}

async function reached(page, terms, signal) {
  const walks = terms.filter(({ path }) => path.length);
  const replies = await batch(
    `${page.path}/query`,
    "queries",
    walks.map((term) => ({ ...term, limit: REACHED })),
    signal,
  );
  const end = ({ name: found, label, probability, known }) =>
    h(
      "li",
      {},
      entityLink(page, found, label),
      " ",
      known ? ui.badge("stored") : ui.badge(percent(probability), "guess"),
    );
  const labels = await Promise.all(terms.map(({ subject }) => labelOf(page, subject, signal)));
  return terms.map((term, at) => {
    const ends = replies[walks.indexOf(term)]?.answers?.filter(({ probability }) => probability >= LEAST_REACHED);
    const title = h("p", { class: "statement" }, entityLink(page, term.subject, labels[at]), shared.spoken(term.path));
    return h(
      "div",
      { class: "evidence" },
      title,
      ends && (ends.length ? h("ol", { class: "route" }, ends.map(end)) : ui.hint("Leads nowhere likely.")),
    );
  });
}

export async function render(page) {
  const [nextSignal, results] = [latestOnly(page.signal), h("div", { class: "stack" })];
  const sides = Object.keys(SIDES).map((key) => side(page, key));

  async function compare(replace) {
    const [signal, [left, right]] = [nextSignal(), sides.map(({ term }) => term())];
    const names = { left: left.subject, right: right.subject };
    page.remember(
      { mode: "same", ...names, left_path: shared.pathText(left.path), right_path: shared.pathText(right.path) },
      replace,
    );
    const reply = await one(`${page.path}/equal`, { pairs: [{ left, right }] }, signal);
    const verdict =
      reply.equal === null ? "Nothing can say yet" : reply.equal ? "Probably the same" : "Probably different";
    const twoNames = !left.path.length && !right.path.length && left.subject !== right.subject;
    announce(verdict);
    const body = [
      reply.probability !== null &&
        h("div", { class: "line plain" }, "The chance that they are the same", ui.probabilityBar(reply.probability)),
      twoNames
        ? ui.row(ui.link(page.href("duplicates", names), "See them side by side"))
        : h("div", { class: "halves" }, await reached(page, [left, right], signal)),
    ];
    fill(results, shared.answers(page, verdict, reply, body));
  }

  const ask = (replace = false) =>
    withNames(
      sides.flatMap(({ boxes }) => boxes()),
      results,
      (corrected) => compare(replace || corrected),
    );
  const halves = h(
    "div",
    { class: "halves" },
    sides.map(({ element }) => element),
  );
  const form = shared.questionForm(ask, h("div", { class: "question top" }, halves, shared.submitButton("Compare")));
  if (page.params.left && page.params.right) await ask(true);
  return [form, results];
}
