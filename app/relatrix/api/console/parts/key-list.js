// Making and revoking keys, for an admin.

import { all, post, savedKey, saveKey, send } from "../api.js";
import { fill, h } from "../dom.js";
import { moment } from "../format.js";
import { tell } from "../page.js";
import * as ui from "./blocks.js";
import { action, dangerous, outlet } from "./feedback.js";

export const SCOPES = { read: "Read and ask", write: "Also change and train", admin: "Everything" };

const isFullAdmin = (key) => key.scope === "admin" && !key.graphs && !key.revoked;

function revokeButton(page, key, keys, then) {
  const isLast = isFullAdmin(key) && keys.filter(isFullAdmin).length === 1;
  const lockout = isLast
    ? " It is the last issued key that can make others. Without it, a new one has to be made on the service's own machine."
    : "";
  const isOwn = savedKey().startsWith(`rx_${key.id}_`);
  const consequence = `${isOwn ? "This is the key that you are using. " : ""}Whoever holds it is locked out at once.${lockout} This cannot be undone.`;
  const work = () => send("DELETE", `keys/${key.id}`).then(isOwn ? () => tell("reload") : then);
  const about = { class: "small", "aria-label": `Revoke: ${key.name}` };
  return dangerous(page, "Revoke", { question: `Revoke “${key.name}”?`, consequence, work }, about);
}

export async function keyList(page) {
  const [list, box, secret] = [h("div", { class: "stack" }), outlet(), h("div", { class: "stack" })];
  const name = ui.textBox({ required: true, placeholder: "Who or what it is for" });
  const scope = ui.select(SCOPES, "read");
  const graph = ui.select([["", "Every graph"], ...page.graphs.map((one) => [one.name, one.name])]);
  const lockout = ui.hint(
    "This service has no keys, so it answers only its own machine. Once it has one, every request needs one, so the first may do everything.",
  );
  let isFirst = !page.caller.keys_required;

  async function draw() {
    const keys = (await all("keys", page.signal)).sort((a, b) => b.created_at.localeCompare(a.created_at));
    const cells = (key) => [
      ui.name(key.name),
      SCOPES[key.scope],
      key.graphs?.join(", ") ?? "Every graph",
      moment(key.created_at),
      key.revoked ? ui.badge("revoked") : revokeButton(page, key, keys, draw),
    ];
    fill(
      list,
      keys.length > 0 &&
        ui.card("Issued keys", ui.table(["Name", "May", "Graphs", "Made", ""], keys.map(cells), "records")),
    );
    scope.value = isFirst ? "admin" : "read";
    scope.disabled = graph.disabled = isFirst;
    lockout.hidden = !isFirst;
  }

  async function create() {
    const { key } = await post("keys", {
      name: name.value,
      scope: scope.value,
      graphs: graph.value ? [graph.value] : null,
    });
    if (isFirst) saveKey(key);
    const shown = ui.textBox({ readonly: true, value: key, "aria-label": "The new key", class: "secret" });
    fill(
      secret,
      ui.notice("good", `Copy this key now. It is never shown again.${isFirst ? " This tab now uses it." : ""}`, shown),
    );
    [name.value, isFirst] = ["", false];
    shown.focus();
    shown.select();
    await draw();
  }

  await draw();
  const fields = [ui.field("Name", name), ui.field("May", scope), ui.field("Graphs", graph)];
  const form = h(
    "form",
    { class: "question" },
    fields,
    action("Make a key", box, create, { type: "submit", class: "primary" }),
  );
  return [ui.card("New key", lockout, form, box, secret), list];
}
