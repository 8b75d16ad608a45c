// The side bar: the chosen graph, and the way to each view.

import { fill, h } from "./dom.js";
import { count } from "./format.js";
import { icon } from "./parts/icons.js";

const GROUPS = [
  ["file"],
  ["import", "tables", "facts"],
  ["train", "ask", "discover", "duplicates", "forecasts"],
  ["models", "jobs", "graphs"],
];
const [brand, picker, summary, navigation, key] = ["brand", "graph", "summary", "views", "key"].map((id) =>
  document.getElementById(id),
);

export function buildFrame(views, onPick) {
  const entry = (name, at) =>
    h("a", { href: `#/${name}`, "data-view": name, class: at ? null : "first" }, icon(name), views[name].title);
  fill(
    navigation,
    GROUPS.map((names) => names.map(entry)),
  );
  picker.addEventListener("change", () => onPick(picker.value));
}

function describe(graph) {
  const model = graph.model_version ? `model ${graph.model_version}${graph.stale ? ", out of date" : ""}` : "no model";
  return `${graph.facts ? count(graph.facts, "fact") : count(graph.entities, "entity", "entities")} · ${model}`;
}

/** Makes every link lead to the page's graph. The page need not have loaded. */
export function pointLinks(page) {
  brand.href = page.href("");
  key.href = page.href("key");
  for (const anchor of navigation.children) anchor.href = page.href(anchor.dataset.view);
}

export function drawFrame(page, views) {
  const { graph, graphs, caller } = page;
  const options = graphs.map(({ name }) => h("option", { selected: name === graph?.name }, name));
  const none = graphs.length ? "Choose…" : caller ? "None yet" : "–";
  fill(picker, !graph && h("option", { value: "" }, none), options);
  picker.disabled = !graphs.length;
  fill(summary, graph && describe(graph));
  pointLinks(page);
  if (!graph) brand.href = "#/";
  key.textContent = caller?.scope === "read" ? "Key: read only" : "Keys";
  for (const anchor of navigation.children) {
    const { view } = anchor.dataset;
    anchor.hidden = Boolean(caller) && !page.can(views[view].scope ?? "read");
    anchor.ariaCurrent = view === (views[page.view]?.under ?? page.view) ? "page" : null;
  }
}
