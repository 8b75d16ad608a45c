// Following several relations in a row.

import { latestOnly } from "../../api.js";
import { fill, h } from "../../dom.js";
import * as ui from "../../parts/blocks.js";
import { nameBox } from "../../parts/combobox.js";
import { attempt } from "../../parts/feedback.js";
import { entityLink, labelOf, withNames } from "../../parts/names.js";
import { routedAnswers } from "./routed.js";
import * as shared from "./shared.js";

export const name = "Several steps";
export const lead = "Start at an entity and follow up to four relations, as in “the sister of the father of Colin”.";

export async function render(page) {
  const [nextSignal, results] = [latestOnly(page.signal), h("div", { class: "stack" })];
  const start = nameBox(page, "subject", { value: page.params.subject, required: true });
  const steps = shared.stepsEditor(page, shared.pathIn(page.params.path), 2);

  async function show(subject, path, limit, replace) {
    page.remember(
      { mode: "steps", subject, path: shared.pathText(path), limit: limit === shared.FIRST_ANSWERS ? null : limit },
      replace,
    );
    const more = (shown) =>
      shared.showMore(shown, limit, results, (longer) => attempt(results, () => show(subject, path, longer, true)));
    const signal = nextSignal();
    const first = entityLink(page, subject, await labelOf(page, subject, signal));
    const heading = h("span", { class: "statement" }, first, shared.spoken(path), " ?");
    fill(results, await routedAnswers(page, heading, { subject, path, limit }, more, signal));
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
