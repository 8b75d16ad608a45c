// What a view knows. The address (#/view?graph=...) holds all that is needed to come back to a page.

import { all, get, graphPath, queryString } from "./api.js";

const SCOPES = ["read", "write", "admin"];

/** Events for the frame: "reload" draws the view again, "changed" reads the graphs again, and "read" follows that. */
export const app = new EventTarget();
export const tell = (type) => app.dispatchEvent(new Event(type));

export const href = (view, params = {}) => `#/${view}?${queryString(params)}`;

export class Page {
  /** `signal` aborts when the view is left. */
  constructor(signal) {
    const [, view, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)/s);
    const params = Object.fromEntries(new URLSearchParams(query));
    Object.assign(this, { view, params, signal, graphs: [], graph: undefined, caller: undefined });
  }

  get path() {
    return graphPath(this.graph.name);
  }

  can(scope) {
    return SCOPES.indexOf(this.caller?.scope) >= SCOPES.indexOf(scope);
  }

  href(view, params = {}) {
    return href(view, { graph: this.graph?.name ?? this.params.graph, ...params });
  }

  /** Puts the view's state in the address, without drawing it again. */
  remember(params, replace = false) {
    const address = this.href(this.view, params);
    if (this.signal.aborted || address === location.hash) return;
    history[replace ? "replaceState" : "pushState"](null, "", address);
  }

  /** Draws the view afresh in this state. */
  go(params) {
    if (this.signal.aborted) return;
    this.remember(params);
    tell("reload");
  }

  async load() {
    [this.caller, this.graphs] = await Promise.all([get("keys/current", {}, this.signal), all("graphs", this.signal)]);
    this.graph = this.params.graph ? this.graphs.find(({ name }) => name === this.params.graph) : this.graphs[0];
  }

  /** Reads the graphs again, as after a write. A view never sees its graph vanish: it is replaced instead. */
  async refresh() {
    this.graphs = await all("graphs", this.signal);
    const now = this.graphs.find(({ name }) => name === (this.graph?.name ?? this.params.graph));
    if (this.graph && !now) tell("reload");
    this.signal.throwIfAborted();
    this.graph = now;
    tell("read");
  }
}
