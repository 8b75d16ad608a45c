// Choosing the graph that a file goes into.

import { h } from "../../dom.js";
import { sizes } from "../../format.js";
import { field, select, textBox } from "../../parts/blocks.js";

const GRAPH_NAME = /^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$/;

/** A name after the file's, which no graph has yet. */
function freeName(filename, taken) {
  const letters = filename
    .replace(/(\.[^.]+)?(\.gz)?$/i, "")
    .normalize("NFKD")
    .replace(/\p{M}/gu, "");
  const stem =
    letters
      .replace(/[^\w.-]+/g, "-")
      .replace(/^[_.-]+|-+$/g, "")
      .slice(0, 56) || "graph";
  let name = stem;
  for (let number = 2; taken(name); number++) name = `${stem}-${number}`;
  return name;
}

/** The graph in the address is the one to add to, unless the address also says `new`. */
export function target(page) {
  const taken = (name) => page.graphs.some((graph) => graph.name === name);
  const choices = [["", "A new graph"], ...page.graphs.map((graph) => [graph.name, `${graph.name} (${sizes(graph)})`])];
  const existing = select(choices, page.params.new ? "" : page.params.graph);
  const name = textBox({ maxlength: 64, placeholder: "After the file" });
  const naming = field("Name of the new graph", name);
  const element = h("div", { class: "question" }, field("Into graph", existing), naming);
  let suggested = "";
  naming.hidden = Boolean(existing.value);
  existing.addEventListener("change", () => {
    naming.hidden = Boolean(existing.value);
    page.remember(existing.value ? { graph: existing.value } : { new: true }, true);
  });
  return {
    element,
    isNew: () => !existing.value,
    name: () => existing.value || name.value.trim(),
    /** The graphs that the file might belong in. */
    candidates: () => (existing.value ? [existing.value] : page.graphs.map((graph) => graph.name)),
    choose(graph) {
      existing.value = graph;
      existing.dispatchEvent(new Event("change", { bubbles: true }));
    },
    suggest(filename) {
      if (name.value === suggested || !name.value) name.value = suggested = freeName(filename, taken);
    },
    /** What is wrong with the choice, if anything. */
    fault() {
      if (existing.value) return taken(existing.value) ? null : `The graph “${existing.value}” has been deleted.`;
      if (taken(name.value.trim()))
        return `There is a graph “${name.value.trim()}” already. Choose it under “Into graph” to add to it, or type another name.`;
      return GRAPH_NAME.test(name.value.trim())
        ? null
        : "Name the graph with the letters A to Z, digits, _ . and -, starting with a letter or a digit.";
    },
  };
}
