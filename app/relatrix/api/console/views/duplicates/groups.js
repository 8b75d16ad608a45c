// A search's duplicates as groups, each with all its fields. The sure ones merge at once, and that is undone at once.

import { all, post, send } from "../../api.js";
import { announce, fill, h } from "../../dom.js";
import { count, percent, valueText } from "../../format.js";
import { tell } from "../../page.js";
import * as ui from "../../parts/blocks.js";
import { action, attempt, outlet, warnings } from "../../parts/feedback.js";
import { entityLink } from "../../parts/names.js";

const SURE = 0.9;
const PAGE_GROUPS = 20;
const ROWS_SHOWN = 25; // of one group
const LINKS_SHOWN = 3;

/** The groups that are still to be merged. One that has lost a name, or holds a pair marked different, is not sure. */
async function openGroups(page, { clusters, cluster_probabilities: probabilities }) {
  const [merges, matches] = await Promise.all(
    ["merges", "matches"].map((list) => all(`${page.path}/${list}`, page.signal)),
  );
  const into = new Map(merges.map(({ keep, drop }) => [drop, keep]));
  const kept = (name) => (into.has(name) ? kept(into.get(name)) : name);
  const groups = clusters.map((names, at) => ({
    names: [...new Set(names.map(kept))],
    probability: probabilities[at],
  }));
  const groupOf = new Map(groups.flatMap((group) => group.names.map((name) => [name, group])));
  for (const { left, right, same } of matches) {
    const group = groupOf.get(kept(left));
    if (!same && group && group === groupOf.get(kept(right))) group.isDisputed = true;
  }
  return groups.filter(({ names }) => names.length > 1).sort((a, b) => a.probability - b.probability);
}

const isSure = ({ probability, isDisputed }) => probability >= SURE && !isDisputed;

/** A column in which the rows disagree is marked. */
function members(page, rows) {
  const linked = (ends = []) =>
    ends
      .slice(0, LINKS_SHOWN)
      .map((end) => end.label ?? end.name)
      .join(", ");
  const fields = rows.map(
    (row) =>
      new Map([
        ...Object.entries(row.attributes),
        ...Object.entries(row.links).map(([name, ends]) => [name, linked(ends)]),
      ]),
  );
  const texts = (name) => fields.map((own) => valueText(own.get(name)));
  const names = [...new Set(fields.flatMap((own) => [...own.keys()]))].filter((name) => texts(name).some(Boolean));
  const differs = new Set(names.filter((name) => new Set(texts(name).filter(Boolean)).size > 1));
  const line = (row, at) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, h("div", {}, entityLink(page, row.name, row.label))),
      names.map((name) =>
        h("td", { class: differs.has(name) && "differs" }, h("div", {}, ui.name(valueText(fields[at].get(name))))),
      ),
    );
  const head = h(
    "tr",
    {},
    ["Entity", ...names].map((name) => h("th", { scope: "col" }, ui.name(name))),
  );
  return h("div", { class: "sheet" }, h("table", {}, h("thead", {}, head), h("tbody", {}, rows.map(line))));
}

/** By name. A table gives its links only when it is asked for by its type. */
async function readRows(page, names) {
  const read = async (type) =>
    (await post(`${page.path}/table`, { type, names, limit: names.length }, page.signal)).rows;
  const rows = await read(undefined);
  const types = [...new Set(rows.map(({ type }) => type))].filter(Boolean);
  const typed = await Promise.all(types.map(read));
  return new Map([...rows, ...typed.flat()].map((row) => [row.name, row]));
}

export async function groups(page, result) {
  const [element, done, box] = [h("div", { class: "stack" }), h("div", { class: "stack" }), outlet()];
  const from = Math.max(0, parseInt(page.params.from) || 0);

  async function merge(chosen) {
    const now = await openGroups(page, result);
    const firsts = new Set(chosen.map(({ names }) => names[0]));
    if (now.some(({ names, isDisputed }) => firsts.has(names[0]) && isDisputed) && chosen.every(isSure)) {
      await draw();
      throw new Error("Someone has marked two of these as different meanwhile, so nothing was merged.");
    }
    const reply = await post(`${page.path}/merges`, { clusters: chosen.map(({ names }) => names) });
    const text = `Merged ${count(chosen.length, "group")}. Each has the best supported value in every field.`;
    const undo = reply.batch && action("Undo", box, () => unmerge(reply.batch), { class: "small" });
    fill(done, ui.notice("good", text, undo), warnings(reply.warnings));
    announce(text);
    tell("changed");
    await draw();
    undo?.focus();
  }

  async function unmerge(batch) {
    await send("DELETE", `${page.path}/merges`, { params: { batch } });
    fill(done, ui.notice("plain", "The merge is undone."));
    tell("changed");
    await draw();
  }

  function card(group, byName) {
    const rows = group.names.slice(0, ROWS_SHOWN).flatMap((name) => byName.get(name) ?? []);
    if (rows.length < 2) return null; // the others have been deleted since the search
    const title = [
      count(group.names.length, "row"),
      " ",
      ui.note(`${percent(group.probability)} likely to be one thing`),
    ];
    const disputed = group.isDisputed && [" ", ui.badge("two are marked different", "bad")];
    const label = `Merge the group of ${rows[0].label ?? rows[0].name}`;
    const button =
      page.can("write") &&
      !disputed &&
      action("Merge", box, () => merge([group]), { class: "small", "aria-label": label });
    const more = group.names.length > ROWS_SHOWN && ui.hint(`And ${group.names.length - ROWS_SHOWN} more.`);
    return ui.card(
      null,
      h("header", { class: "centred" }, h("h2", {}, title, disputed), button),
      members(page, rows),
      more,
    );
  }

  async function draw() {
    const open = await openGroups(page, result);
    if (!open.length) return fill(element, ui.empty("No duplicates", "No group is left to merge."));
    const first = from < open.length ? from : 0;
    const shown = open.slice(first, first + PAGE_GROUPS);
    const byName = await readRows(
      page,
      shown.flatMap(({ names }) => names.slice(0, ROWS_SHOWN)),
    );
    const sure = open.filter(isSure);
    const mergeAll = action(`Merge ${count(sure.length, "sure group")}`, box, () => merge(sure), { class: "primary" });
    const about = `${count(open.length, "group")}, the least sure first. ${sure.length.toLocaleString("en")} of them are at least ${percent(SURE)} likely.`;
    const turn = (to) => to >= 0 && to < open.length && page.href("duplicates", { ...page.params, from: to });
    fill(
      element,
      ui.notice("plain", about, page.can("write") && sure.length > 0 && mergeAll),
      shown.map((group) => card(group, byName)),
      open.length > PAGE_GROUPS &&
        ui.pager(first, shown.length, open.length, turn(first - PAGE_GROUPS), turn(first + PAGE_GROUPS)),
    );
  }

  await attempt(box, draw);
  return [done, box, element];
}
