import { download, get, latestOnly } from "../api.js";
import { announce, fill, h } from "../dom.js";
import { count } from "../format.js";
import { addFact } from "../parts/add-fact.js";
import * as ui from "../parts/blocks.js";
import { nameBox } from "../parts/combobox.js";
import { factTable } from "../parts/fact-table.js";
import { action, outlet } from "../parts/feedback.js";
import { SLOTS, withNames } from "../parts/names.js";

export const title = "Facts";
export const lead = "What is stored, as true or as false.";
export const needsGraph = true;

const PAGE_ITEMS = 50;

export async function render(page) {
  const nextSignal = latestOnly(page.signal);
  const boxes = Object.keys(SLOTS).map((slot) => nameBox(page, slot, { value: page.params[slot], placeholder: "Any" }));
  const onlyFalse = ui.checkbox("Only statements stored as false", {
    checked: page.params.holds === "false",
    onchange: () => filter(),
  });
  const [results, box] = [h("div", { class: "stack" }), outlet()];

  /** `cursors` leads from the first page to the one to show. */
  async function list(cursors, replace) {
    const wanted = Object.fromEntries(boxes.map(({ holds, value }) => [holds, value]));
    if (onlyFalse.control.checked) wanted.holds = false;
    const state = (pages) => ({ ...wanted, after: pages.join(".") });
    page.remember(state(cursors), replace);
    const params = { ...wanted, labels: true, count: true, limit: PAGE_ITEMS, cursor: cursors.at(-1) };
    const { items, total, next_cursor: next } = await get(`${page.path}/facts`, params, nextSignal());
    if (!total)
      return fill(
        results,
        ui.empty(
          "No facts",
          Object.values(wanted).some((value) => value !== "")
            ? "No stored fact matches. Empty a box to see more."
            : "This graph has none yet.",
        ),
      );
    const turns = [cursors.length > 0 && cursors.slice(0, -1), next && [...cursors, next]];
    const pager = () =>
      ui.pager(
        cursors.length * PAGE_ITEMS,
        items.length,
        total,
        ...turns.map((to) => to && page.href("facts", state(to))),
      );
    announce(count(total, "fact"));
    fill(
      results,
      ui.panel(
        count(total, "fact"),
        total > PAGE_ITEMS && pager(),
        factTable(page, items),
        turns.some(Boolean) && pager(),
      ),
    );
  }

  const filter = () => withNames(boxes, results, (corrected) => list([], corrected));
  const onsubmit = (event) => {
    event.preventDefault();
    filter();
  };
  const exportAll = () => download(`${page.path}/export`, { format: "csv" }, `${page.graph.name}.csv`);
  const onAdded = ({ subject, relation }) => page.go({ subject, relation });
  page.heading = { actions: ui.row(addFact(page, page.params, onAdded), action("Export all", box, exportAll)) };
  const fields = boxes.map((one) => ui.field(SLOTS[one.holds], one));
  const submit = h("button", { type: "submit", class: "primary" }, "Filter");
  const form = h("form", { class: "card", onsubmit }, h("div", { class: "question" }, fields, submit), onlyFalse);
  await withNames(boxes, results, () => list(page.params.after?.split(".") ?? [], true));
  return [box, form, results];
}
