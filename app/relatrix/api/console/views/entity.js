import { batch, get, post } from "../api.js";
import { fill, h } from "../dom.js";
import { count } from "../format.js";
import { app, tell } from "../page.js";
import { addFact } from "../parts/add-fact.js";
import * as ui from "../parts/blocks.js";
import { candidate, candidates } from "../parts/candidate.js";
import { predictBlanks, rowOfCells } from "../parts/cell.js";
import { addValue, editEntity } from "../parts/entity-form.js";
import { factTable } from "../parts/fact-table.js";
import { attempt, dangerous, outlet, toast, warnings } from "../parts/feedback.js";
import { lastSearch } from "../parts/job.js";
import { entityLink, statement } from "../parts/names.js";
import { inTurns, neighbourhood } from "../parts/neighbourhood.js";

export const title = "Entity";
export const needsGraph = true;
export const under = "tables";

const ENDS = ["subject", "object"];
const [FACTS_READ, FACTS_LISTED, SIMILAR] = [500, 12, 8];
const [RELATIONS_ASKED, ANSWERS_EACH, LIKELY, LEAST_LIKELY] = [60, 3, 8, 0.5];

/** A card whose content comes later, so that the rest of the page need not wait for the model. */
function later(heading, load) {
  const content = fill(h("div", { class: "stack" }), ui.busy("Asking the model…"));
  attempt(content, async () => fill(content, await load()));
  return ui.card(heading, content);
}

async function attributes(page, entity) {
  const { columns, rows } = await post(`${page.path}/table`, { type: entity.type, names: [entity.name] }, page.signal);
  const own = columns.filter(({ name }) => entity.type || Object.hasOwn(entity.attributes, name));
  const search = own.length && page.graph.model_version && (await lastSearch(page, ["suspect_cells"]));
  const suspects = search?.result?.items.filter((item) => item.entity === entity.name && item.suspicion >= 0.5) ?? [];
  const box = outlet();
  const suspectIn = (attribute) => suspects.find((item) => item.attribute === attribute);
  const predict = () => attempt(box, () => predictBlanks(page, cells));
  const cells = rowOfCells(page, rows[0] ?? entity, own, suspectIn, predict);
  predict();
  const entry = ({ column, element }) =>
    h("div", { class: `${column.kind}-kind` }, h("dt", {}, ui.name(column.name)), h("dd", {}, element));
  return cells.length > 0 && ui.card("Attributes", h("dl", { class: "attributes" }, cells.map(entry)), box);
}

async function likelyFacts(page, { name, label }) {
  const { items } = await get(`${page.path}/relations`, { order: "best", limit: RELATIONS_ASKED }, page.signal);
  const ordinary = items.filter((one) => one.subject_kind === "entity" && one.object_kind === "entity");
  const questions = ordinary.flatMap((one) => ENDS.map((end) => ({ [end]: name, relation: one.name })));
  const queries = questions.map((question) => ({ ...question, known: "exclude", limit: ANSWERS_EACH }));
  const facts = (await batch(`${page.path}/query`, "queries", queries, page.signal)).flatMap(({ answers = [] }, at) => {
    const [near, far] = "subject" in questions[at] ? ENDS : ENDS.toReversed();
    const ends = (answer) => ({ [`${near}_label`]: label, [far]: answer.name, [`${far}_label`]: answer.label });
    return answers.map((answer) => ({ ...questions[at], ...ends(answer), probability: answer.probability }));
  });
  const likely = facts.filter((fact) => fact.probability >= LEAST_LIKELY && fact.subject !== fact.object);
  return likely.sort((a, b) => b.probability - a.probability).slice(0, LIKELY);
}

function storedFacts(page, entity, sides) {
  const listed = sides.flatMap(({ items }, at) => {
    const own = items.filter((fact) => !at || fact.subject !== entity.name); // a fact from it to itself is on both sides
    return inTurns(own, entity.name)
      .slice(0, FACTS_LISTED)
      .sort((a, b) => a.relation.localeCompare(b.relation));
  });
  const whole = ({ total }, at) =>
    total > FACTS_LISTED &&
    ui.link(
      page.href("facts", { [ENDS[at]]: entity.name }),
      `All ${total.toLocaleString("en")} as ${ENDS[at]}`,
      "small",
    );
  const total = ui.note(count(entity.facts, "true fact"));
  const recount = async () =>
    fill(total, count((await get(`${page.path}/entity`, { name: entity.name }, page.signal)).facts, "true fact"));
  app.addEventListener("changed", () => recount().catch(() => fill(total)), { signal: page.signal });
  return listed.length > 0 && ui.panel("Facts", total, factTable(page, listed), ui.row(sides.map(whole)));
}

