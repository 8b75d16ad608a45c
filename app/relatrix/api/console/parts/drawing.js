// Draws one piece of evidence: stored facts as solid arrows, and the statement they support as a dashed one.

import { responsive, svg } from "../dom.js";
import { sentence } from "../format.js";

const NODE_HEIGHT = 30;
const NODE_PADDING = 12;
const LABEL_ROOM = 28; // around a relation's name, for the arrow's ends
const ARC_ROOM = 38;
const STEP_DOWN = 76;
const GAP = 14;
const measurer = document.createElement("canvas").getContext("2d");

function textWidth(text) {
  measurer.font = `500 13px ${getComputedStyle(document.body).fontFamily}`;
  return measurer.measureText(text).width;
}

/** The facts under the drawing give every name in full, so a long one may be shortened here. */
function label(text, room, attributes) {
  const letters = [...text];
  let shown = text;
  for (let kept = Math.min(letters.length, Math.floor(room / 4)); textWidth(shown) > room && kept > 1; kept--) {
    // The end stays, since IRIs differ there.
    shown = `${letters.slice(0, kept >> 1).join("")}…${letters.slice(-(kept >> 1)).join("")}`;
  }
  return svg("text", attributes, shown !== text && svg("title", {}, text), shown);
}

/** Joins facts end to end into chains of { names, steps }, starting at the statement's subject where one can. */
function chainsOf(facts, statement) {
  const left = [...facts];
  const touches = (name) => (fact) => fact.subject === name || fact.object === name;
  const chains = [];
  while (left.length) {
    const start = left.some(touches(statement.subject)) ? statement.subject : left[0].subject;
    const chain = { names: [start], steps: [] };
    for (let at; (at = left.findIndex(touches(chain.names.at(-1)))) >= 0;) {
      const [fact] = left.splice(at, 1);
      const backwards = fact.subject !== chain.names.at(-1);
      chain.steps.push({ relation: fact.relation, backwards });
      chain.names.push(backwards ? fact.subject : fact.object);
      if (chain.names.at(-1) === statement.object) break;
    }
    chains.push(chain);
  }
  const joining = chains.find(({ names }) => names[0] === statement.subject && names.at(-1) === statement.object);
  if (joining) joining.implies = statement.relation;
  else
    chains.push({
      names: [statement.subject, statement.object],
      steps: [{ relation: statement.relation, implied: true }],
    });
  return chains;
}

function arrow(path, [x, y], degrees, implied) {
  const head = svg("polygon", { points: "0,0 -8,-4 -8,4", transform: `translate(${x} ${y}) rotate(${degrees})` });
  return svg("g", { class: implied ? "arrow implied" : "arrow" }, svg("path", { d: path }), head);
}

function step({ backwards, implied }, from, to, degrees) {
  return arrow(`M${from}L${to}`, backwards ? from : to, backwards ? degrees + 180 : degrees, implied);
}

function node(text, x, y, width, isEnd) {
  const box = svg("rect", { x, y, width, height: NODE_HEIGHT, rx: NODE_HEIGHT / 2 });
  const place = { x: x + width / 2, y: y + NODE_HEIGHT / 2 + 4.5, "text-anchor": "middle" };
  return svg("g", { class: isEnd ? "node end" : "node" }, box, label(text, width - 2 * NODE_PADDING + 1, place));
}

const relationClass = (implied) => (implied ? "relation implied" : "relation");
const nodeWidth = (text) => Math.max(NODE_HEIGHT + GAP, textWidth(text) + 2 * NODE_PADDING);
const stepWidth = ({ relation }) => textWidth(relation) + LABEL_ROOM;
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const widthAcross = (chain) => sum(chain.names.map(nodeWidth)) + sum(chain.steps.map(stepWidth));

function across(chain, width) {
  const spare = Math.min(70, (width - widthAcross(chain)) / chain.steps.length);
  const middle = NODE_HEIGHT / 2 + 6;
  const centres = [];
  let x = 0;
  const parts = chain.names.map((text, at) => {
    const drawn = [node(text, x, 6, nodeWidth(text), chain.ends[at])];
    centres.push(x + nodeWidth(text) / 2);
    x += nodeWidth(text);
    const next = chain.steps[at];
    if (next) {
      const length = stepWidth(next) + spare;
      const place = { x: x + length / 2, y: middle - 8, "text-anchor": "middle", class: relationClass(next.implied) };
      drawn.push(step(next, [x + 3, middle], [x + length - 3, middle], 0), label(next.relation, length, place));
      x += length;
    }
    return drawn;
  });
  const bottom = NODE_HEIGHT + 9;
  if (!chain.implies) return { parts, height: bottom };
  const [from, to, low] = [centres[0], centres.at(-1), bottom + 22];
  const path = `M${from} ${bottom}v10q0 12 12 12H${to - 12}q12 0 12 -12V${bottom}`;
  const place = { x: (from + to) / 2, y: low + 17, "text-anchor": "middle", class: relationClass(true) };
  parts.push(
    arrow(path, [to, bottom], -90, true),
    label(chain.implies, Math.min(from + to, 2 * width - from - to), place),
  );
  return { parts, height: low + 22 };
}

function down(chain, width) {
  const left = chain.implies ? ARC_ROOM + GAP : 0;
  const x = left + 22;
  const parts = chain.names.map((text, at) => {
    const top = at * STEP_DOWN;
    const next = chain.steps[at];
    const place = { x: x + 12, y: top + (STEP_DOWN + NODE_HEIGHT) / 2 + 4, class: relationClass(next?.implied) };
    return [
      node(text, left, top, Math.min(nodeWidth(text), width - left), chain.ends[at]),
      next && step(next, [x, top + NODE_HEIGHT + 3], [x, top + STEP_DOWN - 3], 90),
      next && label(next.relation, width - place.x, place),
    ];
  });
  const height = chain.steps.length * STEP_DOWN + NODE_HEIGHT;
  if (chain.implies) {
    const [top, bottom, side] = [NODE_HEIGHT / 2, height - NODE_HEIGHT / 2, 22];
    const path = `M${left - 3} ${top}H${side + 12}q-12 0 -12 12V${bottom - 12}q0 12 12 12H${left - 3}`;
    const place = {
      transform: `translate(13 ${height / 2}) rotate(-90)`,
      "text-anchor": "middle",
      class: relationClass(true),
    };
    parts.push(arrow(path, [left - 3, bottom], 0, true), label(chain.implies, height, place));
  }
  return { parts, height };
}

export function drawing(facts, statement) {
  const ends = (fact) => ["subject", "object"].map((slot) => [fact[slot], fact[`${slot}_label`]]);
  const labels = new Map(facts.flatMap(ends));
  const chains = chainsOf(facts, statement).map((chain) => ({
    ...chain,
    names: chain.names.map((name) => labels.get(name) ?? name),
    ends: chain.names.map((name) => name === statement.subject || name === statement.object),
  }));
  const description = `${facts.map(sentence).join(", and ")}, which suggests ${sentence(statement)}`;
  return responsive((width) => {
    const room = width - 2; // outlines reach a pixel past their shapes
    let top = 1;
    const groups = chains.map((chain) => {
      const { parts, height } = (widthAcross(chain) <= room ? across : down)(chain, room);
      const group = svg("g", { transform: `translate(1 ${top})` }, parts);
      top += height + GAP;
      return group;
    });
    return svg("svg", { class: "paths", width, height: top - GAP + 1, role: "img", "aria-label": description }, groups);
  });
}
