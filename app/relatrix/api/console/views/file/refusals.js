// Which of a job's changes a person has refused. That lasts as long as the tab does.

const STORED = "relatrix.refused";

export class Refusals {
  constructor(job, changes) {
    Object.assign(this, { job, changes });
    const saved = JSON.parse(sessionStorage.getItem(STORED) ?? "{}");
    const marks = saved.job === job.id ? saved.marks : "";
    this.refused = new Set(changes.filter((_, at) => marks[at] === "1"));
  }

  has = (change) => this.refused.has(change);

  get accepted() {
    return this.changes.filter((change) => !this.has(change));
  }

  /** Refuses those of `changes` for which `isRefused(change)` holds, and accepts the others. */
  decide(changes, isRefused) {
    for (const change of changes) this.refused[isRefused(change) ? "add" : "delete"](change);
    const marks = this.changes.map((change) => Number(this.has(change))).join("");
    try {
      sessionStorage.setItem(STORED, JSON.stringify({ job: this.job.id, marks }));
    } catch {
      sessionStorage.removeItem(STORED); // millions of changes do not fit, and older marks must not pass for these
    }
  }
}
