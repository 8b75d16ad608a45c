// Following several relations in a row.

import { latestOnly, one } from "../../api.js";
import { announce, fill, h } from "../../dom.js";
import { count, percent } from "../../format.js";
import * as ui from "../../parts/blocks.js";
import { candidates } from "../../parts/candidate.js";
import { nameBox } from "../../parts/combobox.js";
import { attempt } from "../../parts/feedback.js";
import { entityLink, statement, withNames } from "../../parts/names.js";
import * as shared from "./shared.js";

export const name = "Several steps";
export const lead = "Start at an entity and follow up to four relations, as in “the sister of the father of Colin”.";

function answer(page, { name: found, label, probability, known, via }) {
  const hop = (step) =>
    h(
      "li",
      {},
      statement(page, step),
      !step.known && [" ", ui.badge(`predicted, ${percent(step.probability)}`, "guess")],
    );
  const what = h("span", { class: "what" }, entityLink(page, found, label), " ", known && ui.badge("stored"));
  const route = h("ol", { class: "route", "aria-label": "Route" }, (via ?? []).map(hop));
  return h("li", {}, h("div", { class: "line plain" }, what, ui.probabilityBar(probability)), route);
}

export async function render(page) {
  const [nextSignal, results] = [latestOnly(page.signal), h("div", { class: "stack" })];
  const start = nameBox(page, "subject", { value: page.params.subject, required: true });
  const steps = shared.stepsEditor(page, shared.pathIn(page.params.path), 2);

  async function show(subject, path, limit, replace) {
    page.remember(
      { mode: "steps", subject, path: shared.pathText(path), limit: limit === shared.FIRST_ANSWERS ? null : limit },
      replace,
    );
    const reply = await one(`${page.path}/query`, { queries: [{ subject, path, limit }] }, nextSignal());
    const items = reply.answers.map((found) => answer(page, found));
    const more = shared.showMore(items.length, limit, results, (longer) =>
      attempt(results, () => show(subject, path, longer, true)),
    );
    const heading = h("span", { class: "statement" }, entityLink(page, subject), shared.spoken(path), " ?");
    announce(count(items.length, "answer"));
    fill(
      results,
      shared.answers(page, heading, reply, items.length ? candidates("Answers", items) : ui.hint("No answers."), more),
    );
  }

  const ask = (limit = shared.FIRST_ANSWERS, replace = false) =>
    withNames([start, ...steps.boxes()], results, (corrected) =>
      steps.path().length
        ? show(start.value, steps.path(), limit, replace || corrected)
        : fill(results, ui.notice("warn", "Name a relation for at least one step.")),
    );

  steps.list.prepend(ui.field("Start at", start));
  const form = shared.questionForm(
    ask,
    h("div", { class: "question top" }, steps.list, shared.submitButton("Ask")),
    ui.row(steps.adder),
  );
  if (start.value) await ask(shared.limitIn(page.params), true);
  return [form, results];
}
