// A picture of an entity's neighbours, by Cytoscape.js. The lists beside it say the same to a keyboard.

import { h } from "../dom.js";

const NARROW = 560;
const MOST = { wide: 16, narrow: 8 };
const LIKELY = 3;
const LABEL_LETTERS = 24;

const short = (text, most = LABEL_LETTERS) =>
  [...text].length > most ? `${[...text].slice(0, most - 1).join("")}…` : text;
const far = (fact, centre) => (fact.subject === centre ? "object" : "subject");

/** The first fact of each relation, then the second of each, so that a common relation does not crowd out the others. */
export function inTurns(facts, centre) {
  const groups = Map.groupBy(facts, (fact) => far(fact, centre) + fact.relation);
  const turns = [...groups.values()].flatMap((group) => [...group.entries()]);
  return turns.sort(([one], [other]) => one - other).map(([, fact]) => fact);
}

function elements(entity, stored, likely, most) {
  const guesses = likely.slice(0, LIKELY).map((fact) => ({ ...fact, classes: "likely" }));
  const neighbours = new Set(inTurns(stored, entity.name).map((fact) => fact[far(fact, entity.name)]));
  const wanted = new Set([...neighbours].filter((name) => name !== entity.name).slice(0, most - guesses.length));
  const shown = [...stored.filter((fact) => wanted.has(fact[far(fact, entity.name)])), ...guesses];
  const [nodes, edges] = [new Map(), new Map()];
  const node = (name, label, classes) =>
    nodes.get(name) ??
    nodes.set(name, { data: { id: `n${nodes.size}`, name, text: short(label ?? name) }, classes }).get(name);
  node(entity.name, entity.label, "centre");
  for (const fact of shown) {
    const [source, target] = ["subject", "object"].map(
      (slot) => node(fact[slot], fact[`${slot}_label`], fact.classes).data.id,
    );
    // One line for each neighbour, and one more for a guess, or the labels would hide each other.
    const key = [fact[far(fact, entity.name)], fact.classes].join("\0");
    const { data } =
      edges.get(key) ?? edges.set(key, { data: { source, target, all: [] }, classes: fact.classes }).get(key);
    if (data.source !== source) data.both ||= data.all[0] === fact.relation;
    else data.all.push(fact.relation);
    data.text = short(data.all[0]) + (data.all.length > 1 ? ` +${data.all.length - 1}` : "");
  }
  return [...nodes.values(), ...edges.values()];
}

function style(box) {
  const css = getComputedStyle(box);
  const colour = (name) => css.getPropertyValue(`--${name}`).trim();
  const text = { label: "data(text)", "font-family": css.fontFamily, "text-background-color": colour("surface") };
  const backed = { ...text, "text-background-opacity": 1, "text-background-padding": 2 };
  const line = (tone) => ({ "line-color": tone, "target-arrow-color": tone, "source-arrow-color": tone });
  const rules = {
    node: { ...backed, width: 16, height: 16, color: colour("text"), "font-size": 13, "text-events": "yes" },
    "node.below": { "text-valign": "bottom", "text-margin-y": 5 },
    "node.above": { "text-valign": "top", "text-margin-y": -5 },
    "node[name]": { "background-color": colour("accent-soft"), "border-color": colour("accent"), "border-width": 1.5 },
    "node.centre": { shape: "round-rectangle", "corner-radius": 15, height: 30, "background-color": colour("accent") },
    "node.centre[text]": { "text-valign": "center", "text-background-opacity": 0, color: colour("on-accent") },
    "node.likely": { "background-color": colour("guess-soft"), "border-color": colour("guess") },
    edge: { ...backed, ...line(colour("outline")), width: 1.3, color: colour("muted"), "font-size": 11 },
    "edge[text]": { "curve-style": "bezier", "target-arrow-shape": "triangle", "text-rotation": "autorotate" },
    "edge[?both]": { "source-arrow-shape": "triangle" },
    "edge.likely": { ...line(colour("guess")), color: colour("guess"), "line-style": "dashed" },
  };
  return Object.entries(rules).map(([selector, style]) => ({ selector, style }));
}

/** `stored` are its true facts. `suggest(facts)` adds likely ones, and `cy` is the drawing once there is one. */
export function neighbourhood(page, entity, stored) {
  const box = h("div", {
    class: "neighbourhood",
    role: "img",
    "aria-label": `Neighbours of ${entity.label ?? entity.name}`,
  });
  const library = import("../vendor/cytoscape-3.35.1.min.js");
  let [likely, drawnWidth] = [[], 0];

  async function draw() {
    const { default: cytoscape } = await library;
    const [width, height] = [box.clientWidth, box.clientHeight];
    if (!width || page.signal.aborted) return;
    box.cy?.destroy();
    const stretch = Math.min(2.2, (width - 60) / (height - 80));
    const cy = (box.cy = cytoscape({
      container: box,
      elements: elements(entity, stored, likely, width < NARROW ? MOST.narrow : MOST.wide),
      style: style(box),
      layout: { name: "preset" },
      maxZoom: 1,
      userZoomingEnabled: false, // the wheel and a finger scroll the page
      userPanningEnabled: false,
      boxSelectionEnabled: false,
      autounselectify: true,
    }));
    const centre = cy.$(".centre");
    centre.data("text", short(centre.data("text"), width < NARROW ? 10 : 16));
    centre.style("width", centre.boundingBox({ includeNodes: false }).w + 20);
    const ring = cy.nodes().not(centre);
    const around = { radius: height / 2 - 40, boundingBox: { x1: -1, y1: -1, w: 2, h: 2 }, avoidOverlap: false };
    const startAngle = ring.length > 2 ? -Math.PI / 2 : 0;
    ring.layout({ name: "circle", ...around, startAngle, transform: (_, { x, y }) => ({ x: x * stretch, y }) }).run();
    ring.forEach((node) => void node.addClass(node.position("y") < -1 ? "above" : "below"));
    cy.fit(undefined, 6);
    ring.on("tap", ({ target }) => (location.hash = page.href("entity", { name: target.data("name") })));
    ring.on("mouseover mouseout", ({ type }) => box.classList.toggle("pointing", type === "mouseover"));
  }

  const observer = new ResizeObserver(() => drawnWidth !== (drawnWidth = box.clientWidth) && draw());
  observer.observe(box);
  page.signal.addEventListener("abort", () => observer.disconnect());
  page.signal.addEventListener("abort", () => setTimeout(() => box.cy?.destroy())); // not in the midst of its own tap
  box.suggest = (facts) => {
    likely = facts;
    draw();
  };
  return box;
}
