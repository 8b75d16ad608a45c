// Going through pairs one at a time, by mouse or by single keys.

import { all } from "../../api.js";
import { announce, fill, h, keepingFocus } from "../../dom.js";
import { count, percent, valueText } from "../../format.js";
import { tell } from "../../page.js";
import * as ui from "../../parts/blocks.js";
import { action, outlet } from "../../parts/feedback.js";
import { asStored, comparison } from "./comparison.js";
import { decide, decisionOf, merge, standing, unmerge } from "./pair.js";

const LISTED = 10;
const TONES = { same: "good", different: "bad", merged: "good", gone: "" };
const KEY_NAMES = { ArrowLeft: "←", ArrowRight: "→" };

const keyOf = ({ left, right }) => [left, right].sort().join("\0");
const stateBadge = (state) =>
  Object.hasOwn(TONES, state ?? "") && ui.badge(state === "gone" ? "deleted" : state, TONES[state]);

function lost({ conflicts, contradictions }) {
  const hidden = conflicts.map((one) => `${one.attribute ?? one.field} “${valueText(one.dropped)}”`).join(", ");
  const both =
    contradictions.length > 0 &&
    ` ${count(contradictions.length, "statement was", "statements were")} true under one name and false under the other.`;
  return (hidden && ` Its own values stand in place of ${hidden}.`) + (both || "");
}

