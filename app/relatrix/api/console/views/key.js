import { get, savedKey, saveKey } from "../api.js";
import { fill, h } from "../dom.js";
import { tell } from "../page.js";
import * as ui from "../parts/blocks.js";
import { action, outlet } from "../parts/feedback.js";
import { keyList, SCOPES } from "../parts/key-list.js";
import { said } from "../wording.js";

export const title = "Keys";
export const lead = "A service with keys answers only those who hold one.";

/** Nothing that the last key could see may stay on the screen. */
function switchKey(key, address) {
  saveKey(key);
  fill(document.getElementById("toasts"));
  history.replaceState(null, "", address);
  tell("reload");
}

/** `refusal` is the problem that led here, if one did. */
export function signIn(page, refusal) {
  const box = fill(outlet(), refusal && savedKey() !== "" && ui.notice("bad", said(refusal)));
  const printable = { pattern: "\\s*[ -~]+\\s*", title: "A key holds only ASCII letters, digits and signs." };
  const input = h("input", { type: "password", autocomplete: "off", required: true, ...printable });

  async function use() {
    const before = savedKey();
    saveKey(input.value.trim());
    try {
      await get("keys/current");
    } catch (error) {
      saveKey(before);
      return fill(box, ui.notice("bad", said(error)));
    }
    switchKey(savedKey(), page.view === "key" ? page.href("") : location.hash);
  }

  const buttons = [
    action("Use this key", box, use, { type: "submit", class: "primary" }),
    savedKey() !== "" && ui.button("Forget the saved key", () => switchKey("", "#/")),
  ];
  const { scope, graphs } = page.caller ?? {};
  const standing =
    scope && !refusal && `Your key: ${SCOPES[scope].toLowerCase()}, in ${graphs?.join(", ") ?? "every graph"}. `;
  const form = h("form", { class: "question" }, ui.field("Key", input), buttons);
  return ui.card(
    null,
    form,
    box,
    ui.hint(
      standing,
      "A key is kept in this browser tab until you close it. Whoever runs the service can give you one.",
    ),
  );
}

export async function render(page) {
  const { keys_required: locked, graphs } = page.caller;
  return [locked && signIn(page), page.can("admin") && !graphs && (await keyList(page))];
}
