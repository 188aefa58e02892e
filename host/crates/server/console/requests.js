// Questions and approvals. Each card keeps its place, and takes no decision just after it has come or moved.

import { link } from "./address.js";
import { Action, ApiError, get, post } from "./api.js";
import { Diff } from "./diff.js";
import { h, redraw } from "./dom.js";
import { keep, recall } from "./drafts.js";
import { capitalized, visible } from "./format.js";
import { markdown } from "./markdown.js";
import { button, code, fold, onSubmit, onValue, problem } from "./widgets.js";

/**
 * @typedef {import("./types.js").Interaction} Interaction
 * @typedef {import("./types.js").Me} Me
 */

/** Longer than a double click, or than a hand that is on its way takes to stop. */
const SETTLE_MS = 700;
const MAX_DRIFT_PX = 6;

/** The cards of one page, in the order that they came. */
export class Requests {
  /** @type {Map<string, Card>} */
  #cards = new Map();
  #me;
  #onDecided;

  /**
   * @param {Me} me
   * @param {() => void} onDecided
   */
  constructor(me, onDecided) {
    this.#me = me;
    this.#onDecided = onDecided;
  }

  get all() {
    return [...this.#cards.values()];
  }

  get open() {
    return this.all.filter((card) => !card.outcome);
  }

  get openCount() {
    return this.open.length;
  }

  get hasQuestion() {
    return this.open.some((card) => card.asked.kind === "question");
  }

  /** @param {Interaction[]} open All that wait, oldest first. */
  async update(open) {
    for (const asked of open) {
      if (!this.#cards.has(asked.id)) this.#cards.set(asked.id, new Card(asked, this.#me, this.#onDecided));
    }
    const ids = new Set(open.map((asked) => asked.id));
    await Promise.all(this.open.filter((card) => !ids.has(card.asked.id)).map((card) => card.learnOutcome()));
  }

  clearAnswered() {
    for (const [id, card] of this.#cards) if (card.outcome) this.#cards.delete(id);
  }
}

class Card {
  /** @type {import("./types.js").Resolution | "withdrawn" | null} */
  outcome = null;
  #action = new Action();
  /** @type {HTMLElement | null} */
  #controls = null;
  #top = NaN;
  #settledAt = Infinity;
  #wasSecond = false;
  #me;
  #onDecided;
  /** @type {Diff | undefined} */
  #diff;
  #draftKey;
  #text;

  /**
   * @param {Interaction} asked
   * @param {Me} me
   * @param {() => void} onDecided
   */
  constructor(asked, me, onDecided) {
    this.asked = asked;
    this.#me = me;
    this.#onDecided = onDecided;
    this.#draftKey = `draft ${me.name} ${asked.id}`;
    this.#text = recall(this.#draftKey);
  }

  /** @param {string} text */
  #write(text) {
    this.#text = text;
    keep(this.#draftKey, text);
  }

  async learnOutcome() {
    const now = await get(`interactions/${this.asked.id}`).catch((error) => (error.status === 404 ? {} : Promise.reject(error)));
    this.outcome ??= now.decision ? now : "withdrawn";
    keep(this.#draftKey, "");
  }

  /** Whether its buttons have been where they are for long enough to be meant. Scrolling does not count. */
  #isSettled() {
    const controls = this.#controls;
    if (!controls?.isConnected) return false;
    const top = controls.getBoundingClientRect().top + (controls.closest(".scroll")?.scrollTop ?? 0);
    if (!(Math.abs(top - this.#top) <= MAX_DRIFT_PX)) {
      this.#top = top;
      this.#settledAt = performance.now() + SETTLE_MS;
      redraw();
      setTimeout(redraw, SETTLE_MS + 10);
    }
    return performance.now() >= this.#settledAt;
  }

  /** @param {object} word */
  #give(word) {
    if (this.outcome || !this.#isSettled()) return;
    this.#action.run(async () => {
      try {
        this.outcome = await post(`interactions/${this.asked.id}`, word);
      } catch (error) {
        if (!(error instanceof ApiError && error.decision)) throw error;
        this.outcome = error.decision;
        this.#wasSecond = error.code === "ALREADY_ANSWERED";
        if (!this.#wasSecond) throw error;
      }
      keep(this.#draftKey, "");
      this.#onDecided();
    });
  }

  /** @param {{namesRun: boolean}} options */
  view({ namesRun }) {
    const { id, kind, question, cause, run_id, asker_run_id, description, agent, title, user } = this.asked;
    const isChild = asker_run_id !== run_id;
    const asker = h("a", { href: link(run_id, "agents", asker_run_id), dir: "auto" }, isChild ? visible(description) : "The lead");
    const run = namesRun && h("a.line.quiet", { href: link(run_id) }, visible(`${user}: ${title}`));
    const lead = { question: "", permission: "Wants to ", outcome_unknown: "" }[kind];
    // Once the page has been changed, which may move it.
    if (!this.outcome) queueMicrotask(() => this.#isSettled());
    return h(
      "article.card.request.stack",
      { key: id, "data-open": !this.outcome, "aria-label": `${kind === "question" ? "Question" : "Approval"}: ${question.slice(0, 100)}` },
      h("div.stack.tight", {}, run, h("p.line", {}, h("strong", {}, asker), h("span.quiet", {}, ` ${visible(agent)}`))),
      h("p.text.question", {}, lead ? lead + visible(question) : capitalized(visible(question))),
      this.#detail(),
      cause && h("p.quiet", {}, `You are asked because ${cause}.`),
      h("form.controls", { created: (/** @type {HTMLElement} */ form) => (this.#controls = form), onsubmit: onSubmit(() => this.#submit()) }, this.#fields(), this.#result()),
      problem(this.#action.error),
    );
  }

  #detail() {
    const { id, detail, format } = this.asked;
    if (!detail) return null;
    if (format === "diff") return (this.#diff ??= new Diff(id, detail)).view("A decision covers all of it.");
    if (format !== "markdown") return code(detail);
    return [h("div.plan", { tabindex: 0 }, markdown(id, visible(detail), { isJudged: true })), fold(".source", `${id} source`, "As it was written", () => code(detail))];
  }

  #submit() {
    const text = this.#text;
    this.#give(this.asked.kind === "question" ? { answer: text } : { approve: false, reason: text });
  }

  /** They stay after the decision, unseen, so that the card keeps its height. */
  #fields() {
    const { kind, options = [] } = this.asked;
    const isUnavailable = this.#action.isBusy || !!this.outcome || performance.now() < this.#settledAt;
    const isQuestion = kind === "question";
    const text = this.#text;
    /** @type {(label: string, word: object, kind?: string) => import("./dom.js").View} */
    const choice = (label, word, kind = "") => button(label, () => this.#give(word), { kind, isUnavailable });
    const label = isQuestion ? "Your answer" : "Why not (optional)";
    const input = h("input.grow", { required: isQuestion, "aria-label": label, placeholder: label, dir: "auto", value: text, oninput: onValue((typed) => this.#write(typed)) });
    const submit = h(isQuestion ? "button.primary" : "button", { "aria-disabled": isUnavailable }, isQuestion ? "Answer" : "Reject");
    const first = isQuestion
      ? options.map((option) => choice(visible(option), { answer: option }))
      : this.#me.may_approve
        ? [choice("Approve", { approve: true, reason: text }, ".primary"), this.#lasting().map(([words, always]) => choice(words, { approve: true, always, reason: text }))]
        : [h("p.quiet", {}, "An approver must approve this.")];
    return h(
      "div.fields.stack.tight",
      {},
      first.length > 0 && h("div.row", {}, first),
      h("div.row.nowrap", {}, input, submit, isQuestion && choice("Decline", { approve: false })),
    );
  }

  /** @returns {[string, string][]} */
  #lasting() {
    const { rule, scope } = this.asked;
    if (!rule) return scope ? [[`Always allow ${scope} in this run`, "run"]] : [];
    const what = rule === "file_changes" ? "file changes" : visible(Object.values(rule).flat().join(", "));
    /** @type {[string, string][]} */
    const all = [[`Always allow ${what} in this conversation`, "session"], ["Always allow it for everyone", "project"]];
    return this.#me.role === "admin" && rule !== "file_changes" ? all : all.slice(0, 1);
  }

  #result() {
    const { outcome } = this;
    if (!outcome) return null;
    // The focus would else fall back to the page's start.
    const created = (/** @type {HTMLElement} */ result) => this.#controls?.contains(document.activeElement) && result.focus({ preventScroll: true });
    const props = { role: "status", tabindex: -1, created };
    if (outcome === "withdrawn") return h("p.outcome", props, h("strong", {}, "Withdrawn"), ": its agent has stopped.");
    const words = outcome.answer ?? outcome.reason;
    return h(
      "p.outcome",
      { ...props, "data-decision": outcome.decision },
      h("strong", {}, capitalized(outcome.decision)),
      ` by ${outcome.by}${outcome.always ? `, and allowed for the ${outcome.always}` : ""}${words ? `: ${visible(words)}` : "."}`,
      this.#wasSecond && " That came before your decision, and stands.",
    );
  }
}
