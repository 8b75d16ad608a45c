// The public HTTP API. Paths are relative to the console's own, so it also works under a proxy's prefix.

const ROOT = new URL("../v1/", import.meta.url);
const KEY = "relatrix.key";
const PAGE_ITEMS = 1000;
const BATCH_ITEMS = 1000;
const DOWNLOAD_MS = 60_000;

export class Problem extends Error {
  constructor({ code, detail, status, name, suggestions, labels, samples }) {
    super(detail);
    Object.assign(this, {
      code,
      detail,
      status,
      unknown: name,
      suggestions: suggestions ?? [],
      samples: samples ?? [],
    });
    this.labels = new Map(Object.entries(labels ?? {}));
  }
}

// The key lasts as long as the tab does.
export const savedKey = () => sessionStorage.getItem(KEY) ?? "";
export const saveKey = (key) => sessionStorage.setItem(KEY, key);

export const graphPath = (graph) => `graphs/${encodeURIComponent(graph)}`;

/** The values that were given, as a query string. A list repeats its name. */
export function queryString(values) {
  const pairs = Object.entries(values).flatMap(([name, value]) => [value].flat().map((one) => [name, one]));
  return new URLSearchParams(pairs.filter(([, value]) => (value ?? "") !== "")).toString();
}

export async function send(method, path, { params = {}, json, file, form, signal } = {}) {
  const url = new URL(path, ROOT);
  url.search = queryString(params);
  const headers = {};
  if (savedKey()) headers.Authorization = `Bearer ${savedKey()}`;
  if (json || file) headers["Content-Type"] = json ? "application/json" : "application/octet-stream";
  let response;
  try {
    response = await fetch(url, { method, headers, body: json ? JSON.stringify(json) : (file ?? form), signal });
  } catch (error) {
    if (signal?.aborted) throw error;
    const detail =
      file || form
        ? "The upload stopped. Check that the service is running. If the file has changed, choose it again."
        : "The service cannot be reached. Check that it is running, then try again.";
    throw new Problem({ code: "unreachable", detail });
  }
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  const fallback = { code: "unexpected_reply", detail: `The service answered ${response.status}. Try again.` };
  throw new Problem({ ...fallback, ...problem, status: response.status });
}

// A cell may hold an integer with more digits than a double has.
const exactly = (_, value, context) =>
  Number.isInteger(value) && !Number.isSafeInteger(value) && context ? JSON.rawJSON(context.source) : value;
export const parse = (text) => JSON.parse(text, exactly);

export const get = async (path, params, signal) => parse(await (await send("GET", path, { params, signal })).text());
export const post = async (path, json, signal) => parse(await (await send("POST", path, { json, signal })).text());

/** A plain link cannot carry the key, so the file is fetched first. */
export async function download(path, params, filename) {
  const href = URL.createObjectURL(await (await send("GET", path, { params })).blob());
  Object.assign(document.createElement("a"), { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MS);
}

/** Every item of a list. */
export async function all(path, signal, params = {}) {
  const items = [];
  let cursor = null;
  do {
    const page = await get(path, { ...params, limit: PAGE_ITEMS, cursor }, signal);
    items.push(...page.items);
    cursor = page.next_cursor;
  } while (cursor);
  return items;
}

/** The results of any number of items, which go in the request's `field`. */
export async function batch(path, field, items, signal, more = {}) {
  const results = [];
  for (let first = 0; first < items.length; first += BATCH_ITEMS) {
    results.push(...(await post(path, { ...more, [field]: items.slice(first, first + BATCH_ITEMS) }, signal)).results);
  }
  return results;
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
    if (viewSignal.aborted) current.abort();
    return current.signal;
  };
}
