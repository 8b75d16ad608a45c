import { graphPath, post, Problem } from "../api.js";
import { announce, fill, h } from "../dom.js";
import { count } from "../format.js";
import * as ui from "../parts/blocks.js";
import { candidate } from "../parts/candidate.js";
import { nameBox } from "../parts/combobox.js";
import { follow } from "../parts/job.js";

export const title = "Discover";
export const lead = "Let the model search the whole graph for what deserves a second look.";
export const needsGraph = true;

const FINDINGS = 50;
const KINDS = {
  missing: ["Missing facts", "Likely, but not stored"],
  suspect: ["Suspect facts", "Stored, but unlikely"],
  duplicates: ["Duplicates", "Two names for one thing"],
};

function finding(page, kind, item) {
  const { subject, relation, object, left, right, probability } = item;
  if (kind === "duplicates") {
    const labels = { subject_label: item.left_label, object_label: item.right_label };
    const pair = h("span", { class: "what" }, ui.statement({ subject: left, relation: "and", object: right, ...labels }));
    return h("li", {}, h("div", { class: "line" }, pair, ui.probabilityBar(probability)));
  }
  const fact = { subject, relation, object };
  const doubted = kind === "suspect" ? item : null;
  return candidate(page, { fact, label: ui.statement(item), probability, stored: Boolean(doubted), doubted });
}

export function render(page) {
  if (!page.graph.model_version) {
    return ui.empty(
      "No model yet",
      "Discovery needs a trained model.",
      ui.link(page.href("train"), "Train a model", "primary"),
    );
  }
  const [results, relation] = [h("div", { class: "stack" }), nameBox(page, "relation", { placeholder: "Any" })];
  const choice = ([value, [label, help]]) =>
    h(
      "label",
      {},
      h("input", { type: "radio", name: "kind", value, checked: value === "missing" }),
      h("span", {}, label, h("small", {}, help)),
    );

  async function search() {
    const kind = form.elements.kind.value;
    const request = { kind, limit: FINDINGS, relation: relation.value || null };
    const progress = ui.card(null);
    fill(results, progress);
    const job = await follow(await post(`${graphPath(page.graph.name)}/discover`, request), progress, page.signal);
    if (job.status === "failed") throw new Problem(job.error);
    if (job.status === "cancelled") return fill(results, ui.notice("warn", "Cancelled."));
    const items = job.result.items.map((item) => finding(page, kind, item));
    announce(count(items.length, "finding"));
    const warnings = job.result.warnings.map(({ detail }) => ui.notice("warn", detail));
    const nothing = ui.empty("Nothing found", "The model has nothing of this kind to show.");
    if (!items.length) return fill(results, warnings, nothing);
    const meaning = kind === "duplicates" ? "that both are the same" : "that the fact is true";
    const heading = h(
      "header",
      {},
      h("h2", {}, KINDS[kind][0]),
      h("small", {}, `Bars show the probability ${meaning}`),
    );
    fill(results, warnings, ui.card(null, heading, h("ol", { class: "candidates", "aria-label": "Findings" }, items)));
  }

  const form = h(
    "form",
    { class: "card" },
    h(
      "div",
      { class: "choices", role: "radiogroup", "aria-label": "What to look for" },
      Object.entries(KINDS).map(choice),
    ),
    h(
      "div",
      { class: "question" },
      ui.field("Relation", relation),
      ui.action("Search", results, search, { type: "submit", class: "primary" }),
    ),
  );
  return [form, results];
}
