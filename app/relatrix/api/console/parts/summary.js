// A report in the service's own sentences.

import { h } from "../dom.js";

/** A sentence that is indented belongs to the one before it. */
export function summary(sentences) {
  const line = (text) => h("li", { class: text.startsWith(" ") && "indented" }, text.trim());
  return h("ul", { class: "clues", "aria-label": "Report" }, sentences.map(line));
}
