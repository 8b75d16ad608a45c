// Finding a stored table that has a file's columns, whatever the file is called.

import { all, graphPath } from "../../api.js";

const GRAPHS_LOOKED_IN = 20;

const signature = (headings) => JSON.stringify(headings.map((heading) => heading.toLowerCase()).sort());

/** Gives [{ graph, table }] for the tables with just these `headings`, in the `graphs` that are named. */
export async function tablesWith(headings, graphs, signal) {
  const search = async (graph) => {
    const tables = await all(`${graphPath(graph)}/tables`, signal).catch(() => []); // it may just have been deleted
    return tables
      .filter((table) => signature(table.headings) === signature(headings))
      .map((table) => ({ graph, table }));
  };
  return (await Promise.all(graphs.slice(0, GRAPHS_LOOKED_IN).map(search))).flat();
}
