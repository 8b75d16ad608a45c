// Where a file is dropped or chosen.

import { fill, h } from "../dom.js";
import { size } from "../format.js";
import { name, note } from "./blocks.js";
import { icon } from "./icons.js";

export function dropZone(label, formats, onFile) {
  const input = h("input", { type: "file", class: "unseen", "aria-label": label });
  const caption = h("span", {}, h("strong", {}, "Drop a file here, or choose one"), note(formats));
  const zone = h("label", { class: "drop" }, input, icon("import"), caption);
  const take = (file) => {
    fill(caption, h("strong", {}, name(file.name)), note(`${size(file.size)} · drop or choose another`));
    zone.classList.add("filled");
    onFile(file);
  };
  input.addEventListener("change", () => {
    if (input.files.length) take(input.files[0]);
    input.value = ""; // so that the same file, once mended, can be chosen again
  });
  zone.addEventListener("dragover", () => zone.classList.add("over"));
  zone.addEventListener("dragleave", () => zone.classList.remove("over"));
  zone.addEventListener("drop", ({ dataTransfer: { files } }) => {
    zone.classList.remove("over");
    if (files.length === 1) take(files[0]);
    else fill(caption, h("strong", { role: "alert" }, "Drop one file at a time"));
  });
  return zone;
}
