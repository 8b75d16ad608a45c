// Doing something for the user, and saying how it went.

import { fill, h, newId } from "../dom.js";
import { tell } from "../page.js";
import { said } from "../wording.js";
import { button, link, notice, row } from "./blocks.js";

const FADE_MS = 6000;

export const outlet = () => h("div", { class: "outlet" });

export const warnings = (notices) => notices.map((warning) => notice("warn", said(warning)));

export function problem(error, ...actions) {
  const needsKey = error.status === 401 || error.status === 403;
  return notice("bad", said(error), needsKey && link("#/key", "Enter a key"), actions);
}

/** A message that outlasts the view, until it is dismissed or its link is followed. `fade()` ends it soon. */
export function toast(tone, text, ...actions) {
  const dismiss = button("×", () => element.remove(), { class: "dismiss", "aria-label": "Dismiss" });
  const element = notice(tone, text, actions, dismiss);
  element.addEventListener("click", ({ target }) => target.closest("a") && element.remove());
  document.getElementById("toasts").append(element);
  return Object.assign(element, { fade: () => setTimeout(() => element.remove(), FADE_MS) });
}

/** Runs `work`, and shows what went wrong: in `box`, or in a toast if that has left the screen meanwhile. */
export async function attempt(box, work) {
  const wasShown = box.isConnected;
  try {
    await work();
  } catch (error) {
    if (error.name === "AbortError") return;
    if (error.code === "unknown_graph") tell("reload");
    if (error.code === "unknown_graph" || (wasShown && !box.isConnected)) toast("bad", said(error));
    else fill(box, problem(error)).scrollIntoView({ block: "nearest" });
  }
}

const working = new WeakSet();

/**
 * A button that does `work`. Until that ends, every button with the same `box` for its errors ignores presses, so two
 * writes to one thing cannot cross. None is `disabled`, which would drop the focus.
 */
export function action(text, box, work, attributes = {}) {
  async function press(event) {
    event.preventDefault();
    if (working.has(box) || (element.type === "submit" && !element.form.reportValidity())) return;
    working.add(box);
    element.ariaDisabled = "true";
    fill(box);
    await attempt(box, work);
    working.delete(box);
    element.ariaDisabled = null;
  }
  const element = button(text, press, attributes);
  return element;
}

/** Opens and gives a dialog, which closes with the view. `draw(close)` gives its content. */
export function modal(page, title, draw) {
  const heading = h("h2", { id: newId() }, title);
  const dialog = h("dialog", { "aria-labelledby": heading.id, onclose: () => dialog.remove() });
  const close = () => dialog.close();
  const dismiss = button("×", close, { class: "dismiss", "aria-label": "Close" });
  document.body.append(fill(dialog, h("div", { class: "stack" }, heading, draw(close)), dismiss));
  page.signal.addEventListener("abort", close);
  dialog.showModal();
  return dialog;
}

/** A button for what cannot be undone. It asks first, with the focus on the way out. */
export function dangerous(page, text, { question, consequence, work }, attributes = {}) {
  const ask = (close) => {
    const box = outlet();
    const confirm = action(text, box, () => work().then(close), { class: "danger" });
    return [h("p", {}, consequence), box, row(confirm, button("Cancel", close, { autofocus: true }))];
  };
  return button(text, () => modal(page, question, ask), attributes);
}
