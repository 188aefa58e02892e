name: lead
model: script/script.yaml
tools: {builtin: ["file.*", human.ask, team], subagent: subagents.yaml}
permissions: {writes: allow, execute: deny, hide: [private/], network: [docs.rs]}
channels:
  chat: {secret: "${CHANNEL_SECRET}", url: "${REPLIES}", allow_from: [ann]}
flow: {untrusted_paths: [inbox]}
schedules: [{name: yearly, cron: "0 0 29 2 *", timezone: UTC, prompt: Greet}]
