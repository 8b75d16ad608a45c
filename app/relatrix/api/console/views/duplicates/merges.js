// The merges that stand, each of which can be undone.

import { all, send } from "../../api.js";
import { announce, fill, h } from "../../dom.js";
import { count, moment } from "../../format.js";
import { tell } from "../../page.js";
import * as ui from "../../parts/blocks.js";
import { action, outlet } from "../../parts/feedback.js";
import { entityLink } from "../../parts/names.js";
import { unmerge } from "./pair.js";

const PAGE_ITEMS = 50;

/** Offers to undo the latest merges together, if they were made together. */
function lastBatch(page, [{ batch, created_at: when }, ...earlier]) {
  const size = 1 + earlier.filter((merge) => merge.batch === batch).length;
  const box = outlet();
  const undo = () => send("DELETE", `${page.path}/merges`, { params: { batch } }).then(() => tell("reload"));
  const text = `The latest ${count(size, "merge")} were made together, on ${moment(when)}.`;
  return batch && size > 1 && [ui.notice("plain", text, action("Undo them all", box, undo, { class: "small" })), box];
}

export async function merges(page) {
  const items = (await all(`${page.path}/merges`, page.signal)).reverse();
  if (!items.length)
    return ui.empty(
      "No merges yet",
      "A merge makes one name another name of the same entity. It can always be undone.",
    );
  const from = Math.max(0, parseInt(page.params.from) || 0);

  function cells(merge) {
    const [box, holder] = [outlet(), h("span", { tabindex: -1 })];
    async function undo() {
      await unmerge(page, merge);
      fill(holder, ui.badge("undone")).focus();
      announce(`${merge.drop_label ?? merge.drop} is an entity of its own again.`);
      tell("changed");
    }
    fill(
      holder,
      page.can("write") &&
        action("Undo", box, undo, { class: "small", "aria-label": `Undo: ${merge.drop} into ${merge.keep}` }),
    );
    return [
      [ui.labelled(merge.drop, merge.drop_label), box],
      entityLink(page, merge.keep, merge.keep_label),
      moment(merge.created_at),
      holder,
    ];
  }

  const shown = items.slice(from, from + PAGE_ITEMS);
  const turn = (to) => to >= 0 && to < items.length && page.href("duplicates", { tab: "merged", from: to });
  return ui.card(
    null,
    page.can("write") && lastBatch(page, items),
    ui.table(["Name", "Merged into", "When", ""], shown.map(cells), "records"),
    ui.pager(from, shown.length, items.length, turn(from - PAGE_ITEMS), turn(from + PAGE_ITEMS)),
  );
}
