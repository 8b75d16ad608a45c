// The buttons that store a statement as true or false, delete it, or undo that. Each write says what it replaces.

import { get, post } from "../api.js";
import { announce, fill, h } from "../dom.js";
import { sentence } from "../format.js";
import { tell } from "../page.js";
import { badge, notice } from "./blocks.js";
import { action } from "./feedback.js";

const MOVES = {
  absent: { Accept: "true", Reject: "false" },
  true: { "Mark false": "false", Delete: "absent" },
  false: { "Mark true": "true", Delete: "absent" },
};
const DONE = {
  Accept: "accepted",
  Reject: "rejected",
  "Mark true": "marked true",
  "Mark false": "marked false",
  Delete: "deleted",
};
export const STATES = { true: "stored as true", false: "stored as false", absent: "not stored" };

export const bare = ({ subject, relation, object }) => ({ subject, relation, object });

/** Of a listed fact, or of the verdict on a statement. */
export const stateOf = ({ known = true, holds }) => (known && typeof holds === "boolean" ? String(holds) : "absent");

export async function storedState(page, fact) {
  try {
    return stateOf((await get(`${page.path}/facts`, bare(fact))).items[0] ?? {});
  } catch (error) {
    if (error.code !== "unknown_name") throw error;
    return "absent";
  }
}

export function writeState(page, fact, state, expect) {
  const [route, holds] = state === "absent" ? ["facts/delete"] : ["facts", state === "true"];
  return post(`${page.path}/${route}`, { facts: [{ ...bare(fact), holds }], expect });
}

/**
 * Gives a `status` badge and the `buttons`. Errors go to `box`. In a list of `stored` facts one may be deleted, and
 * being true needs no badge. `onWritten(state)` hears of each write.
 */
export function decision(page, fact, state, box, { stored = false, onWritten = () => {} } = {}) {
  const [status, buttons] = [h("span", { class: "status" }), h("span", { class: "decisions" })];

  /** `made` is the user's own last move, which may be undone: { verb, from }. */
  function draw(made) {
    status.dataset.state = state;
    const resting = {
      true: !stored && badge("stored"),
      false: badge("false", "bad"),
      absent: stored && badge("deleted"),
    };
    fill(status, made ? badge(DONE[made.verb], state === "true" ? "good" : "bad") : resting[state]);
    const offered = Object.entries(MOVES[state]).filter(([verb]) => stored || verb !== "Delete");
    const moves = made ? [["Undo", made.from]] : offered;
    fill(buttons, page.can("write") && moves.map(([verb, to]) => move(verb, to)));
  }

  const move = (verb, to) =>
    action(verb, box, () => write(verb, to), { class: "small", "aria-label": `${verb}: ${sentence(fact)}` });

  async function write(verb, to) {
    const from = state;
    let made = verb === "Undo" ? null : { verb, from };
    try {
      await writeState(page, fact, to, from);
      state = to;
      announce(`${sentence(fact)} is ${STATES[state]}.`);
    } catch (error) {
      if (error.code !== "not_as_expected") throw error;
      [state, made] = [await storedState(page, fact), null];
      fill(box, notice("bad", `Someone changed this meanwhile: it is now ${STATES[state]}. Nothing was overwritten.`));
    }
    const hadFocus = buttons.contains(document.activeElement);
    draw(made);
    onWritten(state);
    if (hadFocus) buttons.firstChild.focus();
    tell("changed");
  }

  draw(null);
  return { status, buttons };
}
