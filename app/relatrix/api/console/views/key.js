import { get, savedKey, saveKey } from "../api.js";
import { fill, h } from "../dom.js";
import { action, card, field, hint, notice, row } from "../parts/blocks.js";

export const title = "API key";
export const lead = "A service with keys answers only those who hold one.";

/** `done` runs once the service accepts the key. `refusal` is the problem that led here, if one did. */
export function render(done, refusal) {
  const outlet = h("div", { class: "outlet" }, refusal && savedKey() !== "" && notice("bad", refusal.message));
  const printable = { pattern: "\\s*[ -~]+\\s*", title: "A key holds only ASCII letters, digits and signs." };
  const input = h("input", { type: "password", autocomplete: "off", required: true, ...printable });

  async function use() {
    const before = savedKey();
    saveKey(input.value.trim());
    try {
      await get("graphs", { limit: 1 });
    } catch (error) {
      saveKey(before);
      return fill(outlet, notice("bad", error.message));
    }
    done();
  }

  function forget() {
    saveKey("");
    done();
  }

  const buttons = row(
    action("Use this key", outlet, use, { type: "submit", class: "primary" }),
    savedKey() !== "" && action("Forget the saved key", outlet, forget),
  );
  const form = h(
    "form",
    { class: "stack" },
    field("Key", input, "Kept in this browser tab until you close it."),
    buttons,
  );
  return card(null, form, outlet, hint("An operator makes keys with ", h("code", {}, "relatrix keys create"), "."));
}
