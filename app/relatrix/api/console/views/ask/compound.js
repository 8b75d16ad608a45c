// Questions that combine facts and conditions with "and", "or" and "not".

import { all, latestOnly } from "../../api.js";
import { fill, h } from "../../dom.js";
import * as ui from "../../parts/blocks.js";
import { attempt } from "../../parts/feedback.js";
import { withNames } from "../../parts/names.js";
import { groupEditor } from "./editors.js";
import { routedAnswers } from "./routed.js";
import { FIRST_ANSWERS, limitIn, questionForm, showMore, submitButton } from "./shared.js";

export const name = "Combined";
export const lead = "Combine facts and conditions, as in “who bought A or B, but not C, and is over 40”.";

/** The editor of the question that the address holds as JSON, or null if it holds none that fits the fields. */
function editorIn({ question }, context) {
  try {
    return groupEditor(context, JSON.parse(question));
  } catch {
    return null;
  }
}

export async function render(page) {
  const [nextSignal, results] = [latestOnly(page.signal), h("div", { class: "stack" })];
  const attributes = await all(`${page.path}/attributes`, page.signal);
  const context = { page, kinds: new Map(attributes.map(({ name, kind }) => [name, kind])) };
  const remembered = editorIn(page.params, context);
  const editor = remembered ?? groupEditor(context, { all_of: [{}, {}] });

  async function show(question, limit, replace) {
    const address = { question: JSON.stringify(question), limit: limit === FIRST_ANSWERS ? null : limit };
    page.remember({ mode: "compound", ...address }, replace);
    const more = (shown) =>
      showMore(shown, limit, results, (longer) => attempt(results, () => show(question, longer, true)));
    fill(results, await routedAnswers(page, "Answers", { ...question, limit }, more, nextSignal()));
  }

  const ask = (limit = FIRST_ANSWERS, replace = false) =>
    withNames(editor.boxes(), results, (corrected) => show(editor.part(), limit, replace || corrected));
  if (remembered) await ask(limitIn(page.params), true);
  return [questionForm(ask, editor.element, ui.row(submitButton("Ask"))), results];
}
