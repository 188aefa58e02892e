// Handing work to sub-agents.

import { toolbox } from "#host";
import { failed, hostError } from "./errors.js";
import { asText } from "./json.js";
import { jsonSchema, parse } from "./schema.js";

/** @typedef {import("./index.js").Delegation} Delegation @typedef {import("./index.js").Shape} Shape */

/** @type {(task: Delegation, shape?: Shape) => any} */
export function delegate(task, shape) {
  const [result] = delegateAll([task], shape);
  if (result.error) throw result.error;
  return result.value;
}

/** @type {(tasks: Delegation[], shape?: Shape) => import("./index.js").Outcome<any>[]} */
export function delegateAll(tasks, shape) {
  const typed = shape && { output_schema: jsonSchema(shape, "input") };
  const calls = tasks.map((task, number) => ({ id: `delegation-${number}`, name: "subagent", arguments: JSON.stringify({ ...task, ...typed }), truncated: false }));
  return toolbox.call(calls).map(({ output }) => {
    try {
      if (output.tag === "err") throw hostError(output.val.code, output.val.message);
      return { value: answer(JSON.parse(output.val.text), shape) };
    } catch (/** @type {any} */ error) {
      return { error };
    }
  });
}

/** @type {(report: any, shape?: Shape) => unknown} */
function answer({ status, agent_selector, error, child_text, is_cut, output }, shape) {
  if (status !== "completed") throw failed(`${agent_selector} did not complete (${status}): ${error}`);
  if (!shape && child_text !== undefined && !is_cut) return child_text;
  if (output === undefined) throw hostError("TOO_LARGE", "the child's answer is too large; ask for less");
  return shape ? parse(shape, output, "answer", failed) : asText(output);
}
