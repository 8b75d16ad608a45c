// The public HTTP API. Paths are relative to the console's own, so it also works under a proxy's prefix.

const ROOT = new URL("../v1/", import.meta.url);
const KEY = "relatrix.key";
const PAGE_ITEMS = 1000;

export class Problem extends Error {
  constructor({ code, detail, status, suggestions, labels }) {
    super(detail);
    Object.assign(this, { code, status, suggestions: suggestions ?? [], labels: new Map(Object.entries(labels ?? {})) });
  }
}

// The key lasts as long as the tab does.
export const savedKey = () => sessionStorage.getItem(KEY) ?? "";
export const saveKey = (key) => sessionStorage.setItem(KEY, key);

export const graphPath = (graph) => `graphs/${encodeURIComponent(graph)}`;

/** The values that were given, as a query string. */
export const queryString = (values) =>
  new URLSearchParams(Object.entries(values).filter(([, value]) => (value ?? "") !== "")).toString();

export async function send(method, path, { params = {}, json, file, signal } = {}) {
  const url = new URL(path, ROOT);
  url.search = queryString(params);
  const headers = {};
  if (savedKey()) headers.Authorization = `Bearer ${savedKey()}`;
  if (json || file) headers["Content-Type"] = json ? "application/json" : "application/octet-stream";
  let response;
  try {
    response = await fetch(url, { method, headers, body: json ? JSON.stringify(json) : file, signal });
  } catch (error) {
    if (signal?.aborted) throw error;
    const detail = file
      ? "The upload stopped. Check that the service is running. If the file has changed, choose it again."
      : "The service cannot be reached. Check that it is running, then try again.";
    throw new Problem({ code: "unreachable", detail });
  }
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  const fallback = { code: "unexpected_reply", detail: `The service answered ${response.status}. Try again.` };
  throw new Problem({ ...fallback, ...problem, status: response.status });
}

export const get = async (path, params, signal) => (await send("GET", path, { params, signal })).json();
export const post = async (path, json, signal) => (await send("POST", path, { json, signal })).json();

/** Every item of a list. */
export async function all(path, signal) {
  const items = [];
  let cursor = null;
  do {
    const page = await get(path, { limit: PAGE_ITEMS, cursor }, signal);
    items.push(...page.items);
    cursor = page.next_cursor;
  } while (cursor);
  return items;
}

/** The result of a batch of one. */
export async function one(path, json, signal) {
  const [result] = (await post(path, json, signal)).results;
  if (result.error) throw new Problem(result.error);
  return result;
}

/** Each call gives a new signal and aborts the one before, so a slow reply never overwrites a newer one. */
export function latestOnly(viewSignal) {
  let current;
  viewSignal.addEventListener("abort", () => current?.abort());
  return () => {
    current?.abort();
    current = new AbortController();
    return current.signal;
  };
}
