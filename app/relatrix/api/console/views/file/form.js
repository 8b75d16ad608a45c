// Choosing a job, its files and its options.

import { fill, h } from "../../dom.js";
import * as ui from "../../parts/blocks.js";
import { dropZone } from "../../parts/drop.js";
import { action, outlet } from "../../parts/feedback.js";
import { forecastQuestion } from "../../parts/forecast-question.js";
import { optionsForm } from "../import/options.js";
import { Picks } from "../import/picks.js";
import { namesInFile } from "./names.js";

const SHEETS = "CSV, Excel, ODS, Parquet or JSON Lines";
const JOBS = {
  fill: ["Fill blanks", "Where the rest tells"],
  clean: ["Mend errors", "Typos, formats, sums"],
  dedupe: ["Find duplicates", "Rows that are one thing"],
  match: ["Match two lists", "Rows that both have"],
  forecast: ["Forecast", "From dated events"],
};
const READING = "missing decimal dates sheet skip_lines delimiter quotes comments encoding on_error".split(" ");
const SURENESS = { "": "More likely than not", 0.9: "At least 90% sure", 0.99: "At least 99% sure" };

export class JobForm {
  files = {};
  picks = new Picks(); // what a remedy has said of the header or a column
  options = optionsForm(READING);
  question = forecastQuestion();

  /** `run(kind, files, params)` starts the job. `outdated()` hears when the last result no longer fits the form. */
  constructor(page, kind, run, outdated) {
    Object.assign(this, { page, kind, run, outdated, errors: outlet() });
    const zone = (role, label, formats) => dropZone(label, formats, (file) => this.take(role, file));
    this.zones = {
      file: zone("file", "File for the job", `${SHEETS}. For a forecast, also SQLite.`),
      right: zone("right", "Second list", `The second list: ${SHEETS}`),
    };
    this.sureness = ui.select(SURENESS, "");
    this.surenessField = ui.field("Take rows for one thing if", this.sureness);
    this.submit = action("", this.errors, () => this.start(), { type: "submit", class: "primary" });
    const choices = h("div", { class: "choices jobs", role: "radiogroup", "aria-label": "Job" });
    fill(choices, Object.entries(JOBS).map(this.choice));
    const go = h("div", { class: "question" }, this.surenessField, this.submit);
    const main = h("form", { class: "stack" }, choices, Object.values(this.zones), this.question.element, go);
    this.element = ui.card(null, main, this.errors, this.options.form);
    this.draw();
  }

  choice = ([kind, [name, about]]) => {
    const onchange = () => {
      this.kind = kind;
      this.changed();
    };
    const input = h("input", { type: "radio", name: "job", checked: kind === this.kind, onchange });
    return h("label", {}, input, h("span", {}, name, ui.note(about)));
  };

  take(role, file) {
    if (role === "file") {
      this.picks = new Picks();
      this.options.form.reset();
    }
    this.files[role] = file;
    this.changed();
  }

  changed() {
    const { file } = this.files;
    fill(this.errors);
    this.outdated();
    this.draw();
    if (this.kind !== "forecast" || !file || this.named === file) return;
    this.named = file;
    namesInFile(this.page, file).then((tables) => this.named === file && this.question.offer(tables));
  }

  draw() {
    const { kind } = this;
    this.zones.right.hidden = kind !== "match";
    this.surenessField.hidden = kind !== "match" && kind !== "dedupe";
    this.question.element.hidden = this.question.element.disabled = kind !== "forecast";
    fill(this.submit, JOBS[kind][0]);
  }

  start() {
    const { file, right } = this.files;
    if (!file) throw new Error("Choose a file first.");
    if (this.kind === "match" && !right) throw new Error("Choose the second list too.");
    const { header, key, kinds, links } = this.picks.options();
    const params = { ...this.options.values(), header, key, kinds, links };
    if (!this.surenessField.hidden) params.min_probability = this.sureness.value;
    if (this.kind === "forecast") Object.assign(params, this.question.values());
    return this.run(this.kind, this.kind === "match" ? { left: file, right } : { file }, params);
  }

  /** A remedy sets an option, and runs the job again. */
  remedyControls() {
    const isColumn = (name) => /^\w+$/.test(name) && name !== "COLUMN"; // no rows are at hand to look in
    return { picks: this.picks, options: this.options, changed: () => this.submit.click(), isColumn };
  }
}
