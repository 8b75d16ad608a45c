// A text box that completes names, after the WAI-ARIA combobox pattern.

import { get, latestOnly } from "../api.js";
import { fill, h, newId } from "../dom.js";
import { count } from "../format.js";
import { labelled } from "./blocks.js";

const SUGGESTIONS = 8;
const TYPING_MS = 120;

/** `search(text, signal)` gives [{ name, label, facts }]. The element has a `value`, as an input has. */
function combobox(search, viewSignal, attributes = {}) {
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
    box.dispatchEvent(new Event("choose"));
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

/**
 * Completes a slot of a fact. A subject or object may be a relation too, in a higher-order fact.
 * `onKnown` hears whether what has been typed is a name in the graph.
 */
export function nameBox(page, slot, { value, onKnown = () => {}, ...attributes } = {}) {
  const names = async (list, search, signal) =>
    (await get(`${page.path}/${list}`, { search, order: "best", limit: SUGGESTIONS }, signal)).items;
  async function search(text, signal) {
    const entities = slot === "relation" ? [] : await names("entities", text, signal);
    const found = entities.length ? entities : await names("relations", text, signal);
    onKnown(!text || found.some(({ name, label }) => name === text || label === text));
    return found.length === 1 && found[0].name === text ? [] : found; // or the list would only hide what is below it
  }
  const box = Object.assign(combobox(search, page.signal, attributes), { holds: slot, value: value ?? "" });
  box.addEventListener("choose", () => onKnown(true));
  return box;
}
