import { batch } from "../api.js";
import { announce, fill, h } from "../dom.js";
import { count, moment, percent } from "../format.js";
import { start } from "../jobs.js";
import * as ui from "../parts/blocks.js";
import { candidate, candidates } from "../parts/candidate.js";
import { nameBox } from "../parts/combobox.js";
import { bare, stateOf } from "../parts/decision.js";
import { action, attempt, outlet, warnings } from "../parts/feedback.js";
import { follow, lastSearch, mishap, runningSearch } from "../parts/job.js";
import { statement, withNames } from "../parts/names.js";

export const title = "Discover";
export const lead = "Let the model search the whole graph for facts that deserve a second look.";
export const needsGraph = true;

const FINDINGS = 100;
const LEAST_SHOWN = 0.5; // where the search named no probability
const KINDS = {
  missing: { name: "Missing facts", about: "Likely, but not stored", none: "No missing fact is that likely." },
  suspect: { name: "Suspect facts", about: "Stored, but unlikely", none: "No stored fact is that likely to be wrong." },
};
const SURENESS = [
  ["0.9", "At least 90% sure"],
  ["0.5", "More likely than not"],
  ["0.1", "At least 10% sure"],
];

async function findings(page, { result, finished_at: when }) {
  const least = result.min_probability ?? LEAST_SHOWN;
  const isSuspect = result.kind === "suspect";
  // A search that a program started may have asked for any number, however unlikely.
  const found = result.items
    .filter(({ probability }) => (isSuspect ? 1 - probability : probability) >= least)
    .slice(0, FINDINGS);
  const now = await batch(`${page.path}/check`, "facts", found.map(bare), page.signal);
  const items = found
    .map(
      (fact, at) =>
        !now[at].error &&
        candidate(page, {
          fact,
          label: statement(page, fact),
          probability: fact.probability,
          state: stateOf(now[at]),
          doubted: isSuspect ? fact : null,
        }),
    )
    .filter(Boolean); // an error says that a name has since been deleted
  announce(count(items.length, "finding"));
  const scope = `${result.relation ? `“${result.relation}”` : "Every relation"}, at least ${percent(least)} sure`;
  const source = `${scope}. Searched with model ${result.model_version}, ${moment(when)}`;
  if (!items.length)
    return [warnings(result.warnings), ui.empty("Nothing found", `${KINDS[result.kind].none} ${source}.`)];
  const meaning = ui.hint("Each bar is the chance that the fact is true.");
  return [
    warnings(result.warnings),
    ui.panel(KINDS[result.kind].name, ui.note(source), candidates("Findings", items), meaning),
  ];
}

export async function render(page) {
  if (!page.graph.facts) {
    return ui.empty(
      "No facts to search",
      "Blank and suspect cells are shown in the tables.",
      ui.link(page.href("tables"), "See the tables"),
    );
  }
  if (!page.graph.model_version) return ui.needsModel(page, "A search needs a trained model.");
  const last = await lastSearch(page, Object.keys(KINDS));
  const { result } = last ?? {};
  const asked = result ? { ...result, sure: String(result.min_probability) } : page.params;
  const chosen = asked.kind;
  const [results, box] = [h("div", { class: "stack" }), outlet()];
  const relation = nameBox(page, "relation", { value: asked.relation, placeholder: "Any" });
  const sureness = ui.select(SURENESS, SURENESS.some(([value]) => value === asked.sure) ? asked.sure : "0.5");
  const choice = ([value, { name, about }]) =>
    h(
      "label",
      {},
      h("input", { type: "radio", name: "kind", value, checked: (value === "suspect") === (chosen === "suspect") }),
      h("span", {}, name, ui.note(about)),
    );

  async function show(started) {
    const progress = ui.card(null);
    fill(results, progress);
    const job = await follow(page, started, progress);
    fill(results, mishap(job) || (await findings(page, job)));
  }

  async function search() {
    const [kind, sure] = [form.elements.kind.value, sureness.value];
    const job = await start(`${page.path}/discover`, {
      kind,
      limit: FINDINGS,
      relation: relation.value || null,
      min_probability: Number(sure),
    });
    page.remember({ kind, relation: relation.value, sure, job: job.id });
    await show(job);
  }

  const submit = action("Search", box, () => withNames([relation], results, search), {
    type: "submit",
    class: "primary",
  });
  const form = h(
    "form",
    { class: "card" },
    h(
      "div",
      { class: "choices", role: "radiogroup", "aria-label": "What to look for" },
      Object.entries(KINDS).map(choice),
    ),
    h("div", { class: "question" }, ui.field("Relation", relation), ui.field("How sure", sureness), submit),
  );
  if (last) attempt(results, () => show(last));
  else if (!page.can("write")) fill(results, ui.empty("No search yet", "Starting one takes a key that may write."));
  return [page.can("write") && form, box, await runningSearch(page, Object.keys(KINDS), last), results];
}
