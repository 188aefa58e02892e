import assert from "node:assert/strict";
import { test } from "node:test";

import { agent } from "./plugin.js";
import { delegateAll, plugin, state } from "./vendor/sdk/index.js";
import { fakeHost } from "./vendor/sdk/testing.js";

test("the fake host answers each import", async () => {
  const [yes, no] = [{ is_good: true }, { is_good: false }];
  const http = { "GET https://example.com/": { body: "é" } };
  const host = fakeHost({ settings: { question: "Why?" }, state: { runs: 4 }, replies: ["No", yes], children: [no, yes], files: { "in/a": "b" }, http });
  const answer = JSON.parse(await agent.run({ system: "", prompt: "Judge." }));
  assert.deepEqual(answer, { question: "Why?", model: true, children: [false, true], runs: 5, steps: 0 });
  assert.match(host.prompts[1], /does not fit/);
  assert.equal((await agent.callTool("measure", '{"url": "https://example.com/"}')).text, "2");
  await agent.callTool("copy", '{"folder": "in"}');
  assert.equal(host.files["out/a"], "B");
});

test("no value is lost on its way to JSON, and no answer for another's failure", async () => {
  fakeHost({ children: ["one"] });
  for (const value of [new Set([1]), { seen: new Map() }, [NaN]]) assert.throws(() => state.set("key", value), /no JSON form/);
  const page = { text: "body", images: [], size: 5n };
  const { callTool } = plugin({ name: "p", description: "", tools: { page: { description: "", run: () => page } } });
  assert.equal((await callTool("page", "{}")).text, '{"text":"body","images":[],"size":5}');
  const [first, second] = delegateAll([{ agent: "a", prompt: "" }, { agent: "a", prompt: "" }]);
  assert.deepEqual([first.value, second.error.payload.code], ["one", "NOT_FOUND"]);
});
