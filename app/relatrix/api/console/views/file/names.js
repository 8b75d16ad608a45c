// The names of a file's tables and columns, to offer in a question about it.

import { graphPath, send } from "../../api.js";

const MOST_BYTES = 20e6; // a larger file is not worth sending twice

/** Gives [{ name, columns }], from a dry run of an import. They are only a convenience, so a failure gives none. */
export async function namesInFile(page, file) {
  if (file.size > MOST_BYTES) return [];
  const path = `${graphPath(page.caller.graphs?.[0] ?? crypto.getRandomValues(new Uint32Array(2)).join("-"))}/imports`;
  const params = { filename: file.name, layout: "table", dry_run: true };
  try {
    const { tables } = await (await send("POST", path, { params, file, signal: page.signal })).json();
    const own = (table) => (column) => column.name.replace(`${table.type}.`, "");
    return tables.map((table) => ({ name: table.type, columns: table.columns.map(own(table)) }));
  } catch {
    return [];
  }
}
