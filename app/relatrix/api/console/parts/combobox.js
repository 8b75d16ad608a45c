// A text box that completes names, after the WAI-ARIA combobox pattern.

import { get, graphPath, latestOnly } from "../api.js";
import { fill, h, newId } from "../dom.js";
import { count } from "../format.js";
import { labelled } from "./blocks.js";

const SUGGESTIONS = 8;
const SEARCHED = 200;
const TYPING_MS = 120;

/** `search(text, signal)` gives [{ name, label, facts }]. The element has a `value`, as an input has. */
export function combobox(search, viewSignal, attributes = {}) {
  const list = h("ul", { id: newId(), role: "listbox", "aria-label": "Suggestions", tabindex: -1, hidden: true });
  const roles = { role: "combobox", "aria-autocomplete": "list", "aria-expanded": "false", "aria-controls": list.id };
  const input = h("input", {
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    ...roles,
    ...attributes,
  });
  const nextSignal = latestOnly(viewSignal);
  let found = [];
  let active = -1;
  let timer;
  let exact = null; // an input drops line breaks, which a name may hold

  function show(items) {
    found = items;
    const option = (item) =>
      h(
        "li",
        { id: newId(), role: "option", onclick: () => choose(item) },
        labelled(item.name, item.label),
        h("small", {}, count(item.facts, "fact")),
      );
    fill(list, items.map(option));
    list.hidden = !items.length;
    input.ariaExpanded = String(!list.hidden);
    highlight(-1);
  }

  function highlight(position) {
    active = position;
    [...list.children].forEach((option, at) => (option.ariaSelected = String(at === active)));
    input.setAttribute("aria-activedescendant", list.children[active]?.id ?? "");
    list.children[active]?.scrollIntoView({ block: "nearest" });
  }

  function close() {
    clearTimeout(timer);
    nextSignal();
    show([]);
  }

  function choose(item) {
    box.value = item.name;
    close();
    input.dispatchEvent(new Event("change", { bubbles: true }));
  }

  // Suggestions are a convenience. Where they fail, the request that follows says why.
  const suggest = () => search(input.value.trim(), nextSignal()).then(show, () => {});

  input.addEventListener("input", () => {
    exact = null;
    highlight(-1);
    clearTimeout(timer);
    timer = setTimeout(suggest, TYPING_MS);
  });
  input.addEventListener("click", suggest);
  input.addEventListener("blur", close);
  input.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      event.preventDefault();
      if (list.hidden) suggest();
      else
        highlight(event.key === "ArrowDown" ? (active + 1) % found.length : (active < 1 ? found.length : active) - 1);
    } else if ((event.key === "Enter" || event.key === "Tab") && active >= 0) {
      if (event.key === "Enter") event.preventDefault();
      choose(found[active]);
    } else if (event.key === "Enter" || event.key === "Escape") {
      close();
    }
  });
  list.addEventListener("mousedown", (event) => event.preventDefault()); // keeps the focus in the input

  const box = h("div", { class: "combobox" }, input, list);
  return Object.defineProperty(box, "value", {
    get: () => exact ?? input.value.trim(),
    set: (text) => (input.value = exact = text),
  });
}

/** Completes a slot of a fact. A subject or object may be a relation too, in a higher-order fact. */
export function nameBox(page, slot, attributes = {}) {
  const names = async (list, search, signal) =>
    (await get(`${graphPath(page.graph.name)}/${list}`, { search, limit: SEARCHED }, signal)).items;
  async function search(text, signal) {
    const entities = slot === "relation" ? [] : await names("entities", text, signal);
    const found = entities.length ? entities : await names("relations", text, signal);
    const starts = ({ name, label }) => [name, label ?? name].some((one) => one.toLowerCase().startsWith(text.toLowerCase()));
    return found.sort((a, b) => starts(b) - starts(a)).slice(0, SUGGESTIONS);
  }
  const box = combobox(search, page.signal, attributes);
  box.value = page.params[slot] ?? "";
  return box;
}
