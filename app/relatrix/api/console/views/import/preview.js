// How a file would be read, and the controls that change it. Each change reads it again, and stores nothing.

import { graphPath, latestOnly, send } from "../../api.js";
import { announce, fill, h, keepingFocus } from "../../dom.js";
import { count } from "../../format.js";
import * as ui from "../../parts/blocks.js";
import { action, outlet, problem } from "../../parts/feedback.js";
import { tally } from "../../parts/outcome.js";
import { changesIn, modeChoice } from "./changes.js";
import { entityGrid, factGrid, partsOf, ROLES_EXPLAINED, schema } from "./grid.js";
import { optionsForm } from "./options.js";
import { Picks } from "./picks.js";
import { withRemedies } from "./remedies.js";
import { tablesWith } from "./stored-tables.js";

const TYPING_MS = 300;
const FACTS_SHOWN = 3;
const LAYOUTS = {
  edges: ["A fact", "Such as Spain, borders, France"],
  table: ["An entity", "Such as a customer, with its details"],
};
const RDF = ["nt", "nq", "ttl", "trig", "rdfxml", "jsonld"];

function firstFacts({ preview }, most) {
  const line = (fact) =>
    h(
      "li",
      { class: "statement" },
      ui.name(fact.subject),
      " ",
      h("i", {}, ui.name(fact.relation)),
      " ",
      ui.name(fact.object),
      !fact.holds && [" ", ui.badge("false", "bad")],
    );
  return (
    preview.length > 0 &&
    h(
      "div",
      {},
      h("h3", {}, "It gives facts such as"),
      h("ul", { class: "clues", "aria-label": "First facts" }, preview.slice(0, most).map(line)),
    )
  );
}

export class Preview {
  picks = new Picks();
  options = optionsForm();
  samples = [];
  read = null; // the last reading that worked

  /** `store(graph, file, params, revision)` does the import itself, if the graph still has that revision. */
  constructor(page, target, store) {
    Object.assign(this, { target, store, nextSignal: latestOnly(page.signal), errors: outlet() });
    [this.summary, this.go, this.messages, this.grids] = [
      h("div"),
      h("div"),
      h("div", { class: "stack" }),
      h("div", { class: "stack" }),
    ];
    this.relation = ui.textBox({ placeholder: "Such as borders", oninput: () => this.nameRelation() });
    this.relationField = Object.assign(ui.field("Relation for every row", this.relation), { hidden: true });
    [this.layouts, this.stored] = [h("div", { class: "stack" }), h("div", { class: "stack" })];
    const header = h(
      "header",
      { class: "centred" },
      h("div", {}, h("h2", {}, "How it will be read"), this.summary),
      this.go,
    );
    this.element = ui.card(
      null,
      header,
      this.errors,
      this.messages,
      this.stored,
      this.layouts,
      this.relationField,
      this.grids,
      this.options.form,
    );
    this.options.form.addEventListener("input", this.changed);
  }

  take(file) {
    this.file = file;
    this.readAgain();
  }

  /** Stops a reading that is under way. */
  close() {
    clearTimeout(this.timer);
    this.nextSignal();
  }

  readAgain() {
    this.asked = null;
    this.changed();
  }

  isColumn = (name) => this.samples.some(({ columns }) => columns.includes(name));

  nameRelation() {
    Object.assign(this.picks, { relation: this.relation.value, layout: "edges" });
    this.changed();
  }

  // Any change takes the Import button away at once, so only what was previewed can be stored.
  changed = () => {
    const [graph, params] = [
      this.target.name(),
      { filename: this.file.name, ...this.options.values(), ...this.picks.options() },
    ];
    const fault = this.target.fault() ?? this.picks.lacking();
    if (this.asked === (this.asked = JSON.stringify([graph, params, fault, this.picks.roles]))) return;
    const signal = this.nextSignal();
    clearTimeout(this.timer);
    [this.go, this.errors].forEach((box) => fill(box));
    fill(this.summary, !fault && ui.busy("Reading the file…"));
    if (fault) fill(this.messages, ui.notice("warn", fault));
    else this.timer = setTimeout(() => this.dryRun(graph, params, signal), TYPING_MS);
    if (this.picks.roles) this.draw();
  };

  async dryRun(graph, params, signal) {
    const { file } = this;
    try {
      const report = await (
        await send("POST", `${graphPath(graph)}/imports`, { params: { ...params, dry_run: true }, file, signal })
      ).json();
      [this.read, this.samples] = [report, report.samples];
      const isEmpty = report.warnings.some(({ code }) => code === "no_facts");
      const where = this.target.isNew() ? `the new graph “${graph}”` : `“${graph}”`;
      fill(this.summary, ui.hint(`${tally(report)}, into ${where}`));
      fill(
        this.go,
        !isEmpty &&
          action("Import", this.errors, () => this.store(graph, file, params, report.revision), { class: "primary" }),
      );
      const bad = report.bad_rows.map(({ line, detail }) =>
        h("li", {}, withRemedies("plain", { detail: `Line ${line}: ${detail}` })),
      );
      const skipped =
        bad.length > 0 &&
        h(
          "details",
          {},
          h("summary", {}, `${count(bad.length, "row")} that cannot be read`),
          h("ul", { class: "bare stack" }, bad),
        );
      fill(
        this.messages,
        report.warnings.map((warning) => withRemedies("warn", warning, this)),
        skipped,
      );
      announce(`Preview ready: ${tally(report)}.`);
      this.drawStored(report);
      this.offerStoredTables(report, signal);
    } catch (error) {
      if (signal.aborted) return;
      this.samples = error.samples ?? [];
      fill(this.summary, ui.hint("It cannot be imported until this is settled."));
      fill(this.messages, error.status === 422 ? withRemedies("bad", error, this) : problem(error));
      this.drawStored(null);
    }
    this.draw();
  }

