// What the host keeps for a plugin: its settings and its state.

import * as host from "#host";
import { failed } from "./errors.js";
import { toJson } from "./json.js";
import { parse } from "./schema.js";

/** @type {typeof import("./index.js").settings} */
export const settings = (shape) => parse(shape, JSON.parse(host.settings.get()), "settings", failed);

/** @type {typeof import("./index.js").state} */
export const state = {
  /** @type {(key: string, shape?: import("./index.js").Shape) => any} */
  get(key, shape) {
    const text = host.state.get(key);
    if (text === undefined) return undefined;
    return shape ? parse(shape, JSON.parse(text), key, failed) : JSON.parse(text);
  },
  set: (key, value) => host.state.set(key, toJson(value ?? null)),
  delete: (key) => host.state.delete(key),
  keys: (prefix = "") => host.state.keys(prefix),
};
