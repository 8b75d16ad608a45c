// The frame around the views. The address (#/view?graph=...) holds all that is needed to come back to a page.

import { all, queryString } from "./api.js";
import { fill, h } from "./dom.js";
import { count } from "./format.js";
import { empty, link, problem } from "./parts/blocks.js";
import { icon } from "./parts/icons.js";
import * as ask from "./views/ask.js";
import * as discover from "./views/discover.js";
import * as facts from "./views/facts.js";
import * as importing from "./views/import.js";
import * as key from "./views/key.js";
import * as models from "./views/models.js";
import * as train from "./views/train.js";

// A view exports `title`, `lead`, `needsGraph` and `render(page)`, which gives its elements.
const VIEWS = { import: importing, train, ask, discover, facts, models };
const [main, picker, summary, navigation] = ["main", "graph", "summary", "views"].map((id) =>
  document.getElementById(id),
);
let leaving = new AbortController();
let cameFrom = "#/";

function address() {
  const [view, query = ""] = location.hash.replace(/^#\/?/, "").split("?");
  return { view, params: Object.fromEntries(new URLSearchParams(query)) };
}

/** What a view knows: the graphs, the chosen one, the address, and a signal that aborts when the view is left. */
class Page {
  constructor(signal) {
    Object.assign(this, address(), { signal, graphs: [], graph: undefined });
  }

  href(view, params = {}) {
    return `#/${view}?${queryString({ graph: this.graph?.name, ...params })}`;
  }

  /** Puts the view's state in the address, without drawing it again. */
  remember(params) {
    const href = this.href(this.view, params);
    if (href !== location.hash) history.pushState(null, "", href);
  }

  /** Reads the graphs again, as after a write. */
  async refresh(name = this.graph?.name ?? this.params.graph) {
    this.graphs = await all("graphs", this.signal);
    this.graph = name ? this.graphs.find((graph) => graph.name === name) : this.graphs[0];
    drawFrame(this);
  }
}

function drawFrame(page) {
  const { graph, graphs } = page;
  const options = graphs.map(({ name }) => h("option", { selected: name === graph?.name }, name));
  fill(picker, !graph && h("option", { value: "" }, graphs.length ? "Choose…" : "None yet"), options);
  picker.disabled = !graphs.length;
  const model = graph?.model_version ? `model ${graph.model_version}${graph.stale ? ", out of date" : ""}` : "no model";
  fill(summary, graph && `${count(graph.facts, "fact")} · ${model}`);
  for (const anchor of navigation.children) {
    anchor.href = page.href(anchor.dataset.view);
    anchor.ariaCurrent = anchor.dataset.view === page.view ? "page" : null;
  }
}

function firstView({ graph }) {
  if (!graph) return "import";
  return graph.model_version ? "ask" : "train";
}

function noGraph(page) {
  const action = link(page.href("import"), "Import a file", "primary");
  return page.params.graph
    ? empty("No such graph", `There is no graph called “${page.params.graph}”. Choose another, or start one.`, action)
    : empty("No graph yet", "A graph starts with a file of facts, such as a spreadsheet.", action);
}

function present(view, content, focus) {
  const heading = h("h1", { tabindex: -1 }, view.title);
  document.title = `${view.title} · Relatrix`;
  fill(main, h("header", {}, heading, view.lead && h("p", {}, view.lead)), content);
  if (focus) heading.focus();
}

async function show({ focus = true } = {}) {
  leaving.abort();
  leaving = new AbortController();
  const page = new Page(leaving.signal);
  if (page.view === "key") {
    navigation.querySelector("[aria-current]")?.removeAttribute("aria-current");
    const goBack = () => (location.hash = cameFrom);
    return present(key, key.render(goBack), focus);
  }
  try {
    await page.refresh();
    if (!Object.hasOwn(VIEWS, page.view)) {
      page.view = firstView(page);
      history.replaceState(null, "", page.href(page.view));
      drawFrame(page);
    }
    const view = VIEWS[page.view];
    const content = view.needsGraph && !page.graph ? noGraph(page) : await view.render(page);
    if (!page.signal.aborted) present(view, content, focus);
  } catch (error) {
    if (page.signal.aborted) return;
    if (error.status === 401) return present(key, key.render(show, error), focus);
    const retry = h("button", { type: "button", onclick: () => show() }, "Try again");
    present({ title: "This page could not load" }, problem(error, retry), focus);
  }
}

fill(
  navigation,
  Object.entries(VIEWS).map(([name, view]) => h("a", { href: `#/${name}`, "data-view": name }, icon(name), view.title)),
);
picker.addEventListener("change", () => {
  history.pushState(null, "", `#/${address().view}?${queryString({ graph: picker.value })}`);
  show({ focus: false }); // arrow keys step through the graphs, so the focus stays here
});
document.getElementById("key").addEventListener("click", () => (location.hash = "#/key"));
document.getElementById("skip").addEventListener("click", () => main.querySelector("h1")?.focus());
// A file dropped beside the drop zone must not replace the console.
for (const type of ["dragover", "drop"]) {
  window.addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
window.addEventListener("hashchange", ({ oldURL }) => {
  cameFrom = new URL(oldURL).hash || "#/";
  show();
});
show({ focus: false });
