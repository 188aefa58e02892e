// One root run as it goes on: its tree, what each agent is saying, and the logs that are looked at.

import { ApiError, events, get, Poll, sleep } from "./api.js";
import { sentence } from "./calls.js";
import { redraw } from "./dom.js";
import { duration } from "./format.js";
import { Requests } from "./requests.js";

/**
 * @typedef {import("./types.js").Run} Run
 * @typedef {import("./types.js").LogEntry} LogEntry
 * @typedef {{run: Run, parent?: Run, depth: number}} TreeNode
 */

/**
 * @typedef {object} Live What only the events tell of an agent.
 * @property {string} text What it has streamed in its latest step.
 * @property {boolean} isStreaming Whether that step is unfinished, and so not in the log.
 * @property {string} doing
 * @property {string[]} retries
 * @property {string[]} notes
 */

/** @param {import("./types.js").RunInfo} run */
export function isActive({ status }) {
  return status === "running" || status === "queued";
}

/** @param {import("./types.js").RunInfo} run */
export function hasEnded(run) {
  return !isActive(run) && !run.resumable;
}

/** @param {import("./types.js").RunInfo} run */
export function hasFailed({ status }) {
  return ["failed", "timeout", "budget_exhausted", "crashed"].includes(status);
}

export class Watch {
  /** @type {Run | null} */
  root = null;
  /** Each after its parent. @type {Map<string, TreeNode>} */
  nodes = new Map();
  /** @type {import("./types.js").ChangedFiles | null} */
  files = null;
  /** @type {Map<string, Live>} */
  #live = new Map();
  /** @type {Map<string, {entries: LogEntry[], isLoaded: boolean, isWhole: boolean, isWanted: boolean}>} */
  #logs = new Map();
  #cursor = { last: "0" };
  #isStale = true;
  #filesAt = 0;
  #isListening = false;
  #hasHeardEnd = false;
  #wantsEvents = false;
  #signal;

