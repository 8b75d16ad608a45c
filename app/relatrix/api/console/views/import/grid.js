// A file's first rows, with a role and a kind to pick above each column.

import { h } from "../../dom.js";
import { count } from "../../format.js";
import * as ui from "../../parts/blocks.js";

const PARTS = {
  subject: "Subject",
  relation: "Relation",
  object: "Object",
  holds: "True or false",
  ignored: "Leave out",
};
const ROLES = { attribute: "Attribute", key: "Unique name", label: "Label", link: "Link", ignored: "Leave out" };
const KINDS = { number: "Number", date: "Date", category: "Category", text: "Text" };

function rows({ columns, rows: cells, header }, pickers, roles) {
  const tone = (at) => `role-${roles[at]}`;
  const title = (name) => (header ? name : `Column ${name.replace("column ", "")}`);
  const head = columns.map((name, at) =>
    h("th", { scope: "col", class: tone(at) }, ui.name(title(name)), pickers(name, at, title(name))),
  );
  const line = (row) =>
    h(
      "tr",
      {},
      row.map((cell, at) => h("td", { class: tone(at) }, h("div", {}, ui.name(cell)))),
    );
  return h(
    "div",
    { class: "sheet sample" },
    h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, cells.map(line))),
  );
}

function picker(choices, chosen, label, key, onPick) {
  return ui.select(choices, chosen, {
    "aria-label": label,
    "data-key": key,
    onchange: ({ target }) => onPick(target.value),
  });
}

/** Each column's part in a fact: as picked, or else as the service `read` it. */
export function partsOf(sample, read, picks) {
  const found = Object.entries(read?.columns ?? {}).map(([role, name]) => [sample.columns.indexOf(name), role]);
  const two = !read && sample.columns.length === 2 && ["subject", "object"];
  return picks.roles ?? (two || sample.columns.map((_, place) => found.find(([at]) => at === place)?.[1] ?? "ignored"));
}

export function factGrid(sample, read, picks, changed) {
  const roles = partsOf(sample, read, picks);
  const pick = (at) => (role) => {
    picks.setPart(roles, at, role);
    changed();
  };
  return rows(sample, (_, at, title) => picker(PARTS, roles[at], `Role of ${title}`, `part ${at}`, pick(at)), roles);
}

/** `table` is how the service last read this sheet, if it could. `picks` are this sheet's own. */
export function entityGrid(sample, table, picks, changed) {
  const read = (at) => table?.columns[at] ?? {};
  const readRoles = sample.columns.map((name, at) => ({ name, role: read(at).role }));
  const roles = sample.columns.map((name, at) => picks.roleOf(name, read(at).role));
  function pickers(name, at, title) {
    const [role, key] = [roles[at], `${sample.sheet} ${at}`];
    const after = (change) => (value) => {
      change(value);
      changed();
    };
    const kind = picks.kinds.get(name) ?? read(at).kind ?? "";
    const setPrefix = after((prefix) => {
      picks.setRole(name, role, role, readRoles);
      picks.links.set(name, prefix);
    });
    const prefix = { value: picks.links.get(name), placeholder: "Text before", "data-key": `prefix ${key}` };
    return [
      picker(
        role === "type" ? { type: "Type", ...ROLES } : ROLES,
        role,
        `Role of ${title}`,
        `role ${key}`,
        after((to) => picks.setRole(name, role, to, readRoles)),
      ),
      role === "attribute" &&
        picker(
          kind ? KINDS : { "": "Detect", ...KINDS },
          kind,
          `Kind of ${title}`,
          `kind ${key}`,
          after((to) => picks.kinds.set(name, to)),
        ),
      role === "link" &&
        ui.textBox({
          ...prefix,
          "aria-label": `Text before each name in ${title}`,
          onchange: ({ target }) => setPrefix(target.value),
        }),
    ];
  }
  return rows(sample, pickers, roles);
}

export const ROLES_EXPLAINED = {
  edges: "Each row says that a subject stands in a relation to an object, as in “Spain borders France”.",
  table:
    "A unique name tells rows apart; with none, they are numbered. A label is shown in its place. A link names another entity. Attributes can be predicted, unless they are text.",
};

/** A database says its own roles. */
export function schema(tables) {
  const names = ({ columns, type }, role) =>
    columns
      .filter((column) => column.role === role)
      .map(({ name }) => name.replace(`${type}.`, ""))
      .join(", ") || "–";
  const cells = (table) => [
    ui.name(table.type ?? ""),
    count(table.entities, "row"),
    names(table, "link"),
    names(table, "attribute"),
  ];
  return ui.table(["Table", "Size", "Links", "Attributes"], tables.map(cells), "records");
}
