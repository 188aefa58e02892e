# Turns that stand in for a model, so that you can try the agent with no key. The sandbox and the files are real.
- agent: lead
  turns:
    - calls: [{tool: load_skill, arguments: {name: review}}]
    - calls: [{tool: subagent, arguments: {agent: reviewer, prompt: List what there is to review.}}]
    - text: "The reviewer can see:\n{{results}}"
- agent: reviewer
  turns:
    - calls: [{tool: list_files}]
    - text: "{{results}}"
