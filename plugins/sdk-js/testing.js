// A fake host, which answers the imports and `fetch` in a unit test under Node.

import { hostError } from "./errors.js";
import { asText } from "./json.js";

/**
 * A call that it has no answer for is an error. An answer that is not text is sent as JSON.
 * @typedef {object} FakeHost
 * @property {Record<string, string | Uint8Array>} files The workspace, by path.
 * @property {Record<string, unknown>} settings
 * @property {Record<string, unknown>} state
 * @property {Record<string, {status?: number, body?: unknown}>} http For each `METHOD URL`.
 * @property {Record<string, {exitCode: number, stdout: string, stderr: string}>} commands
 * @property {unknown[]} replies The model's next replies.
 * @property {unknown[]} children The next children's answers.
 * @property {unknown[]} answers The person's next answers.
 * @property {{method: string, url: string, body: Uint8Array}[]} requests Those that have been sent.
 * @property {string[]} prompts What the model, children and the person have been asked.
 */

/** @type {() => FakeHost} */
const empty = () => ({ files: {}, settings: {}, state: {}, http: {}, commands: {}, replies: [], children: [], answers: [], requests: [], prompts: [] });

let host = empty();

/**
 * Starts a new one, and gives it for the test to examine.
 * @param {Partial<FakeHost>} contents
 */
export function fakeHost(contents = {}) {
  globalThis.fetch = async (...given) => {
    const request = new Request(...given);
    const { status, body } = web.fetch({ method: request.method, url: request.url, body: new Uint8Array(await request.arrayBuffer()) });
    return new Response(body.length > 0 ? /** @type {BodyInit} */ (body) : null, { status });
  };
  return (host = { ...empty(), ...contents });
}

/** @param {unknown} value */
const asBytes = (value) => (value instanceof Uint8Array ? value : new TextEncoder().encode(asText(value)));

/** @type {(what: string) => never} */
function unanswered(what) {
  throw hostError("NOT_FOUND", `the fake host has nothing for ${what}`);
}

/** @type {(prompt: string, queue: "replies" | "children" | "answers") => string} */
function next(prompt, queue) {
  host.prompts.push(prompt);
  return host[queue].length > 0 ? asText(host[queue].shift()) : unanswered(`\`${queue}\``);
}

const unfaked = new Proxy({}, { get: (_, name) => () => unanswered(String(name)) });
export { unfaked as browser, unfaked as fonts, unfaked as ocr };
export const declaration = new Proxy({}, { get: () => () => {} });
export const budget = { left: () => ({ steps: host.replies.length }) };
export const command = { run: (/** @type {string} */ line) => host.commands[line] ?? unanswered(line) };
export const human = { ask: (/** @type {string} */ question) => next(question, "answers") };
export const settings = { get: () => JSON.stringify(host.settings) };

export const model = {
  Conversation: {
    open: () => ({
      step: (/** @type {any[]} */ inputs) => ({ text: next(inputs.map(({ val }) => val.text).join(""), "replies"), calls: [] }),
      [Symbol.dispose]() {},
    }),
  },
};

/** @type {Record<string, (key: string, value: string) => unknown>} */
export const state = {
  get: (key) => (Object.hasOwn(host.state, key) ? JSON.stringify(host.state[key]) : undefined),
  set: (key, value) => void (host.state[key] = JSON.parse(value)),
  delete: (key) => void delete host.state[key],
  keys: (prefix) => Object.keys(host.state).filter((key) => key.startsWith(prefix)).sort(),
};

export const toolbox = {
  tools: () => [],
  resultLimit: () => undefined,
  /** @param {{id: string, name: string, arguments: string}[]} calls */
  call: (calls) =>
    calls.map((call) => {
      const { prompt, output_schema } = JSON.parse(call.arguments);
      if (call.name === "subagent" && host.children.length === 0) {
        return { callId: call.id, output: { tag: "err", val: { code: "NOT_FOUND", message: "the fake host has nothing for `children`" } } };
      }
      const answer = call.name === "subagent" ? next(prompt, "children") : unanswered(call.name);
      const report = output_schema ? { output: JSON.parse(answer) } : { child_text: answer };
      return { callId: call.id, output: { tag: "ok", val: { text: JSON.stringify({ status: "completed", ...report }), images: [] } } };
    }),
};

export const web = {
  /** @param {FakeHost["requests"][number]} request */
  fetch(request) {
    host.requests.push(request);
    const key = `${request.method} ${request.url}`;
    const { status = 200, body = "" } = host.http[key] ?? unanswered(key);
    return { status, url: request.url, headers: [], body: asBytes(body) };
  },
};

class Folder {
  /** @param {string} place */
  constructor(place) {
    this.place = place;
  }

  /** @param {string} path */
  #locate(path) {
    return `${this.place}/${path}`.split("/").filter((name) => name && name !== ".").join("/");
  }

  /** @param {string} path */
  #bytes(path) {
    const content = host.files[this.#locate(path)];
    if (content === undefined) throw hostError("NOT_FOUND", `${path} does not exist`);
    return asBytes(content);
  }

  /** @param {string} path */
  #names(path) {
    const folder = `${this.#locate(path)}/`.replace(/^\//, "");
    const within = Object.keys(host.files).filter((file) => file.startsWith(folder));
    return [...new Set(within.map((file) => file.slice(folder.length).split("/")[0]))].sort();
  }

  narrow = (/** @type {string} */ path) => new Folder(this.#locate(path));
  entries = (/** @type {string} */ path) => this.#names(path).map((name) => this.stat(`${path}/${name}`));
  readText = (/** @type {string} */ path) => new TextDecoder().decode(this.#bytes(path));

  /** @param {string} path */
  stat(path) {
    const name = path.split("/").at(-1);
    return this.#names(path).length > 0 ? { name, kind: "folder", size: 0n } : { name, kind: "file", size: BigInt(this.#bytes(path).length) };
  }

  /** @type {(path: string, offset: bigint, length: number) => Uint8Array} */
  read = (path, offset, length) => this.#bytes(path).slice(Number(offset), Number(offset) + length);
  /** @type {(path: string, content: string | Uint8Array) => void} */
  write = (path, content) => void (host.files[this.#locate(path)] = content);
  writeText = this.write;
  [Symbol.dispose]() {}
}

export const workspace = { root: () => new Folder("") };
