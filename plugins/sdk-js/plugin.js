// A plugin's description, and the three exports that follow from it.

import { declaration } from "#host";
import { failed, invalidArguments } from "./errors.js";
import { asText, toJson } from "./json.js";
import { stockLoop } from "./loop.js";
import { jsonSchema, parse } from "./schema.js";

/** @type {typeof import("./index.js").tool} */
export const tool = (definition) => /** @type {any} */ (definition);

/** @type {typeof import("./index.js").plugin} */
export function plugin(definition) {
  const { name, description, prompt = "", maxSteps = 20, capabilities = [], tools = {}, settings, output, run } = definition;
  // Here, so that a mistake in one stops the build.
  const specs = Object.entries(tools).map(([name, { description, parameters = {} }]) => ({
    name,
    description,
    parameters: JSON.stringify(jsonSchema(parameters, "input")),
  }));
  const settingsSchema = settings && JSON.stringify(jsonSchema(settings, "input"));
  const outputSchema = output && JSON.stringify(jsonSchema(output, "output"));
  return {
    manifest() {
      const { version = "", source = "", license = "", hosts, childCapabilities } = definition;
      declaration.version(version);
      declaration.source(source);
      declaration.license(license);
      if (settingsSchema) declaration.settingsSchema(settingsSchema);
      if (outputSchema) declaration.outputSchema(outputSchema);
      if (hosts) declaration.hosts(hosts);
      if (childCapabilities) declaration.childCapabilities(childCapabilities);
      return { name, description, prompt, maxSteps, capabilities, tools: specs };
    },
    callTool: (name, json) => reported(() => callTool(tools[name], JSON.parse(json))),
    run: (task) => reported(async () => {
      if (!run) return stockLoop(task);
      const answer = await run(task);
      return output ? toJson(answer) : asText(answer);
    }),
  };
}

/** @type {(tool: import("./index.js").Tool, values: unknown) => Promise<import("./index.js").Content>} */
async function callTool({ parameters = {}, run }, values) {
  const result = /** @type {any} */ (await run(parse(parameters, values, "arguments", invalidArguments)));
  return isContent(result) ? result : { text: asText(result), images: [] };
}

/** @param {any} result */
function isContent(result) {
  const hasImages = Array.isArray(result?.images) && result.images.every((/** @type {any} */ image) => image?.mediaType);
  return hasImages && typeof result.text === "string" && Object.keys(result).length === 2;
}

/**
 * An exception becomes the call's error, and its stack goes to the log.
 * @template T
 * @param {() => Promise<T>} work
 */
async function reported(work) {
  try {
    return await work();
  } catch (/** @type {any} */ error) {
    if (error?.payload) throw error;
    console.error(`${error}\n${error?.stack ?? ""}`);
    throw failed(`${error}`);
  }
}