  /** For a table that the graph has: what would change, and the mode. With no `report`, the file was refused. */
  drawStored(report) {
    const { picks } = this;
    const known = report?.tables.filter(({ remembered }) => remembered) ?? [];
    const onPick = (mode) => {
      picks.mode = mode;
      this.changed();
    };
    const usual = report && (report.samples.length ? "update" : "replace"); // a database has no samples
    const names = known.map(({ type }) => `“${type}”`).join(", ");
    keepingFocus(this.element, () =>
      fill(
        this.stored,
        known.length > 0 && h("h3", {}, `What it does to the stored ${names}`),
        (known.length > 0 || picks.mode) && modeChoice(picks.mode ?? usual, onPick),
        known.length > 0 && changesIn(report),
      ),
    );
  }

  /** A file that would be a new table may be next month's rows of a stored one. */
  async offerStoredTables({ tables, samples }, signal) {
    if (tables.length !== 1 || tables[0].remembered || samples.length !== 1) return;
    const found = await tablesWith(samples[0].columns, this.target.candidates(), signal);
    const offer = ({ graph, table }) =>
      ui.button(
        `Import into “${table.type}” of “${graph}”`,
        () => {
          this.options.set("type", table.type);
          this.options.set("prefix", table.prefix);
          this.target.choose(graph);
        },
        { class: "small" },
      );
    if (found.length && !signal.aborted)
      fill(
        this.stored,
        ui.notice("warn", "A stored table has the same columns. Are these its rows?", found.map(offer)),
      );
  }

  setLayout(layout) {
    this.picks = Object.assign(new Picks(), { layout, header: this.picks.header });
    [this.read, this.relation.value] = [null, ""];
    this.options.keepOnly(layout);
    this.changed();
  }

  drawLayouts(layout, sample) {
    const choice = ([value, [name, about]]) => {
      const input = h("input", {
        type: "radio",
        name: "layout",
        checked: value === layout,
        "data-key": value,
        onchange: () => this.setLayout(value),
      });
      return h("label", {}, input, h("span", {}, `Each row is ${name.toLowerCase()}`, ui.note(about)));
    };
    const onchange = ({ target }) => {
      this.picks.header = target.checked;
      this.changed();
    };
    const isKeyed = ["json", "jsonl", "parquet"].includes(this.read?.format);
    return [
      h(
        "div",
        { class: "choices", role: "radiogroup", "aria-label": "What a row is" },
        Object.entries(LAYOUTS).map(choice),
      ),
      !isKeyed &&
        ui.checkbox("The first row names the columns", { checked: sample.header, "data-key": "header", onchange }),
    ];
  }

  draw() {
    const { picks, read, samples, changed } = this;
    const layout = picks.layout ?? samples[0]?.layout ?? read?.layout ?? "edges";
    const sheet = samples.find((sample) => sample.sheet === read?.sheet) ?? samples[0];
    const shown = layout === "edges" ? samples.filter((sample) => sample === sheet) : samples;
    const columnPicks = (sample) => picks.columnsOf(samples.length > 1 ? sample.sheet : "");
    const asTable = () => {
      picks.layout = "table";
      changed();
    };
    const grid = (sample) => {
      const table = read?.tables.find((one) => one.sheet === sample.sheet);
      if (layout === "table" && read?.tables.length && !table) return null;
      const title = samples.length > 1 && h("h3", {}, "Sheet ", ui.name(sample.sheet));
      return [
        title,
        layout === "edges"
          ? factGrid(sample, read, picks, changed)
          : entityGrid(sample, table, columnPicks(sample), asTable),
      ];
    };
    keepingFocus(this.element, () => {
      fill(this.layouts, sheet && this.drawLayouts(layout, sheet));
      const whole = !sheet && read?.tables.length > 0 && schema(read.tables);
      fill(
        this.grids,
        shown.map(grid),
        sheet && ui.hint(ROLES_EXPLAINED[layout]),
        whole,
        read && this.go.firstChild && firstFacts(read, sheet || whole ? FACTS_SHOWN : Infinity),
      );
    });
    const unrelated = sheet ? !partsOf(sheet, read, picks).includes("relation") : !read || picks.relation;
    this.relationField.hidden = !(layout === "edges" && unrelated);
    this.options.offer(
      sheet ? layout : read && (RDF.includes(read.format) ? "rdf" : read.layout === "table" ? "database" : "network"),
    );
  }
}
