import { all, get } from "../api.js";
import { fill, h } from "../dom.js";
import { start } from "../jobs.js";
import * as ui from "../parts/blocks.js";
import { action, attempt, outlet, warnings } from "../parts/feedback.js";
import { follow, lastSearch, mishap, runningSearch } from "../parts/job.js";
import { groups } from "./duplicates/groups.js";
import { merges } from "./duplicates/merges.js";
import { review } from "./duplicates/review.js";

export const title = "Duplicates";
export const lead = "Find one thing that goes by several names, and merge them. A merge can always be undone.";
export const needsGraph = true;

const PAIRS = 1000;
const LESSONS = 20;
const LEAST_LIKELY = 0.1;
const TABS = { "": "Groups", pairs: "Pair by pair", teach: "Hard cases", decided: "Decided", merged: "Merged" };

const scopeOf = ([type, against]) =>
  type && against && against !== type ? { between: [type, against] } : { type: type || undefined };

/** `chosen` are the types to start with: none, one, or two to compare with each other. */
function searchForm(page, types, chosen) {
  const [box, names] = [outlet(), types.map(({ name }) => [name, name])];
  const onchange = () => (second.hidden = !type.value || types.length < 2);
  const type = ui.select([["", "All entities"], ...names], chosen[0], { onchange });
  const against = ui.select([["", "Each other"], ...names], chosen[1]);
  const second = ui.field("Compared with", against);
  onchange();

  async function search() {
    const wanted = [type.value, type.value && against.value];
    const job = await start(`${page.path}/discover`, { kind: "duplicates", limit: PAIRS, ...scopeOf(wanted) });
    page.go({ type: wanted[0], against: wanted[1], job: job.id });
  }

  const submit = action("Search", box, search, { type: "submit", class: "primary" });
  return h(
    "form",
    { class: "card" },
    h("div", { class: "question" }, ui.field("Look among", type), second, submit),
    box,
  );
}

async function found(page, started, results, tab) {
  const progress = ui.card(null);
  fill(results, progress);
  const job = await follow(page, started, progress);
  if (mishap(job)) return fill(results, mishap(job));
  if (tab === "teach") return fill(results, await lessons(page, job.result));
  if (tab !== "pairs") return fill(results, warnings(job.result.warnings), await groups(page, job.result));
  const pairs = job.result.items.filter(({ probability }) => probability >= LEAST_LIKELY).slice(0, PAIRS);
  const none = () => ui.empty("No duplicates", "No two entities are likely to be one thing.");
  fill(results, warnings(job.result.warnings), pairs.length ? await review(page, pairs) : none());
}

async function lessons(page, { types = [] }) {
  const { type, between } = scopeOf(types);
  const { items } = await get(`${page.path}/matches/next`, { limit: LESSONS, type, between }, page.signal);
  if (!items.length) return ui.empty("No hard cases", "Nothing is left to decide from the last search.");
  return [
    ui.hint("Deciding these teaches the most. Then search again, and it learns from your decisions."),
    await review(page, items),
  ];
}

async function decided(page) {
  const pairs = (await all(`${page.path}/matches`, page.signal)).reverse();
  return pairs.length
    ? review(page, pairs)
    : ui.empty("No decisions yet", "Pairs that are marked the same or different are kept here.");
}

export async function render(page) {
  const { tab = "", left, right, type, against, job } = page.params;
  const entry = ([name, text]) => [
    text,
    page.href("duplicates", { tab: name, type, against, job }),
    name === tab && !left,
  ];
  const results = h("div", { class: "stack" });
  const frame = [ui.tabs("Which duplicates", Object.entries(TABS).map(entry)), results];
  if (left && right) fill(results, await review(page, [{ left, right }]));
  else if (tab === "merged") fill(results, await merges(page));
  else if (tab === "decided") fill(results, await decided(page));
  else {
    const [types, last] = await Promise.all([all(`${page.path}/types`, page.signal), lastSearch(page, ["duplicates"])]);
    if (!last)
      fill(
        results,
        ui.empty(
          "No search yet",
          page.can("write")
            ? "Press Search. It needs no model and no examples, and changes nothing."
            : "Starting one takes a key that may write.",
        ),
      );
    else attempt(results, () => found(page, last, results, tab));
    frame.unshift(
      page.can("write") &&
        searchForm(page, types, last?.result?.types ?? [type ?? (types.length === 1 ? types[0].name : ""), against]),
      await runningSearch(page, ["duplicates"], last),
    );
  }
  return frame;
}
