// Numbers and times as people read them.

const MISSING = "–";

export const count = (number, one, many = `${one}s`) => `${number.toLocaleString("en")} ${number === 1 ? one : many}`;

export const decimal = (number) => (typeof number === "number" ? number.toFixed(3) : MISSING);

/** Rounding never turns a prediction into a certainty. */
export function percent(share) {
  if (typeof share !== "number") return MISSING;
  if (share > 0 && share < 0.01) return "<1%";
  if (share > 0.99 && share < 1) return ">99%";
  return `${Math.round(share * 100)}%`;
}

export const moment = (iso) => new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export function size(bytes) {
  const units = ["bytes", "kB", "MB", "GB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  return `${Number((bytes / 1000 ** power).toPrecision(3))} ${units[power]}`;
}

/** Any JSON value on one line. */
export function plain(value) {
  if (value === null || value === undefined) return MISSING;
  if (typeof value === "number") return String(Number.isInteger(value) ? value : Number(value.toPrecision(3)));
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}

/** A cell's value, with every digit. */
export const valueText = (value) => value?.rawJSON ?? String(value ?? "");

/** A measured amount, to as many digits as matter. */
export const amount = (number) => (number >= 100 ? Math.round(number).toLocaleString("en") : plain(number));

export function duration(seconds) {
  if (seconds < 90) return `${Math.max(1, Math.round(seconds))} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

export const words = (field) => field.charAt(0).toUpperCase() + field.slice(1).replaceAll("_", " ");

export const sentence = (fact) =>
  `${fact.subject_label ?? fact.subject} ${fact.relation} ${fact.object_label ?? fact.object}`;

export function sizes({ entities, facts, relations }) {
  const linked = facts ? [count(facts, "fact"), count(relations, "relation")] : [];
  return [count(entities, "entity", "entities"), ...linked].join(" · ");
}
