# Your own sub-agents. Each is an agent .md, or an agent.yaml that may name a Wasm plugin.
agents:
  reviewer:
    path: agents/reviewer.md
    description: Reads files and reports their faults. It can change nothing.
