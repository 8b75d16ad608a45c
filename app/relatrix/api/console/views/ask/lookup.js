// Which stored entity a row is, if any.

import { all, latestOnly, one, post } from "../../api.js";
import { announce, fill, h } from "../../dom.js";
import { count, percent } from "../../format.js";
import * as ui from "../../parts/blocks.js";
import { candidates } from "../../parts/candidate.js";
import { attempt, warnings } from "../../parts/feedback.js";
import { entityLink } from "../../parts/names.js";
import { fieldsCompared } from "../duplicates/comparison.js";
import { questionForm, submitButton } from "./shared.js";

export const name = "Look up a row";
export const lead = "Type what you know of something, to find which stored entity it is. Nothing is stored.";

const FIELDS_SHOWN = 7; // the rest are folded away
const FIELD = "has."; // before an attribute's name in the address

function answer(page, found, at) {
  const line = h(
    "div",
    { class: "line plain" },
    h("span", { class: "what" }, entityLink(page, found.name, found.label)),
    ui.probabilityBar(found.probability),
  );
  const fields = fieldsCompared(["Yours", "Stored"], found.evidence);
  return h(
    "li",
    {},
    line,
    h("details", { class: "explanation", open: at === 0 }, h("summary", {}, "Field by field"), fields),
  );
}

export async function render(page) {
  const [nextSignal, results] = [latestOnly(page.signal), h("div", { class: "stack" })];
  const types = (await all(`${page.path}/types`, page.signal)).map((type) => type.name);
  const type = types.find((known) => known === page.params.type) ?? types[0];
  const { columns } = await post(`${page.path}/table`, { type, limit: 1 }, page.signal);
  const label = ui.textBox({ value: page.params.label });
  const boxes = new Map(
    columns.map((column) => [column.name, ui.textBox({ value: page.params[FIELD + column.name] })]),
  );

  async function lookUp(replace) {
    const given = [...boxes].map(([attribute, box]) => [attribute, box.value.trim()]).filter(([, text]) => text);
    const row = { label: label.value.trim() || null, attributes: Object.fromEntries(given) };
    if (!row.label && !given.length) return fill(results, ui.notice("warn", "Fill in at least one box."));
    const fields = Object.fromEntries(given.map(([attribute, text]) => [FIELD + attribute, text]));
    page.remember({ mode: "lookup", type, label: row.label, ...fields }, replace);
    const reply = await one(`${page.path}/lookup`, { rows: [row], type }, nextSignal());
    const isNone = reply.answers.every(({ probability }) => probability < reply.none_probability);
    const none = ui.note(`${percent(reply.none_probability)} likely to be none of the stored ones`);
    const list =
      reply.answers.length > 0 &&
      candidates(
        "Answers",
        reply.answers.map((found, at) => answer(page, found, at)),
      );
    announce(count(reply.answers.length, "answer"));
    fill(results, warnings(reply.warnings), ui.panel(isNone ? "Probably not stored" : "Probably stored", none, list));
  }

  const onchange = ({ target }) => page.go({ mode: "lookup", type: target.value });
  const among =
    types.length > 1 &&
    ui.field(
      "Among",
      ui.select(
        types.map((known) => [known, known]),
        type,
        { onchange },
      ),
    );
  const fields = [...boxes].map(([attribute, box]) => ui.field(ui.name(attribute.replace(`${type}.`, "")), box));
  const folded = fields.splice(FIELDS_SHOWN);
  const ask = (replace = false) => attempt(results, () => lookUp(replace));
  const form = questionForm(
    ask,
    h("div", { class: "fields" }, among, ui.field("Name or label", label), fields),
    folded.length > 0 &&
      h("details", {}, h("summary", {}, count(folded.length, "more field")), h("div", { class: "fields" }, folded)),
    ui.row(submitButton("Look up")),
  );
  if ([label, ...boxes.values()].some((box) => box.value)) await ask(true);
  return [form, results];
}
