// Builds elements. A string is always a text node and never markup, so users' names stay text.

const SVG = "http://www.w3.org/2000/svg";
let lastId = 0;

const present = (value) => value !== null && value !== undefined && value !== false;

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (present(value)) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** An HTML element: h("p", { class: "hint", onclick }, "text", child, [more], condition && other). */
export const h = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS(SVG, tag), attributes, children);

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(present));
  return element;
}

export const newId = () => `part-${++lastId}`;

/** Tells screen readers of a change that moved no focus. */
export function announce(text) {
  document.getElementById("announcer").textContent = text;
}

/** Runs `redraw`, and gives the focus back to the control in `box` that has the same `data-key` as before. */
export function keepingFocus(box, redraw) {
  const key = box.contains(document.activeElement) && document.activeElement.dataset.key;
  redraw();
  if (key) [...box.querySelectorAll("[data-key]")].find((control) => control.dataset.key === key)?.focus();
}

/** A box that holds draw(width), drawn again whenever its width changes, so text keeps its size. */
export function responsive(draw) {
  const box = h("div", { class: "drawing" });
  let drawnWidth = 0;
  const observer = new ResizeObserver(() => requestAnimationFrame(() => box.redraw(false)));
  box.redraw = (always = true) => {
    const width = box.clientWidth;
    if (width && (always || width !== drawnWidth)) fill(box, draw(width));
    drawnWidth = width;
  };
  observer.observe(box);
  return box;
}
