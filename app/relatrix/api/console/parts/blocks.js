// Small pieces that every view is made of.

import { h, newId } from "../dom.js";
import { percent } from "../format.js";

export const card = (title, ...children) => h("section", { class: "card" }, title && h("h2", {}, title), children);

/** A card whose title has a note or some buttons beside it. */
export const panel = (title, aside, ...children) => card(null, h("header", {}, h("h2", {}, title), aside), children);

export const note = (...children) => h("small", {}, children);

export const button = (text, onclick, attributes = {}) => h("button", { type: "button", ...attributes, onclick }, text);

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

export const empty = (title, text, ...actions) =>
  h("section", { class: "empty" }, h("h2", {}, title), h("p", {}, text), row(actions));

export const notice = (tone, text, ...actions) =>
  h("div", { class: `notice ${tone}`, role: tone === "bad" ? "alert" : null }, h("p", {}, text), actions);

export function field(label, control, help) {
  const input = control.querySelector("input") ?? control;
  input.id = newId();
  const below = help && h("small", { id: newId() }, help);
  if (below) input.setAttribute("aria-describedby", below.id);
  return h("div", { class: "field" }, h("label", { for: input.id }, label), control, below);
}

/** `choices` are [value, label] pairs, or an object of them. */
export function select(choices, chosen, attributes = {}) {
  const option = ([value, label]) => h("option", { value, selected: value === chosen }, label);
  return h("select", attributes, (Array.isArray(choices) ? choices : Object.entries(choices)).map(option));
}

export const textBox = (attributes) => h("input", { autocomplete: "off", spellcheck: "false", ...attributes });

/** Links between the states of one view: [text, href, whether it is the present one]. */
export const tabs = (label, entries) =>
  h(
    "div",
    { class: "tabs", role: "group", "aria-label": label },
    entries.map(([text, href, current]) => h("a", { href, "aria-current": current && "true" }, text)),
  );

/** Where a list stands, with links to the pages beside this one, where there are any. */
export function pager(first, shown, total, previous, next) {
  const [from, to, all] = [first + 1, first + shown, total].map((number) => number.toLocaleString("en"));
  const turns = [previous && link(previous, "Previous", "small"), next && link(next, "Next", "small")];
  return h("div", { class: "row pager" }, note(shown ? `${from}–${to} of ${all}` : `None of ${all}`), turns);
}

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

export const needsModel = (page, text) =>
  empty("No model yet", text, page.can("write") && link(page.href("train"), "Train a model", "primary"));
