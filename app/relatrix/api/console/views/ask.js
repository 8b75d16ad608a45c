import { tabs } from "../parts/blocks.js";
import * as compound from "./ask/compound.js";
import * as fact from "./ask/fact.js";
import * as lookup from "./ask/lookup.js";
import * as same from "./ask/same.js";
import * as steps from "./ask/steps.js";

export const title = "Ask";
export const needsGraph = true;

const MODES = { fact, steps, compound, same, lookup };

export async function render(page) {
  const chosen = Object.hasOwn(MODES, page.params.mode ?? "") ? page.params.mode : "fact";
  const entry = ([mode, { name }]) => [name, page.href("ask", mode === "fact" ? {} : { mode }), mode === chosen];
  page.heading = { lead: MODES[chosen].lead };
  return [tabs("Kind of question", Object.entries(MODES).map(entry)), await MODES[chosen].render(page)];
}
