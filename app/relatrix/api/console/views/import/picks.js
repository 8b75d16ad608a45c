// What has been said of a file's layout and columns, and the options that say it to the service.

const listed = (items) => items.map((item) => `"${item.replaceAll('"', '""')}"`).join(",");

export class Picks {
  layout = null;
  header = null;
  // Where a row is a fact: each column's role, once any has been picked, and the relation if no column holds it.
  roles = null;
  relation = "";
  holds = null;
  // Where a row is an entity, by column name. A link has the text that goes before each of its cells.
  key = null;
  label = null;
  links = new Map();
  kinds = new Map();
  ignore = new Set();

  /** `shown` are the roles on the screen. The column that had this role takes the one that it replaces. */
  setPart(shown, place, role) {
    this.roles = shown.map((old, at) =>
      at === place ? role : old === role && role !== "ignored" ? shown[place] : old,
    );
    if (this.roles.includes("relation")) this.relation = "";
    this.layout = "edges";
  }

  setRole(name, before, role) {
    for (const one of ["key", "label"]) {
      if (role === one) this[one] = name;
      else if (before === one || this[one] === name) this[one] = "none";
    }
    [this.links, this.kinds, this.ignore].forEach((names) => names.delete(name));
    if (role === "link") this.links.set(name, "");
    if (role === "ignored") this.ignore.add(name);
    this.layout = "table";
  }

  /** `read` is the role that the column had when the file was last read. */
  roleOf(name, read = "attribute") {
    const picked = {
      key: this.key === name,
      label: this.label === name,
      link: this.links.has(name),
      ignored: this.ignore.has(name),
    };
    const isReplaced = (read === "key" || read === "label") && this[read] !== null;
    return Object.keys(picked).find((role) => picked[role]) ?? (isReplaced ? "attribute" : read);
  }

  /** What must still be said before the file can be read, if anything. */
  lacking() {
    const ends = ["subject", "object"].filter((role) => this.roles && !this.roles.includes(role));
    if (ends.length) return `Pick the column that holds the ${ends.join(", and the one that holds the ")}.`;
    return this.roles && !this.roles.includes("relation") && !this.relation.trim()
      ? "Pick the column that holds the relation, or name one for every row."
      : null;
  }

  options() {
    const number = (role) => this.roles.indexOf(role) + 1;
    return {
      layout: this.layout,
      header: this.header,
      columns: this.roles && ["subject", "relation", "object"].map(number).filter(Boolean).join(","),
      holds: this.roles ? number("holds") || "none" : this.holds,
      relation: this.relation.trim(),
      key: this.key,
      label: this.label,
      links: listed([...this.links].map(([name, prefix]) => (prefix ? `${name}:${prefix}` : name))),
      kinds: listed([...this.kinds].map((pair) => pair.join(":"))),
      ignore: listed([...this.ignore]),
    };
  }
}
