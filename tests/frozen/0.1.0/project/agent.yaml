name: lead
model: script/script.yaml
tools: {builtin: ["file.*", human.ask, team], subagent: subagents.yaml}
permissions: {writes: allow, execute: deny, hide: [private/], network: [docs.rs]}
channels:
  chat: {secret: "${CHANNEL_SECRET}", url: "${REPLIES}", allow_from: [ann]}
