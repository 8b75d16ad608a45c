// The service says which option would settle a doubt about a file. Here that becomes a button.

import * as ui from "../../parts/blocks.js";
import { reword } from "../../wording.js";
import { MODES } from "./changes.js";
import { OPTIONS } from "./options.js";

const LABELS = {
  ...Object.fromEntries(Object.entries(OPTIONS).map(([name, { label }]) => [name, label])),
  relation: "Relation for every row",
  key: "Unique name",
  label: "Label",
  links: "Link",
  kinds: "Kind",
  ignore: "Leave out",
};
const SETTING =
  /\b([a-z_]+)=(.+?(?=[,.;)`]*(?:$| (?:or|and|if|to|reads|keeps|numbers|chooses|with|by|unless|is)\b)))|`([a-z_]+)`/g;
const PLACEHOLDER = /\b(?:NAME|COLUMN|TEXT|N|S,(?:R,)?O)\b/;
const KIND = /^(.+):(number|date|category|text)$/s;

/**
 * For each option about the layout or a column: the button's text, and what it does to the picks. A value is read out of
 * a sentence, so one that is not plainly right gives no button. `isColumn(name)` says if the file has such a column.
 */
const PICKS = {
  header: (value) =>
    /^(?:true|false)$/.test(value) && [
      value === "true" ? "The first row is a header" : "The first row is data",
      (picks) => (picks.header = value === "true"),
    ],
  mode: (value) => Object.hasOwn(MODES, value) && [MODES[value][0], (picks) => (picks.mode = value)],
  holds: (value, isColumn) =>
    (value === "none" || isColumn(value)) && [
      value === "none" ? "Take every row as true" : `“${value}” says which are true`,
      (picks) => (picks.holds = value),
    ],
  key: (value, isColumn) =>
    (value === "none" || isColumn(value)) && [
      value === "none" ? "Number the rows" : `Name rows by “${value}”`,
      (picks) => (picks.columnsOf().key = value),
    ],
  kinds(value, isColumn) {
    const [, name, kind] = value.match(KIND) ?? [];
    return name && isColumn(name) && [`Read “${name}” as ${kind}`, (picks) => picks.columnsOf().kinds.set(name, kind)];
  },
  links(value, isColumn) {
    const [, name, prefix] = value.match(/([^:]*):?(.*)/s);
    const text = `Link “${name}”${prefix && ` to ${prefix}…`}`;
    return isColumn(name) && [text, (picks) => picks.columnsOf().links.set(name, prefix)];
  },
};

function isValueOf({ choices, ticked }, value) {
  if (choices) return Object.hasOwn(choices, value);
  return ticked ? value === ticked : /^[^\s'"]+$/.test(value) && !PLACEHOLDER.test(value);
}

/** Gives a button's text and what it does, or nothing. An option with no clear value is opened, to be filled in. */
function remedy([, name, value, mentioned], { picks, options, changed, isColumn }) {
  const applying = (text, apply) => [text, () => (apply(picks), changed())];
  const picked = value && Object.hasOwn(PICKS, name) && PICKS[name](value, isColumn);
  if (picked) return applying(...picked);
  const option = options.names.includes(name ?? mentioned) && OPTIONS[name ?? mentioned];
  if (!option) return null;
  if (!value || !isValueOf(option, value)) return [`${option.label}…`, () => options.reveal(name ?? mentioned)];
  const text = option.ticked ? option.label : `${option.label}: ${option.choices?.[value].toLowerCase() ?? value}`;
  return applying(text, () => options.set(name, value));
}

/** A warning or refusal as a notice. With `controls`, it offers to change them. */
export function withRemedies(tone, message, controls) {
  const { cause, advice } = reword(message, LABELS);
  const settings = controls ? advice.flatMap((clause) => [...clause.matchAll(SETTING)]) : [];
  const offers = new Map(settings.map((setting) => remedy(setting, controls)).filter(Boolean));
  const named = settings.map(([, name, , mentioned]) => name ?? mentioned);
  const pointers = [
    named.includes("columns") && "pick each column's role",
    named.includes("relation") && "name one relation for every row",
  ].filter(Boolean);
  const pointer = pointers.length ? ` Below, you can ${pointers.join(", or ")}.` : "";
  return ui.notice(
    tone,
    cause + pointer,
    [...offers].map(([text, onclick]) => ui.button(text, onclick, { class: "small" })),
  );
}
