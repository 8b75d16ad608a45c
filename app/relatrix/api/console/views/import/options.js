// The settings for reading a file that are not about one column.

import { h } from "../../dom.js";
import * as ui from "../../parts/blocks.js";

const each = (values) => Object.fromEntries(values.split(" ").map((value) => [value, value]));
const [ROWS, FACTS, TABLE, RDF] = [["edges", "table"], ["edges"], ["table"], ["rdf"]];

// Each has a `label`, and is a list of `choices`, a box that is `ticked` for a value, or else a text box.
// `for` names the kinds of file that it applies to.
export const OPTIONS = {
  type: { label: "Type of these entities", for: TABLE, placeholder: "After the file" },
  prefix: { label: "Text before each name", for: TABLE, help: "Keeps row 1 of two files apart, as in order/1" },
  prefixes: { label: "Text before subjects and objects", for: FACTS, help: "Two, with a comma between: Shop:,Town:" },
  missing: { label: "Cells that mean no value", for: ROWS, help: "With commas between: NULL,NA" },
  split: { label: "Separator of lists in a cell", for: ROWS, maxlength: 3 },
  decimal: { label: "Decimal mark", for: TABLE, choices: { point: "Point, as in 1.5", comma: "Comma, as in 1,5" } },
  dates: { label: "Order of dates", for: TABLE, choices: { day_first: "Day first", month_first: "Month first" } },
  sheet: { label: "Sheet", for: ROWS, placeholder: "Detect" },
  skip_lines: { label: "Lines to skip at the top", for: ROWS, type: "number", min: 0, placeholder: "0" },
  delimiter: { label: "Separator of cells", for: ROWS, choices: each("comma semicolon tab pipe space") },
  quotes: { label: "Double quotes", for: ROWS, choices: { strip: "Wrap cells", keep: "Belong to the names" } },
  comments: { label: "Lines that start with #", for: ROWS, choices: { true: "Are comments", false: "Are data" } },
  comment: { label: "Other start of a comment", for: ROWS, maxlength: 3 },
  format: {
    label: "File format",
    choices: each("csv tsv json jsonl xlsx xls ods parquet graphml gml obo sif nt ttl rdfxml jsonld"),
  },
  encoding: { label: "Text encoding", placeholder: "Detect", help: "Such as windows-1251 or shift_jis" },
  base: { label: "Base of relative IRIs", for: RDF },
  on_error: { label: "Skip rows that cannot be read", ticked: "skip" },
  both_ways: { label: "Also store each fact reversed", ticked: "true" },
  unwrap: { label: "Take quotes and brackets off names", for: FACTS, ticked: "true" },
  literals: { label: "Make names of literals", for: RDF, ticked: "keep" },
  restrictions: { label: "Make one fact of each OWL restriction", for: RDF, ticked: "flatten" },
  attributes: { label: "Leave out the attributes of nodes", for: ["edges", "network", "rdf"], ticked: "false" },
};

/** A form of the `names`. `offer(kind)` shows those for one kind of file, or all. `values()` gives those that are set. */
export function optionsForm(names = Object.keys(OPTIONS)) {
  const parts = names.map((name) => {
    const { label, for: kinds, help, choices, ticked, ...attributes } = OPTIONS[name];
    const control = choices
      ? ui.select({ "": "Detect", ...choices }, "", { name })
      : ui.textBox({ name, ...attributes });
    return {
      name,
      kinds,
      ticked,
      element: ticked ? ui.checkbox(label, { name, value: ticked }) : ui.field(label, control, help),
    };
  });
  const elements = (boxes) => parts.filter(({ ticked }) => Boolean(ticked) === boxes).map(({ element }) => element);
  const details = h(
    "details",
    {},
    h("summary", {}, "More options"),
    h("div", { class: "fields" }, elements(false)),
    ui.row(elements(true)),
  );
  const form = h("form", { onsubmit: (event) => event.preventDefault() }, details);
  const values = () => Object.fromEntries([...new FormData(form)].filter(([, value]) => value !== ""));
  const set = (name, value) => (form.elements[name][OPTIONS[name].ticked ? "checked" : "value"] = value);
  return {
    form,
    names,
    values,
    set,
    offer: (kind) =>
      parts.forEach(
        ({ name, kinds, element }) =>
          (element.hidden = Boolean(kind && kinds) && !kinds.includes(kind) && !(name in values())),
      ),
    /** The service refuses the settings of one layout with the other. */
    keepOnly: (layout) => parts.forEach(({ name, kinds }) => kinds && !kinds.includes(layout) && set(name, "")),
    reveal(name) {
      details.open = true;
      parts.find((part) => part.name === name).element.hidden = false;
      form.elements[name].focus();
    },
  };
}
