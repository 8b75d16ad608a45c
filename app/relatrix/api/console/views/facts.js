import { get, graphPath, latestOnly, post, send } from "../api.js";
import { announce, fill, h } from "../dom.js";
import { sentence } from "../format.js";
import * as ui from "../parts/blocks.js";
import { nameBox } from "../parts/combobox.js";

export const title = "Facts";
export const lead = "What is stored, including the statements that were rejected.";
export const needsGraph = true;

const SLOTS = { subject: "Subject", relation: "Relation", object: "Object" };
const PAGE_ITEMS = 50;
const DOWNLOAD_MS = 60_000;

// A plain link cannot carry the key, so the file is fetched first.
async function download(graph) {
  const response = await send("GET", `${graphPath(graph)}/export`, { params: { format: "csv" } });
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: `${graph}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MS);
}

export async function render(page) {
  const path = graphPath(page.graph.name);
  const nextSignal = latestOnly(page.signal);
  const boxes = Object.keys(SLOTS).map((slot) => [slot, nameBox(page, slot, { placeholder: "Any" })]);
  const [results, outlet] = [h("div", { class: "stack", tabindex: -1 }), h("div", { class: "outlet" })];

  function cells(fact) {
    const holder = h("span", { class: "decisions" });
    const draw = (deleted) => {
      const verb = deleted ? "Undo" : "Delete";
      const toggle = async () => {
        await post(`${path}/facts${deleted ? "" : "/delete"}`, { facts: [fact] });
        draw(!deleted);
        holder.closest("tr").classList.toggle("rejected", !deleted);
        holder.firstChild.focus();
        announce(`${deleted ? "Restored" : "Deleted"}: ${sentence(fact)}`);
        await page.refresh();
      };
      fill(holder, ui.action(verb, outlet, toggle, { class: "small", "aria-label": `${verb}: ${sentence(fact)}` }));
    };
    draw(false);
    return [
      ui.name(fact.subject),
      ui.name(fact.relation),
      [ui.name(fact.object), !fact.holds && [" ", ui.badge("false", "bad")]],
      holder,
    ];
  }

  /** `cursors` leads from the first page to the one to show. */
  async function list(filter, cursors = []) {
    const params = { ...filter, limit: PAGE_ITEMS, cursor: cursors.at(-1) };
    const { items, next_cursor: next } = await get(`${path}/facts`, params, nextSignal());
    if (!items.length) return fill(results, ui.empty("No facts", "No stored fact matches. Empty a box to see more."));
    const turn = (text, to) =>
      ui.action(text, outlet, () => list(filter, to).then(() => results.focus()), { class: "small" });
    const pages = ui.row(
      cursors.length > 0 && turn("Previous", cursors.slice(0, -1)),
      next && turn("Next", [...cursors, next]),
    );
    fill(results, ui.card(null, ui.table([...Object.values(SLOTS), ""], items.map(cells), "triples"), pages));
  }

  const chosen = () => Object.fromEntries(boxes.map(([slot, box]) => [slot, box.value]));
  const filter = () => {
    page.remember(chosen());
    return list(chosen());
  };
  const buttons = ui.row(
    ui.action("Filter", results, filter, { type: "submit", class: "primary" }),
    ui.action("Export all", outlet, () => download(page.graph.name)),
  );
  const fields = boxes.map(([slot, box]) => ui.field(SLOTS[slot], box));
  await ui.attempt(results, () => list(chosen()));
  return [h("form", { class: "card" }, h("div", { class: "question" }, fields, buttons)), outlet, results];
}
