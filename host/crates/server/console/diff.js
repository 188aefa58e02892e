// Unified diffs, with line numbers.

import { h } from "./dom.js";
import { count, size, visible } from "./format.js";
import { paging } from "./widgets.js";

/** @type {Record<string, string>} */
const KINDS = { "+": "added", "-": "removed", " ": "same" };

const PAGE = 2000;
/** What the server puts in place of the middle of a diff that is too long to send. */
const GAP = /^\[(\d+) bytes left out\./;

/** A long one is shown a page at a time, since a browser takes seconds to lay all of it out. */
export class Diff {
  /** @type {import("./dom.js").View[]} */
  #painted = [];
  /** @type {import("./dom.js").View | null} */
  #view = null;
  #paint = painter();
  #key;
  #lines;
  #missingBytes;

  /**
   * @param {string} key Unique on the page.
   * @param {string} text
   */
  constructor(key, text) {
    this.#key = `diff ${key}`;
    this.#lines = visible(withOddLineEnds(text)).replace(/\n$/, "").split("\n");
    this.#missingBytes = this.#lines.reduce((sum, line) => sum + Number(GAP.exec(line)?.[1] ?? 0), 0);
  }

  /** @param {string} warning What else to say while some lines are not shown. */
  view(warning = "") {
    const total = this.#lines.length;
    const { shown, more } = paging(this.#key, total, PAGE, "more line");
    if (this.#painted.length < Math.min(shown, total)) {
      this.#painted = this.#painted.concat(this.#lines.slice(this.#painted.length, shown).map(this.#paint));
      this.#view = h("pre.code.diff", { tabindex: 0 }, this.#painted);
    }
    const gap = this.#missingBytes > 0 && `Another ${size(this.#missingBytes)} can't be shown. `;
    const start = more && `Only the first ${shown.toLocaleString()} of ${count(total, "line")} are shown. `;
    const rest = (start || gap) && h("p.notice", { "data-status": "waiting" }, start, gap, warning);
    return [this.#view, rest, more];
  }
}

/**
 * Spells out each CR, unless all lines have one. Else a change of line ends would show as no change.
 * @param {string} diff
 */
function withOddLineEnds(diff) {
  const isPlain = (/** @type {string} */ line) => KINDS[line[0]] && !/^(---|\+\+\+) /.test(line) && !line.endsWith("\r");
  return diff.split("\n").some(isPlain) ? diff.replaceAll("\r\n", "\\r\n") : diff;
}

/** Takes the lines in order. Only those within a hunk are painted, so a list in a commit's message is not. */
function painter() {
  const hunk = { old: 0, new: 0, oldEnd: 0, newEnd: 0 };
  return (/** @type {string} */ line) => {
    const range = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/.exec(line);
    if (range) {
      const [old, oldCount, now, newCount] = range.slice(1).map((number) => Number(number ?? 1));
      Object.assign(hunk, { old, new: now, oldEnd: old + oldCount, newEnd: now + newCount });
      return h("span.range", {}, line);
    }
    const kind = (hunk.old < hunk.oldEnd || hunk.new < hunk.newEnd) && KINDS[line[0]];
    if (!kind) return h("span.heading", {}, line || " ");
    const number = kind === "removed" ? hunk.old : hunk.new;
    hunk.old += Number(kind !== "added");
    hunk.new += Number(kind !== "removed");
    return h(`span.${kind}`, { "data-line": number }, line);
  };
}
