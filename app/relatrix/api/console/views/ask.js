import { tabs } from "../parts/blocks.js";
import * as fact from "./ask/fact.js";
import * as same from "./ask/same.js";
import * as steps from "./ask/steps.js";

export const title = "Ask";
export const needsGraph = true;

const MODES = { fact, steps, same };

export async function render(page) {
  const chosen = Object.hasOwn(MODES, page.params.mode ?? "") ? page.params.mode : "fact";
  const entry = ([mode, { name }]) => [name, page.href("ask", mode === "fact" ? {} : { mode }), mode === chosen];
  page.heading = { lead: MODES[chosen].lead };
  return [tabs("Kind of question", Object.entries(MODES).map(entry)), await MODES[chosen].render(page)];
}