export async function review(page, pairs) {
  const [matches, merges] = await Promise.all(
    ["matches", "merges"].map((list) => all(`${page.path}/${list}`, page.signal)),
  );
  const states = new Map([
    ...matches.map((match) => [keyOf(match), decisionOf(match)]),
    ...merges.map(({ keep, drop }) => [keyOf({ left: keep, right: drop }), "merged"]),
  ]);
  const [card, list, box, last] = [h("section", { class: "card review" }), h("div"), outlet(), outlet()];
  const [undoable, waitingKeys] = [[], []];
  let isSaving = false;
  let [at, now] = [Math.min(pairs.length - 1, Math.max(0, parseInt(page.params.at) || 0)), null];
  if (page.params.at === undefined)
    at = Math.max(
      0,
      pairs.findIndex((pair) => !states.has(keyOf(pair))),
    );

  async function show(place) {
    const pair = pairs[place];
    const read = await standing(page, pair);
    const isApart = read.entities && read.state !== "merged";
    const rows = pair.evidence?.length ? pair.evidence : isApart ? await asStored(page, read.entities) : [];
    [at, now] = [place, read];
    states.set(keyOf(pair), now.state);
    page.remember({ ...page.params, at: pairs.length > 1 ? at : null }, true);
    keepingFocus(card, () => drawPair(pair, rows));
    keepingFocus(list, drawList);
  }

  /** Does `write`, which gives what to say and how to undo it, and goes on to the next pair. */
  const move = (write) => async () => {
    try {
      const { text, undo } = await write(pairs[at], now);
      if (undo) undoable.push({ place: at, undo });
      states.set(keyOf(pairs[at]), (await standing(page, pairs[at])).state);
      fill(last, ui.hint(text));
      announce(text);
      await show(Math.min(at + 1, pairs.length - 1));
    } catch (error) {
      await show(at);
      throw error;
    }
    tell("changed");
  };

  const named = (pair) => `“${pair.left_label ?? pair.left}” and “${pair.right_label ?? pair.right}”`;

  const mark = (to) =>
    move(async (pair, { state }) => {
      await decide(page, pair, to, state);
      return {
        text: `${named(pair)} are marked ${to === "same" ? "the same" : to}.`,
        undo: () => decide(page, pair, state, to),
      };
    });

  const mergeInto = (kept) =>
    move(async (pair, { state, entities }) => {
      const [keep, drop] = [entities[kept].name, entities[1 - kept].name];
      const [keptLabel, droppedLabel] = [entities[kept].label ?? keep, entities[1 - kept].label ?? drop];
      const reply = await merge(page, keep, drop, state);
      const undo = () => unmerge(page, reply.merges[0]).then(() => decide(page, pair, state, "same"));
      return {
        text: `“${droppedLabel}” is merged into “${keptLabel}”.${lost(reply)}`,
        undo: !reply.merges[0].existing && undo,
      };
    });

  /** Takes back the last move made on this screen. */
  async function undo() {
    const own = undoable.pop();
    try {
      await own.undo();
      fill(last, ui.hint("Undone."));
      announce("Undone.");
    } finally {
      await show(own.place);
    }
    tell("changed");
  }

  /** Takes back what is stored of the pair on the screen, whoever stored it. It has no key, so no slip can do it. */
  async function withdraw() {
    try {
      await (now.merge ? unmerge(page, now.merge) : decide(page, pairs[at], "undecided", now.state));
    } finally {
      await show(at);
    }
    tell("changed");
  }

  /** Keys that are pressed during a save wait for it. If it fails they are dropped, since they were for the next pairs. */
  async function inTurn(work) {
    isSaving = true;
    try {
      await work();
    } catch (error) {
      waitingKeys.length = 0;
      throw error;
    } finally {
      setTimeout(() => {
        isSaving = false;
        while (waitingKeys.length && !isSaving) press(waitingKeys.shift());
      });
    }
  }

  function press(key) {
    if (card.isConnected) [...card.querySelectorAll("[data-key]")].find(({ dataset }) => dataset.key === key)?.click();
  }

  function command(text, key, work, usable, attributes = {}) {
    const label = [text, h("kbd", { "aria-hidden": "true" }, KEY_NAMES[key] ?? key.toUpperCase())];
    const button = action(label, box, () => inTurn(work), attributes);
    Object.assign(button, { ariaKeyShortcuts: key, disabled: !usable }).dataset.key = key;
    return button;
  }

  function drawPair(pair, rows) {
    const { state } = now;
    const open = state !== "merged" && state !== "gone";
    const mergeable = open && state !== "different";
    const turns = pairs.length > 1 && [
      command("Previous", "ArrowLeft", () => show(at - 1), at > 0, { class: "small" }),
      command("Next", "ArrowRight", () => show(at + 1), at + 1 < pairs.length, { class: "small" }),
    ];
    const decisions =
      page.can("write") &&
      ui.row(
        command("Same", "s", mark("same"), open && state !== "same"),
        command("Different", "d", mark("different"), open && state !== "different"),
        command("Merge, keep left", "l", mergeInto(0), mergeable),
        command("Merge, keep right", "r", mergeInto(1), mergeable),
        command("Undo", "u", undo, undoable.length > 0),
        (now.merge || (open && state !== "undecided")) &&
          action(now.merge ? "Undo this merge" : "Withdraw the decision", box, withdraw),
      );
    const chance =
      typeof pair.probability === "number" && ui.note(`${percent(pair.probability)} likely to be one thing`);
    const heading = h(
      "h2",
      {},
      pairs.length > 1 ? `Pair ${at + 1} of ${pairs.length.toLocaleString("en")} ` : "Side by side ",
      chance,
      " ",
      stateBadge(state),
    );
    // The buttons come first, so that they stay in one place whatever a pair's height.
    fill(
      card,
      h("header", { class: "centred" }, heading, ui.row(turns)),
      decisions,
      state === "different" &&
        page.can("write") &&
        ui.hint("These are marked different. To merge them, first withdraw that."),
      box,
      comparison(page, pair, open ? now.entities : null, rows),
      last,
    );
  }

  function drawList() {
    const first = at - (at % LISTED);
    const entry = (pair, offset) => {
      const both = h(
        "span",
        { class: "what" },
        ui.name(pair.left_label ?? pair.left),
        ui.note(" and "),
        ui.name(pair.right_label ?? pair.right),
      );
      const chance = typeof pair.probability === "number" && ui.probabilityBar(pair.probability);
      const open = () => show(first + offset).then(() => card.scrollIntoView({ block: "nearest" }));
      const attributes = {
        class: "line",
        "data-key": `pair ${first + offset}`,
        "aria-current": first + offset === at && "true",
      };
      return h(
        "li",
        {},
        action([both, h("span", {}, stateBadge(states.get(keyOf(pair)))), chance], box, open, attributes),
      );
    };
    fill(
      list,
      pairs.length > 1 &&
        ui.card(
          null,
          h("ol", { class: "candidates pairs", "aria-label": "Pairs" }, pairs.slice(first, first + LISTED).map(entry)),
        ),
    );
  }

  function shortcut(event) {
    if (
      event.ctrlKey ||
      event.metaKey ||
      event.altKey ||
      event.repeat ||
      event.target.closest("input, select, textarea, dialog")
    )
      return;
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    if (isSaving) waitingKeys.push(key);
    else press(key);
  }

  document.addEventListener("keydown", shortcut, { signal: page.signal });
  await show(at);
  return [card, list];
}
