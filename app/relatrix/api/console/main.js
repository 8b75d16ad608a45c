// Shows the view that the address names.

import { fill, h } from "./dom.js";
import { buildFrame, drawFrame, pointLinks } from "./frame.js";
import { resumeJobs } from "./jobs.js";
import { app, href, Page } from "./page.js";
import { empty, link } from "./parts/blocks.js";
import { problem } from "./parts/feedback.js";
import { installSafeguards } from "./safeguards.js";
import * as ask from "./views/ask.js";
import * as constraints from "./views/constraints.js";
import * as discover from "./views/discover.js";
import * as duplicates from "./views/duplicates.js";
import * as entity from "./views/entity.js";
import * as facts from "./views/facts.js";
import * as file from "./views/file.js";
import * as forecasts from "./views/forecasts.js";
import * as graphs from "./views/graphs.js";
import * as importing from "./views/import.js";
import * as jobs from "./views/jobs.js";
import * as key from "./views/key.js";
import * as models from "./views/models.js";
import * as tables from "./views/tables.js";
import * as train from "./views/train.js";

// A view exports `title` and `render(page)`, which gives its elements and may set `page.heading`. It may also export
// `lead`, `needsGraph`, the `scope` that it is useless without, and the view that it stands `under` in the side bar.
const VIEWS = {
  file,
  import: importing,
  tables,
  constraints,
  entity,
  facts,
  train,
  ask,
  discover,
  duplicates,
  forecasts,
  models,
  jobs,
  graphs,
  key,
};
const main = document.getElementById("main");
let leaving = new AbortController();
let current;

function firstView(page) {
  if (!page.params.graph && page.can("write")) return "file";
  if (!page.graph) return page.can("write") ? "import" : "graphs";
  if (page.graph.model_version) return page.graph.facts ? "ask" : "tables";
  return page.can("write") ? "train" : "tables";
}

function content(view, page) {
  if (!page.can(view.scope ?? "read")) {
    return empty(
      "Your key can only read",
      "This takes a key that may write.",
      link(page.href("key"), "Use another key"),
    );
  }
  if (page.graph || !view.needsGraph) return view.render(page);
  const actions = [
    page.graphs.length > 0 && link(href("graphs"), "See the graphs"),
    page.can("write") && link(href("import"), "Import a file", "primary"),
  ];
  return page.params.graph
    ? empty("No such graph", `There is no graph called “${page.params.graph}”. It may have been deleted.`, actions)
    : empty("No graph yet", "A graph starts with a file, such as a spreadsheet.", actions);
}

function present(page, view, elements, focus) {
  const heading = h("h1", { tabindex: -1 }, page.heading?.title ?? view.title);
  const lead = page.heading?.lead ?? view.lead;
  document.title = `${heading.textContent} · Relatrix`;
  drawFrame(page, VIEWS);
  fill(main, h("header", {}, h("div", {}, heading, lead && h("p", {}, lead)), page.heading?.actions), elements);
  Object.assign(main, { ariaBusy: null, inert: false }).dataset.view = page.view;
  if (!focus) return;
  heading.focus({ preventScroll: true });
  window.scrollTo(0, 0);
}

async function show({ focus = true } = {}) {
  leaving.abort();
  leaving = new AbortController();
  const page = (current = new Page(leaving.signal));
  // Until the new view has loaded, no click may reach the old one, or lead to its graph.
  Object.assign(main, { ariaBusy: "true", inert: true });
  pointLinks(page);
  try {
    await page.load();
    resumeJobs();
    const named = Object.hasOwn(VIEWS, page.view);
    if (!named) page.view = firstView(page);
    const view = VIEWS[page.view];
    if (!named || view.needsGraph) page.remember(page.params, true);
    drawFrame(page, VIEWS);
    const elements = await content(view, page);
    if (!page.signal.aborted) present(page, view, elements, focus);
  } catch (error) {
    if (page.signal.aborted) return;
    if (error.status === 401) return present(page, key, key.signIn(page, error), focus);
    const retry = h("button", { type: "button", onclick: () => show() }, "Try again");
    present(page, { title: "This page could not load" }, problem(error, retry), focus);
  }
}

buildFrame(VIEWS, (graph) => {
  history.pushState(null, "", href(VIEWS[current.view]?.under ?? current.view, { graph }));
  show({ focus: false }); // arrow keys step through the graphs, so the focus stays on the list
});
installSafeguards();
document.getElementById("skip").addEventListener("click", () => main.querySelector("h1")?.focus());
app.addEventListener("reload", () => show());
app.addEventListener("read", () => drawFrame(current, VIEWS));
app.addEventListener("changed", () => current.caller && current.refresh().catch(() => {})); // the next request says why
window.addEventListener("hashchange", () => show());
show({ focus: false });
