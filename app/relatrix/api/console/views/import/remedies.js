// The service says which option would settle a doubt about a file. Here that becomes a button.

import * as ui from "../../parts/blocks.js";
import { reword } from "../../wording.js";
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
const PLACEHOLDER = /^(?:NAME|COLUMN|TEXT|N|S,(?:R,)?O)$/;

/** For each option about the layout or a column: the button's text, and what it does to the picks. */
const PICKS = {
  header: (value) => [
    value === "true" ? "The first row is a header" : "The first row is data",
    (picks) => (picks.header = value === "true"),
  ],
  holds: (value) => [
    value === "none" ? "Take every row as true" : `“${value}” says which are true`,
    (picks) => (picks.holds = value),
  ],
  key: (value) => [value === "none" ? "Number the rows" : `Name rows by “${value}”`, (picks) => (picks.key = value)],
  kinds(value) {
    const [, name, kind] = value.match(/(.*):(.*)/s);
    return [`Read “${name}” as ${kind}`, (picks) => picks.kinds.set(name, kind)];
  },
  links(value) {
    const [, name, prefix] = value.match(/([^:]*):?(.*)/s);
    return [`Link “${name}”${prefix && ` to ${prefix}…`}`, (picks) => picks.links.set(name, prefix)];
  },
};

function remedy([, name, value, mentioned], { picks, options, changed }) {
  const option = Object.hasOwn(OPTIONS, name ?? mentioned) && OPTIONS[name ?? mentioned];
  const applying = (text, apply) => [text, () => (apply(picks), changed())];
  if (!value || PLACEHOLDER.test(value) || /^['"]/.test(value))
    return option && [`${option.label}…`, () => options.reveal(name ?? mentioned)];
  if (Object.hasOwn(PICKS, name)) return applying(...PICKS[name](value));
  const text = option.ticked ? option.label : `${option.label}: ${option.choices?.[value]?.toLowerCase() ?? value}`;
  return option && applying(text, () => options.set(name, value));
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