  /**
   * @param {string} id
   * @param {import("./main.js").Context} context
   */
  constructor(id, { me, signal, onChange }) {
    this.id = id;
    this.#signal = signal;
    this.requests = new Requests(me, () => {
      this.refresh();
      onChange();
    });
    this.poll = new Poll(1000, signal, () => this.#loadTree());
    // Apart from the tree, which may be slow to come.
    this.logPoll = new Poll(1000, signal, () => this.#loadLogs());
  }

  refresh() {
    this.#isStale = true;
    this.#filesAt = 0;
    this.poll.refresh();
    this.logPoll.refresh();
  }

  /** The events of a run that has completed are read only when its retries and warnings are looked at. */
  wantEvents() {
    this.#wantsEvents = true;
    this.#listen();
  }

  /** @param {string} id */
  live(id) {
    const live = this.#live.get(id) ?? { text: "", isStreaming: false, doing: "", retries: [], notes: [] };
    this.#live.set(id, live);
    return live;
  }

  /**
   * One agent's log, which is kept fresh for as long as a view asks for it.
   * @param {string} id
   */
  log(id) {
    const log = this.#logs.get(id) ?? { entries: [], isLoaded: false, isWhole: false, isWanted: false };
    if (!this.#logs.has(id)) this.logPoll.refresh();
    this.#logs.set(id, log);
    log.isWanted = true;
    return log;
  }

  async #loadTree() {
    if (this.root && hasEnded(this.root) && !this.#isStale) return;
    /** @type {Run} */
    const root = await get(`runs/${this.id}`).catch((error) => {
      throw error.status === 404 ? new ApiError(404, { error: `There is no run ${this.id} that you may see. It may be another user's.` }) : error;
    });
    const hasMoved = this.#isStale || root.status !== this.root?.status || root.updated_ms !== this.root.updated_ms;
    this.#isStale = true;
    this.root = root;
    this.nodes = new Map(nodesOf(root).map((node) => [node.run.run_id, node]));
    this.#hasHeardEnd &&= !isActive(root);
    if (root.status !== "completed") this.#wantsEvents = true;
    this.#listen();
    await this.requests.update(root.interactions.map((asked) => ({ ...asked, run_id: this.id, title: root.description, user: root.user })));
    redraw();
    // The list takes a pass over the whole log.
    if (isActive(root) ? Date.now() - this.#filesAt > 3000 : hasMoved) {
      this.files = await get(`runs/${this.id}/files`);
      this.#filesAt = Date.now();
    }
    this.#isStale = false;
  }

  async #loadLogs() {
    for (const [id, log] of this.#logs) {
      if (!log.isWanted || log.isWhole) continue;
      log.isWanted = false;
      const run = this.nodes.get(id)?.run;
      for (let page; (page = await get(`runs/${id}/log`, { own: true, after: log.entries.at(-1)?.position })).length; redraw()) {
        log.entries = log.entries.concat(page);
      }
      log.isLoaded = true;
      log.isWhole = !!run && hasEnded(run);
    }
  }

  async #listen() {
    if (!this.#wantsEvents || this.#isListening || this.#hasHeardEnd || !this.root || this.root.parent_run_id || document.hidden) return;
    this.#isListening = true;
    // A browser opens six connections to a server over all its tabs, so one that is not seen gives its own up.
    const hidden = new AbortController();
    document.addEventListener("visibilitychange", () => hidden.abort(), { signal: hidden.signal });
    let isFirst = true;
    try {
      for await (const event of events(this.id, this.#cursor, AbortSignal.any([this.#signal, hidden.signal]))) {
        // The steps under way are sent again from their start.
        if (isFirst) for (const live of this.#live.values()) live.isStreaming = false;
        isFirst = false;
        this.#hear(event);
      }
      this.#hasHeardEnd = true;
    } catch {
      // The tree's poll reports a lost connection, and starts this again.
      await sleep(500);
    }
    hidden.abort();
    this.#isListening = false;
    this.poll.refresh();
  }

  /** @param {import("./types.js").RunEvent} event */
  #hear(event) {
    const live = this.live(event.run_id);
    const { type, text = "", streamed, cause, wait_ms = 0, message = "", agent, tool = "", arguments: given = "" } = event.chunk ?? event;
    switch (type) {
      case "text-delta":
      case "sub-agent-delta":
        Object.assign(live, { text: (live.isStreaming ? live.text : "") + text, isStreaming: true, doing: "Writing" });
        return redraw();
      case "thinking-delta":
        live.doing = "Thinking";
        return redraw();
      case "step-start":
        Object.assign(live, { isStreaming: false, doing: "Waiting for the model" });
        break;
      case "step-end":
        Object.assign(live, { text, isStreaming: false, doing: "" });
        break;
      case "retry":
        live.retries.push(`${cause}`);
        Object.assign(live, { text: "", isStreaming: false, doing: `Retrying${wait_ms ? ` in ${duration(wait_ms)}` : ""}: ${cause}` });
        break;
      case "compile":
        live.doing = `Compiling ${agent}, which is done once`;
        live.notes.push(`It waited while ${agent} was compiled.`);
        break;
      case "warning":
        live.notes.push(message);
        break;
      case "tool-start":
        live.doing = sentence(tool, given);
        break;
      case "sub-agent-start": {
        const parent = this.live(event.parent_run_id ?? "");
        if (parent.doing.startsWith("Compiling")) parent.doing = "Waiting for sub-agents";
        break;
      }
      case "run-end":
      case "sub-agent-end":
        Object.assign(live, { text: streamed ?? live.text, isStreaming: !!streamed, doing: "" });
    }
    this.poll.refresh();
    this.logPoll.refresh();
    redraw();
  }
}

/**
 * @param {Run} run
 * @param {Run} [parent]
 * @returns {TreeNode[]}
 */
function nodesOf(run, parent, depth = 0) {
  const below = run.children.flatMap((child) => nodesOf(child, run, depth + 1));
  return [{ run, parent, depth }, ...below, ...run.follow_ups.flatMap((next) => nodesOf(next, parent, depth))];
}
