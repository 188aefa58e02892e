// Shows Markdown, which the server parses into a tree that holds no markup.

import { post, sleep } from "./api.js";
import { h, redraw } from "./dom.js";
import { visible } from "./format.js";
import { button, table } from "./widgets.js";

/**
 * @typedef {{type: string, children: Node[], level?: number, language?: string | null, start?: number | null,
 *   checked?: boolean, alignments?: string[], url?: string}} Element
 * @typedef {string | Element} Node
 * @typedef {{wanted: string, isJudged: boolean, parsed?: string, view?: import("./dom.js").View}} Slot
 */

/** @type {Record<string, string>} */
const TAGS = { paragraph: "p", quote: "blockquote", item: "li", rule: "hr", emphasis: "em", strong: "strong", strikethrough: "del", code: "code" };
const MAX_TEXTS = 500;
/** Well below the server's limit on a body, even at six bytes a character. */
const MAX_CHARS = 1_000_000;

/** @type {Map<string, Slot>} */
const slots = new Map();
let isParsing = false;

/**
 * While a text grows, its last tree stays until the next has come.
 * @param {string} key Unique on the page.
 * @param {string} text
 * @param {{isJudged?: boolean}} options In what a person judges, even an entity hides no character.
 */
export function markdown(key, text, { isJudged = false } = {}) {
  const slot = slots.get(key) ?? { wanted: text, isJudged };
  slots.set(key, slot);
  slot.wanted = text;
  if (text.length > MAX_CHARS) slot.view = undefined;
  else if (slot.parsed !== text) parseAll();
  return slot.view && text.startsWith(slot.parsed ?? "") ? slot.view : h("div.markdown", {}, h("p", {}, text));
}

export function forgetMarkdown() {
  slots.clear();
}

async function parseAll() {
  if (isParsing) return;
  isParsing = true;
  // So that one drawing makes one request.
  await null;
  let room = MAX_CHARS;
  const stale = [...slots.values()].filter((slot) => slot.parsed !== slot.wanted && slot.wanted.length <= MAX_CHARS);
  const batch = stale.slice(0, MAX_TEXTS).filter((slot) => (room -= slot.wanted.length) >= 0);
  const texts = batch.map((slot) => slot.wanted);
  try {
    /** @type {{trees: Node[][]}} */
    const { trees } = await post("markdown", { texts: texts.map((text) => text.toWellFormed()) });
    for (const [index, slot] of batch.entries()) {
      const tree = slot.isJudged ? trees[index].map(spelledOut) : trees[index];
      Object.assign(slot, { parsed: texts[index], view: h("div.markdown", {}, tree.map(view)) });
    }
    redraw();
    await sleep(Math.max(50, (MAX_CHARS - room) / 500));
  } catch {
    // The plain text stands in meanwhile.
    await sleep(2000);
  }
  isParsing = false;
  redraw();
}

/**
 * @param {Node} node
 * @returns {Node}
 */
function spelledOut(node) {
  return typeof node === "string" ? visible(node) : { ...node, children: node.children.map(spelledOut) };
}

/**
 * @param {Node} node
 * @returns {import("./dom.js").Child}
 */
function view(node) {
  if (typeof node === "string") return node;
  const children = () => node.children.map(view);
  switch (node.type) {
    case "heading":
      return h(`h${Math.min(6, 2 + (node.level ?? 1))}`, { dir: "auto" }, children());
    case "list":
      return h(node.start == null ? "ul" : "ol", { start: node.start, dir: "auto" }, children());
    case "checkbox":
      return node.checked ? "☑ " : "☐ ";
    case "link":
      return h("a", { href: node.url, title: node.url, target: "_blank", rel: "noopener noreferrer" }, node.children.length ? children() : node.url);
    case "code_block":
      return codeBlock(visible(node.children.join("").replace(/\n$/, "")), node.language);
    case "table":
      return tableOf(node);
    default:
      return h(TAGS[node.type] ?? "span", {}, children());
  }
}

/**
 * @param {string} text
 * @param {string | null | undefined} language
 */
function codeBlock(text, language) {
  // Only a secure context has a clipboard.
  const copy = navigator.clipboard && button("Copy", () => navigator.clipboard.writeText(text), { kind: ".plain" });
  return h("div.code-block", {}, h("div.row", {}, h("span.quiet.grow", {}, language), copy), h("pre.code", { tabindex: 0 }, text));
}

/** @param {Element} node */
function tableOf({ children, alignments = [] }) {
  /** @type {(row: Node, tag: string) => import("./dom.js").View[]} */
  const cells = (row, tag) =>
    childrenOf(row).map((cell, column) => h(`${tag}.${alignments[column] ?? "start"}`, { dir: "auto" }, childrenOf(cell).map(view)));
  const [head, ...rows] = children;
  return table("Table", cells(head, "th"), rows.map((row) => h("tr", {}, cells(row, "td"))));
}

/** @param {Node} node */
function childrenOf(node) {
  return typeof node === "string" ? [node] : node.children;
}
