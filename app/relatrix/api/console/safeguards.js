// Slips of the hand that must do no harm, on any screen.

function swallow(event) {
  event.preventDefault();
  event.stopPropagation();
}

export function installSafeguards() {
  const before = (type, listener) => window.addEventListener(type, listener, { capture: true });
  // A button often gives its place to another, such as Undo, which a double click or a held key would then press.
  before("click", (event) => event.detail > 1 && event.target.closest("button") && swallow(event));
  before("keydown", (event) => event.repeat && event.key === "Enter" && swallow(event));
  // The browser cannot point at a bad value that is folded away.
  before("invalid", (event) => event.target.closest("details")?.setAttribute("open", ""));
  // A file dropped beside the drop zone must not replace the console.
  for (const type of ["dragover", "drop"]) {
    window.addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
  }
}
