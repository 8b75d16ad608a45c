// What has been said of a file's layout and columns, and the options that say it to the service.

const listed = (items) => items.map((item) => `"${item.replaceAll('"', '""')}"`).join(",");

/** The roles and kinds of one sheet's columns, by name, where a row is an entity. */
class ColumnPicks {
  key = null;
  label = null;
  links = new Map(); // each with the text that goes before its cells
  kinds = new Map();
  ignore = new Set();
  hasRoles = false;

  /** `read` are the columns as the service last read them. Their links and left-out columns stay as they are. */
  setRole(name, before, role, read) {
    if (!this.hasRoles) {
      read.filter((column) => column.role === "link").forEach((column) => this.links.set(column.name, ""));
      read.filter((column) => column.role === "ignored").forEach((column) => this.ignore.add(column.name));
      this.hasRoles = true;
    }
    for (const one of ["key", "label"]) {
      if (role === one) this[one] = name;
      else if (before === one || this[one] === name) this[one] = "none";
    }
    [this.links, this.kinds, this.ignore].forEach((names) => names.delete(name));
    if (role === "link") this.links.set(name, "");
    if (role === "ignored") this.ignore.add(name);
  }

  /** `read` is the role that the column had when the file was last read. */
  roleOf(name, read = "attribute") {
    const picked = {
      key: this.key === name,
      label: this.label === name,
      link: this.links.has(name),
      ignored: this.ignore.has(name),
    };
    const isReplaced = read === "key" || read === "label" ? this[read] !== null : read !== "type" && this.hasRoles;
    return Object.keys(picked).find((role) => picked[role]) ?? (isReplaced ? "attribute" : read);
  }
}

export class Picks {
  layout = null;
  header = null;
  mode = null;
  // Where a row is a fact: each column's role, once any has been picked, and the relation if no column holds it.
  roles = null;
  relation = "";
  holds = null;
  sheets = new Map();

  /** The picks for one of several sheets. With no name, those for a lone table, or for every sheet. */
  columnsOf(sheet = "") {
    if (!this.sheets.has(sheet)) this.sheets.set(sheet, new ColumnPicks());
    return this.sheets.get(sheet);
  }

  /** `shown` are the roles on the screen. The column that had this role takes the one that it replaces. */
  setPart(shown, place, role) {
    this.roles = shown.map((old, at) =>
      at === place ? role : old === role && role !== "ignored" ? shown[place] : old,
    );
    if (this.roles.includes("relation")) this.relation = "";
    this.layout = "edges";
  }

  /** What must still be said before the file can be read, if anything. */
  lacking() {
    const ends = ["subject", "object"].filter((role) => this.roles && !this.roles.includes(role));
    if (ends.length) return `Pick the column that holds the ${ends.join(", and the one that holds the ")}.`;
    return this.roles && !this.roles.includes("relation") && !this.relation.trim()
      ? "Pick the column that holds the relation, or name one for every row."
      : null;
  }

  /** What `itemsOf(columns)` gives for each sheet, as in `Orders!note` where there are several. */
  gather(itemsOf) {
    const qualified = (sheet) => (item) => (sheet ? `${sheet}!${item}` : item);
    return [...this.sheets].flatMap(([sheet, columns]) => itemsOf(columns).map(qualified(sheet)));
  }

  options() {
    const number = (role) => this.roles.indexOf(role) + 1;
    const one = (role) => this.sheets.get("")?.[role] ?? listed(this.gather((own) => (own[role] ? [own[role]] : [])));
    // A lone comma is a list of nothing. With no list at all, a stored table would lend its own.
    const none = [...this.sheets.values()].some(({ hasRoles }) => hasRoles) ? "," : "";
    const link = ([name, prefix]) => (prefix ? `${name}:${prefix}` : name);
    return {
      layout: this.layout,
      header: this.header,
      mode: this.mode,
      columns: this.roles && ["subject", "relation", "object"].map(number).filter(Boolean).join(","),
      holds: this.roles ? number("holds") || "none" : this.holds,
      relation: this.relation.trim(),
      key: one("key"),
      label: one("label"),
      links: listed(this.gather(({ links }) => [...links].map(link))) || none,
      kinds: listed(this.gather(({ kinds }) => [...kinds].map((pair) => pair.join(":")))),
      ignore: listed(this.gather(({ ignore }) => [...ignore])) || none,
    };
  }
}
