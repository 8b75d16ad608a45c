import { graphPath, latestOnly, send } from "../api.js";
import { announce, fill, h } from "../dom.js";
import { count, size, words } from "../format.js";
import * as ui from "../parts/blocks.js";
import { combobox } from "../parts/combobox.js";
import { icon } from "../parts/icons.js";

export const title = "Import";
export const lead = "Turn a file into facts. You see how it will be read before anything is stored.";
export const needsGraph = false;

const GRAPH_NAME = /^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$/;
const FORMATS = "csv tsv sif json jsonl xlsx xls ods parquet graphml gml obo nt ttl rdfxml jsonld".split(" ");
const DELIMITERS = { ",": "comma", ";": "semicolon", "\t": "tab", "|": "pipe", " ": "space" };
const SLOTS = ["Subject", "Relation", "Object"];
const TYPING_MS = 350;

function graphNameFor(file) {
  const stem = file.name
    .replace(/(\.[^.]+)?(\.gz)?$/i, "")
    .normalize("NFKD")
    .replace(/\p{M}/gu, "");
  return (
    stem
      .replace(/[^\w.-]+/g, "-")
      .replace(/^[_.-]+|-+$/g, "")
      .slice(0, 64) || "graph"
  );
}

function dropZone(onFile) {
  const input = h("input", { type: "file", class: "unseen", "aria-label": "File to import" });
  const caption = h(
    "span",
    {},
    h("strong", {}, "Drop a file here, or choose one"),
    h("small", {}, "CSV, TSV, Excel, ODS, Parquet, JSON, GraphML, GML, OBO, SIF or RDF, also gzipped"),
  );
  const zone = h("label", { class: "drop" }, input, icon("import"), caption);
  const take = (file) => {
    fill(caption, h("strong", {}, ui.name(file.name)), h("small", {}, `${size(file.size)} · drop or choose another`));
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

// The labels are the API's names for the options, because its messages use those.
function readingOptions() {
  const text = (name, placeholder = "Detect") =>
    h("input", { name, placeholder, autocomplete: "off", spellcheck: "false" });
  const choice = (name, choices) => ui.select(name, { "": "Detect", ...choices });
  const each = (values) => Object.fromEntries(values.map((value) => [value, value]));
  const fields = [
    ui.field("Columns", text("columns"), "Subject, relation, object: such as 1,3,2"),
    ui.field("Relation", text("relation", ""), "For a file with no relation column"),
    ui.field("Holds", text("holds"), "The column that marks rows true or false"),
    ui.field("Header", choice("header", { true: "true: the first row is one", false: "false: there is none" })),
    ui.field("Skip lines", h("input", { name: "skip_lines", type: "number", min: 0, placeholder: "0" })),
    ui.field("Sheet", text("sheet")),
    ui.field("Format", choice("format", each(FORMATS))),
    ui.field("Encoding", text("encoding")),
    ui.field("Delimiter", choice("delimiter", each(Object.values(DELIMITERS)))),
    ui.field("Quotes", choice("quotes", { strip: "strip: they wrap cells", keep: "keep: they belong to names" })),
    ui.field("Comments", choice("comments", { true: "true: # starts a comment", false: "false: # is part of a name" })),
    ui.field("Comment", text("comment", ""), "What else starts a comment, such as !"),
    ui.field("Prefixes", text("prefixes", ""), "Before subjects and objects: Shop:,Town:"),
    ui.field("Missing", text("missing", ""), "Texts that mean no value: NULL,NA"),
    ui.field("Split", text("split", ""), "What separates a list in a cell"),
    ui.field("Base", text("base", "For relative IRIs in RDF")),
    ui.field("Layout", choice("layout", { edges: "edges: a row is a fact", table: "table: a row is an entity" })),
    ui.field("Key", text("key"), "The column that names each entity"),
    ui.field("Label", text("label"), "The column to show each entity by"),
    ui.field("Type", text("type")),
    ui.field("Links", text("links", ""), "Where cells name other entities: A,B"),
    ui.field("Kinds", text("kinds"), "Such as zip:category,note:text"),
    ui.field("Ignore", text("ignore", ""), "Columns to leave out: A,B"),
    ui.field("Prefix", text("prefix", ""), "Before each key"),
    ui.field("Decimal", choice("decimal", each(["point", "comma"]))),
    ui.field("Dates", choice("dates", each(["day_first", "month_first"]))),
  ];
  const switches = ui.row(
    ui.checkbox("On error, skip the row", { name: "on_error", value: "skip" }),
    ui.checkbox("Keep RDF literals", { name: "literals", value: "keep" }),
    ui.checkbox("Leave out nodes' attributes", { name: "attributes", value: "false" }),
    ui.checkbox("Both ways", { name: "both_ways", value: "true" }),
    ui.checkbox("Unwrap names", { name: "unwrap", value: "true" }),
    ui.checkbox("Flatten OWL restrictions", { name: "restrictions", value: "flatten" }),
  );
  return h("details", {}, h("summary", {}, "Reading options"), h("div", { class: "fields" }, fields), switches);
}

const warnings = (report) => report.warnings.map((warning) => ui.notice("warn", warning.detail));

const tally = (report) =>
  (report.entities ? `${count(report.entities, "entity", "entities")}, ` : "") +
  `${count(report.added - report.changed, "new fact")}, ` +
  (report.changed ? `${report.changed.toLocaleString("en")} turned true or false, ` : "") +
  `${report.existing.toLocaleString("en")} already stored or repeated, ` +
  `${report.skipped.toLocaleString("en")} skipped`;

function example() {
  const rows = [
    ["Spain", "borders", "France"],
    ["Spain", "located_in", "Europe"],
  ];
  const advice = "One fact to a row. The usual headers are recognised, in any order, and other columns are left out.";
  return ui.card("What a table of facts looks like", ui.table(SLOTS, rows, "triples"), ui.hint(advice));
}

function preview(report) {
  const read = [
    ["Format", report.format],
    ["Sheet", report.sheet],
    ["Encoding", report.encoding],
    ["Delimiter", DELIMITERS[report.delimiter] ?? report.delimiter],
    ["Header row", report.header === null ? null : report.header ? "yes" : "no"],
    ...Object.entries(report.columns ?? {}).map(([slot, column]) => [`${words(slot)} column`, column]),
    ["Unused columns", report.ignored_columns.join(", ") || null],
  ];
  const cells = (fact) => [
    ui.name(fact.subject),
    ui.name(fact.relation),
    [ui.name(fact.object), !fact.holds && [" ", ui.badge("false", "bad")]],
  ];
  return [
    ui.figures(
      read.filter(([, value]) => value !== null),
      "compact",
    ),
    warnings(report),
    report.preview.length > 0 && ui.table(SLOTS, report.preview.map(cells), "triples"),
  ];
}

export function render(page) {
  const nextSignal = latestOnly(page.signal);
  const matching = async (text) => page.graphs.filter(({ name }) => name !== text).slice(0, 20);
  const target = combobox(matching, page.signal);
  const [targetNote, result] = [h("span"), h("div", { class: "stack" }, example())];
  const [refusal, outlet] = [h("div", { class: "outlet" }), h("div", { class: "outlet" })];
  const options = readingOptions();
  const form = h("form", { class: "card", hidden: true }, ui.field("Into graph", target, targetNote), options);
  let file, timer, shownFor;

  const settings = () => ({
    graph: target.value,
    params: { filename: file.name, ...Object.fromEntries(new FormData(form)) },
  });

  async function upload({ graph, params }, dryRun, signal) {
    const path = `${graphPath(graph)}/imports`;
    return (await send("POST", path, { params: { ...params, dry_run: dryRun }, file, signal })).json();
  }

  async function store(chosen) {
    fill(outlet, ui.busy("Importing…"));
    zone.inert = form.inert = true;
    const report = await upload(chosen, false).finally(() => (zone.inert = form.inert = false));
    await page.refresh(chosen.graph);
    page.remember({});
    const next = ui.link(
      page.href("train"),
      page.graph?.model_version ? "Update the model" : "Train a model",
      "primary",
    );
    const done = `Imported into “${chosen.graph}”: ${tally(report)}.`;
    form.hidden = true;
    fill(outlet);
    fill(result, ui.notice("good", done, next), warnings(report));
    announce(done);
    next.focus();
  }

  async function read(chosen, signal) {
    try {
      const report = await upload(chosen, true, signal);
      const button = ui.action("Import", outlet, () => store(chosen), { class: "primary" });
      const heading = h("header", {}, h("div", {}, h("h2", {}, "How it will be read"), ui.hint(tally(report))), button);
      fill(refusal);
      fill(result, ui.card(null, heading, outlet, preview(report)));
      announce(`Preview ready: ${tally(report)}.`);
    } catch (error) {
      if (signal.aborted) return;
      if (error.status === 422) options.open = true;
      fill(result);
      fill(refusal, ui.problem(error));
    }
  }

  // Any change takes the Import button away at once, so only what was previewed can be stored.
  function changed() {
    const chosen = settings();
    if (JSON.stringify(chosen) === shownFor) return;
    shownFor = JSON.stringify(chosen);
    clearTimeout(timer);
    const signal = nextSignal();
    const existing = page.graphs.find(({ name }) => name === chosen.graph);
    fill(targetNote, existing ? `Adds to its ${count(existing.facts, "fact")}.` : "A new graph.");
    fill(outlet);
    if (!GRAPH_NAME.test(chosen.graph)) {
      return fill(
        result,
        ui.notice(
          "warn",
          "Name the graph with up to 64 letters, digits, _ . and -, starting with a letter or a digit.",
        ),
      );
    }
    fill(result, ui.busy("Reading the file…"));
    timer = setTimeout(() => read(chosen, signal), TYPING_MS);
  }

  form.addEventListener("input", changed);
  form.addEventListener("change", changed);
  form.addEventListener("submit", (event) => event.preventDefault());
  const zone = dropZone((dropped) => {
    // A mended file keeps its options. Another file starts afresh, but in the graph that the user named, if any.
    if (form.hidden || dropped.name !== file.name) {
      const named = !form.hidden && target.value !== graphNameFor(file) && target.value;
      form.reset();
      target.value = named || graphNameFor(dropped);
    }
    fill(refusal);
    [file, shownFor, form.hidden] = [dropped, null, false];
    changed();
  });
  return [zone, refusal, form, result];
}