async function similar(page, entity) {
  const reply = await get(
    `${page.path}/similar`,
    { name: entity.name, type: entity.type, limit: SIMILAR },
    page.signal,
  );
  const compare = (right) => ui.link(page.href("duplicates", { left: entity.name, right }), "Compare", "small");
  const items = reply.answers.map(({ name, label }) => h("li", {}, entityLink(page, name, label), compare(name)));
  return items.length
    ? h("ol", { class: "similar", "aria-label": "Similar entities" }, items)
    : [warnings(reply.warnings), ui.hint("Nothing is like it.")];
}

function deleteButton(page, { name, label, facts, type, aliases }) {
  async function work() {
    await post(`${page.path}/entities/delete`, { names: [name] });
    toast("good", `“${label ?? name}” is deleted.`).fade();
    location.hash = page.href("tables", { type });
  }
  const merged = aliases.length
    ? ` It was merged with ${count(aliases.length, "other entity", "other entities")}, which would go too. To keep any, undo the merge first.`
    : "";
  const consequence = `Its attributes and its ${count(facts, "fact")} go with it.${merged} This cannot be undone.`;
  return page.can("write") && dangerous(page, "Delete", { question: `Delete “${label ?? name}”?`, consequence, work });
}

/** In a higher-order fact, a relation stands where an entity would, and so leads here. */
async function unknown(page, { suggestions, labels }) {
  const { name = "" } = page.params;
  const { items } = await get(`${page.path}/relations`, { search: name, order: "best", limit: 1 }, page.signal);
  if (items[0]?.name === name) return location.replace(page.href("facts", { relation: name }));
  const near = suggestions.map((other) =>
    ui.link(page.href("entity", { name: other }), ui.labelled(other, labels.get(other))),
  );
  return ui.empty("No such entity", `This graph has no entity “${name}”.${near.length ? " Did you mean:" : ""}`, near);
}

export async function render(page) {
  let entity;
  try {
    entity = await get(`${page.path}/entity`, { name: page.params.name }, page.signal);
  } catch (error) {
    if (error.code !== "unknown_name" && error.status !== 422) throw error;
    return unknown(page, error);
  }
  const { name, label, type, aliases } = entity;
  const side = (end) =>
    get(`${page.path}/facts`, { [end]: name, labels: true, count: true, limit: FACTS_READ }, page.signal);
  const [values, ...sides] = await Promise.all([attributes(page, entity), ...ENDS.map(side)]);
  const holding = sides.flatMap(({ items }) => items).filter(({ holds }) => holds);
  const picture = holding.length > 0 && neighbourhood(page, entity, holding);

  async function likely() {
    const facts = await likelyFacts(page, entity);
    if (picture && facts.length) picture.suggest(facts);
    const items = facts.map((fact) =>
      candidate(page, { fact, label: statement(page, fact), probability: fact.probability }),
    );
    return items.length
      ? candidates("Likely facts", items)
      : ui.hint("Nothing that is not stored is more likely than not.");
  }

  const about = [
    type && h("a", { class: "badge good", href: page.href("tables", { type }) }, ui.name(type)),
    label && label !== name && ui.name(name),
    aliases.length > 0 && ["also known as ", aliases.map((alias, at) => [at > 0 && ", ", ui.name(alias)])],
  ];
  page.heading = {
    title: ui.name(label ?? name),
    lead: about.filter(Boolean).map((part) => [part, " "]),
    actions: ui.row(
      addFact(page, { subject: name }, () => tell("reload")),
      addValue(page, entity),
      editEntity(page, entity),
      deleteButton(page, entity),
    ),
  };
  return [
    values,
    picture &&
      ui.panel("Neighbourhood", ui.note("Press a neighbour to go there. Dashed lines are likely facts."), picture),
    page.graph.model_version && page.graph.facts > 0 && later("Likely facts", likely),
    storedFacts(page, entity, sides),
    later("Similar entities", () => similar(page, entity)),
  ];
}
