// What every kind of question is made of.

import { h } from "../../dom.js";
import * as ui from "../../parts/blocks.js";
import { nameBox } from "../../parts/combobox.js";
import { said } from "../../wording.js";

export const FIRST_ANSWERS = 10;
const MOST_ANSWERS = 1000;
const MOST_STEPS = 4;

export const limitIn = ({ limit }) => Math.min(MOST_ANSWERS, Math.max(1, parseInt(limit) || FIRST_ANSWERS));

function source({ model_version: version, stale }) {
  if (!version) return "Stored facts only";
  return `Model ${version}${stale ? ", which has not read the latest facts" : ""}`;
}

export function answers(page, heading, reply, ...children) {
  const mend = () => ui.link(page.href("train"), reply.model_version ? "Update the model" : "Train a model");
  const remark = (warning) =>
    ui.notice("warn", said(warning), warning.code === "not_in_model" && page.can("write") && mend());
  return [reply.warnings.map(remark), ui.panel(heading, ui.note(source(reply)), children)];
}

/** `show(limit)` draws more answers to the question that was asked, whatever the boxes hold now. */
export function showMore(shown, limit, results, show) {
  async function more() {
    await show(Math.min(MOST_ANSWERS, limit * 5));
    results.querySelectorAll(".candidates > li")[limit]?.querySelector("a").focus();
  }
  return shown === limit && limit < MOST_ANSWERS && ui.row(ui.button("Show more", more, { class: "small" }));
}

export function questionForm(ask, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    ask();
  };
  return h("form", { class: "card", onsubmit }, children);
}

export const submitButton = (text) => h("button", { type: "submit", class: "primary" }, text);

/** The steps that an address holds, as JSON. */
export function pathIn(text) {
  try {
    return JSON.parse(text).slice(0, MOST_STEPS).map(String);
  } catch {
    return [];
  }
}

export const pathText = (path) => (path.length ? JSON.stringify(path) : null);

export const spoken = (path) =>
  path.map((step) => [" ", h("i", {}, step.startsWith("^") ? ["← ", ui.name(step.slice(1))] : ["→ ", ui.name(step)])]);

/** Boxes for up to four relations in a row. It has their `path`, and its name `boxes`. */
export function stepsEditor(page, path, fewest, prefix = "Step") {
  const [list, steps] = [h("div", { class: "steps" }), []];
  const adder = ui.button("Add a step", () => add("").querySelector("input").focus(), { class: "small" });
  function add(step) {
    const backwards = ui.checkbox("backwards", { checked: step.startsWith("^") });
    const box = nameBox(page, "relation", { value: step.replace(/^\^/, ""), placeholder: "Relation" });
    steps.push({ box, backwards });
    list.append(h("div", { class: "step" }, ui.field(`${prefix} ${steps.length}`, box), backwards));
    adder.hidden = steps.length === MOST_STEPS;
    return box;
  }
  for (let at = 0; at < Math.max(fewest, path.length); at++) add(path[at] ?? "");
  const filled = () => steps.filter(({ box }) => box.value);
  return {
    list,
    adder,
    boxes: () => filled().map(({ box }) => box),
    path: () => filled().map(({ box, backwards }) => (backwards.control.checked ? "^" : "") + box.value),
  };
}
