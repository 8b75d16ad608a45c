// What the service holds of a pair of names, and the writes that change it.

import { all, get, post, send } from "../../api.js";

const STATES = { same: "true", different: "false", undecided: "absent" };

export const decisionOf = (match) => (match ? (match.same ? "same" : "different") : "undecided");

/** Its two `entities`, its `state` (as STATES, or "merged" or "gone"), and the `merge` that joined it, if one did. */
export async function standing(page, { left, right }) {
  const entity = (name) => get(`${page.path}/entity`, { name }, page.signal);
  let entities;
  try {
    entities = await Promise.all([left, right].map(entity));
  } catch (error) {
    if (error.code !== "unknown_name") throw error;
    return { state: "gone" };
  }
  const [one, other] = entities.map(({ name }) => name);
  if (one === other) {
    const merges = await all(`${page.path}/merges`, page.signal, { name: one });
    return { entities, state: "merged", merge: merges.findLast(({ drop }) => drop === left || drop === right) };
  }
  const matches = await all(`${page.path}/matches`, page.signal, { name: one });
  return { entities, state: decisionOf(matches.find((match) => match.left === other || match.right === other)) };
}

export const decide = (page, { left, right }, to, from) =>
  post(`${page.path}/matches`, {
    pairs: [{ left, right, same: to === "undecided" ? null : to === "same" }],
    expect: STATES[from],
  });

export const unmerge = (page, { id }) => send("DELETE", `${page.path}/merges/${id}`);

/** Saying "same" first shows that both still exist, and that nobody has said otherwise. Gives the service's reply. */
export async function merge(page, keep, drop, from) {
  await decide(page, { left: keep, right: drop }, "same", from);
  return post(`${page.path}/merges`, { merges: [{ keep, drop }] });
}
