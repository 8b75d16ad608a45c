import { all, latestOnly, post } from "../api.js";
import { announce, fill, h } from "../dom.js";
import { count } from "../format.js";
import { start } from "../jobs.js";
import * as ui from "../parts/blocks.js";
import { predictBlanks } from "../parts/cell.js";
import { addEntity } from "../parts/entity-form.js";
import { action, attempt, outlet } from "../parts/feedback.js";
import { follow, lastSearch, mishap } from "../parts/job.js";
import { sheet } from "../parts/sheet.js";
import { downloadButton } from "./tables/download.js";

export const title = "Tables";
export const lead = "One row for each entity. Press a cell to accept or correct it.";
export const needsGraph = true;

const PAGE_ROWS = 50;
const MOST_TABS = 12;
const TYPING_MS = 250;
const SUSPECTS = { kind: "suspect_cells", limit: 1000, min_probability: 0.5 };
const SHOWN = { "": "All rows", blank: "Rows with blanks", suspect: "Rows with suspect cells" };

function typePicker(page, types, type) {
  const choices = types.map(({ name, entities }) => [name, entities]);
  const untyped = types.reduce((left, { entities }) => left - entities, page.graph.entities);
  if (types.length > (untyped > 0 ? 0 : 1)) choices.push(["", page.graph.entities]);
  const state = (name) => (name ? { type: name } : { all: true });
  if (choices.length > MOST_TABS) {
    const onchange = ({ target }) => page.go(state(target.value));
    return ui.field(
      "Type",
      ui.select(
        choices.map(([name]) => [name, name || "All entities"]),
        type ?? "",
        { onchange },
      ),
    );
  }
  const tab = ([name, rows]) => [
    [ui.name(name || "All entities"), ui.note(rows.toLocaleString("en"))],
    page.href("tables", state(name)),
    name === (type ?? ""),
  ];
  return choices.length > 0 && ui.tabs("Type", choices.map(tab));
}

/** A search is of one table, so this says what it would find in the others. */
async function foundElsewhere(page, search, foundHere, signal) {
  const { total } = await post(`${page.path}/table`, { search, limit: 1 }, signal);
  const everywhere = ui.link(page.href("tables", { all: true, search }), "Search all tables", "small");
  return (
    total > foundHere &&
    ui.notice("plain", `${count(total - foundHere, "row")} of other tables would match.`, everywhere)
  );
}

export async function render(page) {
  const [types, last] = await Promise.all([
    all(`${page.path}/types`, page.signal),
    page.graph.model_version && lastSearch(page, [SUSPECTS.kind]),
  ]);
  const type = page.params.all ? undefined : (types.find(({ name }) => name === page.params.type) ?? types[0])?.name;
  const nextSignal = latestOnly(page.signal);
  const [results, box, searching] = [h("div", { class: "stack" }), outlet(), outlet()];
  const search = ui.textBox({
    type: "search",
    value: page.params.search,
    placeholder: "Find a name or label",
    "aria-label": "Find a name or label",
  });
  const shown = ui.select(SHOWN, page.params.show, { "aria-label": "Rows to show", onchange: () => list(0) });
  const finder = action("Find suspect cells", box, async () =>
    adopt(await start(`${page.path}/discover`, SUSPECTS), true),
  );
  let [job, suspects, offset, timer] = [page.params.job, null, Math.max(0, parseInt(page.params.from) || 0), null];

  const state = (from) => ({
    type,
    all: page.params.all,
    search: search.value,
    show: shown.value,
    from: from || null,
    job,
  });

  async function read() {
    const names = shown.value === "suspect" ? [...new Set(suspects?.map(({ entity }) => entity))] : undefined;
    const wanted = { type, search: search.value, blank: shown.value === "blank", names, offset, limit: PAGE_ROWS };
    const signal = nextSignal();
    const table = await post(`${page.path}/table`, wanted, signal);
    const elsewhere =
      type && wanted.search && !shown.value && (await foundElsewhere(page, wanted.search, table.total, signal));
    const predictable = table.columns.some(({ kind }) => kind !== "text");
    shown.hidden = !predictable;
    finder.hidden = !(predictable && page.graph.model_version && page.can("write"));
    announce(count(table.total, "row"));
    if (!table.total)
      return fill(
        results,
        elsewhere || null,
        ui.empty("No rows", names && !suspects ? "Find suspect cells first." : "Nothing matches."),
      );
    const turns = [
      offset > 0 && Math.max(0, offset - PAGE_ROWS),
      offset + PAGE_ROWS < table.total && offset + PAGE_ROWS,
    ];
    const pager = () =>
      ui.pager(
        offset,
        table.rows.length,
        table.total,
        ...turns.map((to) => to !== false && page.href("tables", state(to))),
      );
    const { element, cells } = sheet(page, table, suspects ?? [], type, edited);
    const untrained = predictable && !page.graph.model_version;
    const legend = ui.row(
      predictable &&
        !untrained && [
          ui.badge("predicted, with its probability or likely range", "guess"),
          suspects && ui.badge("suspect", "warn"),
        ],
    );
    const advice =
      untrained &&
      page.can("write") &&
      ui.notice(
        "plain",
        "A model would fill in the blanks and find suspect cells.",
        ui.link(page.href("train"), "Train a model", "small"),
      );
    fill(
      results,
      advice,
      elsewhere || null,
      ui.card(null, h("header", {}, legend, pager()), element, table.rows.length > 12 && pager()),
    );
    attempt(box, () => predictBlanks(page, cells));
  }

  /** What the model said of a row no longer holds once one of its cells is edited. */
  function edited(row, cells) {
    suspects &&= suspects.filter(({ entity }) => entity !== row.name);
    fill(searching);
    attempt(box, () => predictBlanks(page, cells));
  }

  function list(from, replace = false) {
    page.remember(state((offset = from)), replace);
    return attempt(results, read);
  }

  /** Marks what a search finds, once it has ended. */
  async function adopt(started, isNew) {
    if (isNew) page.remember({ ...state(offset), job: (job = started.id) }, true);
    const ended = await follow(page, started, searching);
    if (mishap(ended)) return fill(searching, mishap(ended));
    suspects = ended.result.items.filter(({ suspicion }) => suspicion >= SUSPECTS.min_probability);
    if (started === ended) {
      const isOld = suspects.length > 0 && ended.result.revision < page.graph.revision;
      return fill(
        searching,
        isOld &&
          ui.notice("plain", "The suspect marks are from before the latest changes. Search again to renew them."),
      );
    }
    const found = suspects.length
      ? `${count(suspects.length, "cell looks", "cells look")} wrong${types.length > 1 ? ", in all tables together" : ""}. A rare true value looks the same.`
      : "No cell looks wrong.";
    fill(searching, ui.notice(suspects.length ? "warn" : "good", found));
    if (suspects.length) shown.value = "suspect";
    await list(0);
  }

  search.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => list(0, true), TYPING_MS);
  });
  if (last?.result) await adopt(last);
  else if (last) attempt(box, () => adopt(last));
  await list(offset, true);
  page.heading = {
    actions: ui.row(
      addEntity(page, type),
      ui.link(page.href("constraints", { type }), "What holds"),
      downloadButton(page, type),
    ),
  };
  return [
    typePicker(page, types, type),
    h("div", { class: "row tools" }, search, shown, finder),
    box,
    searching,
    results,
  ];
}
