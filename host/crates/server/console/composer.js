// The form that starts a run, follows one up, or steers it.

import { Action, ApiError, post } from "./api.js";
import { h, redraw } from "./dom.js";
import { keep, recall } from "./drafts.js";
import { size, visible } from "./format.js";
import { button, focus, onSubmit, onValue, problem } from "./widgets.js";

const MAX_FILES = 20;
/** A body may take 8 MiB, and base64 adds a third. */
const MAX_FILE_BYTES = 6e6;

/** @type {Map<string, Composer>} */
const composers = new Map();

/** Its text outlasts a reload, and its files a look elsewhere. */
export class Composer {
  /** @type {File[]} */
  #files = [];
  #action = new Action();
  /** Stays the same until the draft changes, so that a retry after a lost answer starts no second run. */
  #attempt = randomKey();
  #key;
  #text;

  /** @param {string} place */
  static at(place) {
    const composer = composers.get(place) ?? new Composer(place);
    composers.set(place, composer);
    return composer;
  }

  /** @param {string} place */
  constructor(place) {
    this.#key = `draft ${place}`;
    this.#text = recall(this.#key);
  }

  get hasFiles() {
    return this.#files.length > 0;
  }

  /**
   * @param {string} prompt
   * @param {{agent?: string, session?: string}} target
   * @returns {Promise<string>} The new run's id.
   */
  async start(prompt, target) {
    const attachments = await Promise.all(this.#files.map(attachment));
    const key = `${this.#attempt} ${encodeURIComponent(target.session ?? target.agent ?? "")}`;
    return (await post("runs", { prompt, attachments, ...target }, { "idempotency-key": key })).run_id;
  }

  /** @param {string} text */
  #write(text) {
    this.#text = text;
    this.#attempt = randomKey();
    keep(this.#key, text);
  }

  /** @param {File[]} files */
  #attach(files) {
    const all = [...this.#files];
    for (const file of files) all.push(namedApart(file, all));
    const fits = all.length <= MAX_FILES && all.reduce((sum, file) => sum + file.size, 0) <= MAX_FILE_BYTES;
    this.#action.error = fits ? "" : `A message takes ${MAX_FILES} files of ${size(MAX_FILE_BYTES)} in all. Put larger ones in the workspace, and name them.`;
    if (fits) this.#files = all;
    this.#attempt = randomKey();
    redraw();
  }

  /** @param {(text: string) => Promise<unknown>} send */
  #submit(send) {
    const text = this.#text;
    const files = this.#files;
    if (!text.trim()) return;
    this.#action.run(async () => {
      await send(text.toWellFormed());
      // What was typed or attached meanwhile is the next message.
      this.#write(this.#text.startsWith(text) ? this.#text.slice(text.length) : this.#text);
      this.#files = this.#files.filter((file) => !files.includes(file));
    });
  }

  /** @param {{label: string, verb: string, send: (text: string) => Promise<unknown>, extra?: import("./dom.js").Child, takesFocus?: boolean}} options */
  view({ label, verb, send, extra, takesFocus }) {
    /** @param {KeyboardEvent} event */
    const onkeydown = (event) => {
      // On a phone, Enter is the only way to a new line.
      const isPlain = !event.shiftKey && matchMedia("(pointer: fine)").matches;
      if (event.key !== "Enter" || event.isComposing || !(isPlain || event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      this.#submit(send);
    };
    /** @param {DragEvent | ClipboardEvent} event */
    const takeFiles = (event) => {
      const data = event instanceof DragEvent ? event.dataTransfer : event.clipboardData;
      // Cells that are copied from a spreadsheet come with a picture of themselves.
      if (!data?.files.length || (event instanceof ClipboardEvent && data.getData("text/plain"))) return;
      event.preventDefault();
      this.#attach([...data.files]);
    };
    /** @param {Event} event */
    const onchange = (event) => {
      const input = /** @type {HTMLInputElement} */ (event.target);
      this.#attach([...(input.files ?? [])]);
      input.value = "";
    };
    /** @param {File} file */
    const chip = (file) => {
      const remove = () => {
        this.#files = this.#files.filter((other) => other !== file);
        this.#attach([]);
      };
      return h("li.chip", { key: file.name }, h("span.line", {}, visible(file.name)), button("×", remove, { kind: ".plain", "aria-label": `Remove ${file.name}` }));
    };
    const field = { "aria-label": label, placeholder: label, rows: 2, dir: "auto", value: this.#text, created: takesFocus ? focus : null };
    return h(
      "form.composer.stack.tight",
      { onsubmit: onSubmit(() => this.#submit(send)), ondrop: takeFiles, onpaste: takeFiles, ondragover: (/** @type {Event} */ event) => event.preventDefault() },
      problem(this.#action.error),
      this.hasFiles && h("ul.row", { "aria-label": "Attachments" }, this.#files.map(chip)),
      h("textarea", { ...field, oninput: onValue((text) => this.#write(text)), onkeydown }),
      h(
        "div.row.nowrap",
        {},
        h("label.button", {}, "Attach", h("input.unseen", { type: "file", multiple: true, onchange })),
        extra,
        h("span.grow"),
        h("button.primary", { "aria-disabled": this.#action.isBusy || !this.#text.trim() }, verb),
      ),
    );
  }
}

/**
 * A second `a.txt` becomes `a (2).txt`.
 * @param {File} file
 * @param {File[]} others
 */
function namedApart(file, others) {
  const taken = new Set(others.map(({ name }) => name));
  let name = file.name;
  for (let number = 2; taken.has(name); number++) name = file.name.replace(/(?<=.)(\.[^.]*)?$/, ` (${number})$1`);
  return name === file.name ? file : new File([file], name, { type: file.type });
}

/** @param {File} file */
function attachment(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, encoding: "base64", content: String(reader.result).split(";base64,")[1] ?? "" });
    reader.onerror = () => reject(new ApiError(0, { error: `${file.name} can't be read. Remove it, and attach it again.` }));
    reader.readAsDataURL(file);
  });
}

/** `randomUUID` needs a secure context. */
function randomKey() {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}
