import { graphPath, send } from "../api.js";
import { fill, h } from "../dom.js";
import { sizes } from "../format.js";
import { app, href, tell } from "../page.js";
import * as ui from "../parts/blocks.js";
import { dangerous, toast } from "../parts/feedback.js";

export const title = "Graphs";
export const lead = "Each graph has its own entities, facts and models.";

function deleteButton(page, graph) {
  async function work() {
    await send("DELETE", graphPath(graph.name));
    toast("good", `“${graph.name}” is deleted.`).fade();
    if (graph.name === page.params.graph) history.replaceState(null, "", href("graphs"));
    tell("reload");
  }
  const consequence = `Its data (${sizes(graph)}) and all its models go, and its jobs are cancelled. This cannot be undone.`;
  const about = { class: "small", "aria-label": `Delete: ${graph.name}` };
  return dangerous(page, "Delete", { question: `Delete “${graph.name}”?`, consequence, work }, about);
}

export function render(page) {
  const create = page.can("write") && ui.link(href("import"), "New graph", "primary");
  if (!page.graphs.length)
    return ui.empty("No graph yet", "A graph starts with a file, such as a spreadsheet.", create);
  page.heading = { actions: create };
  const cells = (graph) => [
    h("a", { class: "entity what", href: href("", { graph: graph.name }) }, graph.name),
    graph.entities.toLocaleString("en"),
    graph.facts.toLocaleString("en"),
    graph.model_version ? [`Model ${graph.model_version} `, graph.stale && ui.badge("out of date", "warn")] : "None",
    page.can("admin") && deleteButton(page, graph),
  ];
  const card = ui.card(null);
  const draw = () =>
    fill(card, ui.table(["Graph", "Entities", "Facts", "Model", ""], page.graphs.map(cells), "records"));
  app.addEventListener("read", draw, { signal: page.signal }); // as when a job ends
  return draw();
}
