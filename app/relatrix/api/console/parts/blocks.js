// Small pieces that every view is made of.

import { fill, h, newId } from "../dom.js";
import { decimal, percent } from "../format.js";

export const card = (title, ...children) => h("section", { class: "card" }, title && h("h2", {}, title), children);

export const row = (...children) => h("div", { class: "row" }, children);

export const link = (href, text, kind = "") => h("a", { class: `button ${kind}`, href }, text);

export const badge = (text, tone = "") => h("span", { class: `badge ${tone}` }, text);

export const hint = (...children) => h("p", { class: "hint" }, children);

export const busy = (text) => h("p", { class: "busy", role: "status" }, text);

/** A user's name for something. <bdi> keeps right-to-left text from reordering its neighbours. */
export const name = (text) => h("bdi", { class: "name" }, text);

/** An entity's label with its name beside it, or its name alone. */
export const labelled = (text, label) =>
  label && label !== text ? h("span", { class: "labelled" }, name(label), " ", h("small", {}, name(text))) : name(text);

export function statement(fact) {
  const [subject, object] = ["subject", "object"].map((slot) => labelled(fact[slot], fact[`${slot}_label`]));
  return h("span", { class: "statement" }, subject, " ", h("i", {}, name(fact.relation)), " ", object);
}

export const empty = (title, text, ...actions) =>
  h("section", { class: "empty" }, h("h2", {}, title), h("p", {}, text), actions.length > 0 && row(actions));

export const notice = (tone, text, ...actions) =>
  h("div", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : null }, h("p", {}, text), actions);

export function problem(error, ...actions) {
  const needsKey = error.status === 401 || error.status === 403;
  return notice("bad", error.message, needsKey && link("#/key", "Enter a key"), actions);
}

/** Runs `work`, and shows in `outlet` what went wrong, if anything did. */
export async function attempt(outlet, work) {
  try {
    await work();
  } catch (error) {
    if (error.name !== "AbortError") fill(outlet, problem(error)).scrollIntoView({ block: "nearest" });
  }
}

/** A button that ignores presses while its work runs. It is not `disabled`, which would drop the focus. */
export function action(text, outlet, work, attributes = {}) {
  const onclick = async (event) => {
    event.preventDefault();
    if (button.ariaDisabled || (button.type === "submit" && !button.form.reportValidity())) return;
    button.ariaDisabled = "true";
    fill(outlet);
    await attempt(outlet, work);
    button.ariaDisabled = null;
  };
  const button = h("button", { type: "button", ...attributes, onclick }, text);
  return button;
}

export function field(label, control, help) {
  const input = control.querySelector("input") ?? control;
  input.id = newId();
  const note = help && h("small", { id: newId() }, help);
  if (note) input.setAttribute("aria-describedby", note.id);
  return h("div", { class: "field" }, h("label", { for: input.id }, label), control, note);
}

/** `choices` maps each value to its label. */
export const select = (fieldName, choices) =>
  h(
    "select",
    { name: fieldName },
    Object.entries(choices).map(([value, label]) => h("option", { value }, label)),
  );

export const checkbox = (label, attributes) =>
  h("label", { class: "check" }, h("input", { type: "checkbox", ...attributes }), label);

/** Each cell carries its heading, which a narrow screen shows beside it. */
export function table(headings, rows, kind = "") {
  const line = (cells) =>
    h(
      "tr",
      {},
      cells.map((cell, at) => h("td", { "data-label": headings[at] }, h("div", {}, cell))),
    );
  const head = h(
    "tr",
    {},
    headings.map((text) => (text ? h("th", { scope: "col" }, text) : h("td"))),
  );
  return h("table", { class: kind }, h("thead", {}, head), h("tbody", {}, rows.map(line)));
}

/** Labelled values: [label, value, help]. */
export const figures = (items, kind = "") =>
  h(
    "dl",
    { class: `figures ${kind}` },
    items.map(([label, value, help]) =>
      h("div", {}, h("dt", {}, label), h("dd", {}, value, help && h("small", {}, help))),
    ),
  );

export function quality(metrics) {
  if (typeof metrics?.mrr !== "number")
    return hint("No facts were held out, so this model's ranking was not measured.");
  return figures([
    ["MRR", decimal(metrics.mrr), metrics.estimated ? "estimated from its parent" : "on held-out facts; 1 is best"],
    ["Hits at 1", percent(metrics.hits_at_1), "right answer first"],
    ["Hits at 10", percent(metrics.hits_at_10), "right answer in the top ten"],
  ]);
}

export function probabilityBar(probability) {
  const bar = h("span");
  bar.style.width = `${probability * 100}%`;
  const range = { "aria-valuemin": 0, "aria-valuemax": 1, "aria-valuenow": probability };
  return h(
    "span",
    {
      class: "probability",
      role: "meter",
      "aria-label": "Probability",
      "aria-valuetext": percent(probability),
      ...range,
    },
    h("span", { class: "track" }, bar),
    h("span", { class: "number" }, percent(probability)),
  );
}
