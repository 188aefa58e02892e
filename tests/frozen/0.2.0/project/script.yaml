- {agent: lead, when: Every member, turns: [{text: The team is done.}]}
- {agent: lead, when: background sub-agent, turns: [{text: "Announced: {{results}}"}]}
- {agent: lead, when: Greet, turns: [{text: Hello.}]}
- agent: lead
  when: Finish
  turns:
    - calls:
        - {tool: write_file, arguments: {file_path: diary.md, content: Monday}}
        - {tool: read_file, arguments: {file_path: private/key}}
        - {tool: subagent, arguments: {name: keeper, prompt: Stamp}}
    - text: Finished.
- agent: lead
  when: Wake
  turns: [{calls: [{tool: send_message, arguments: {to: keeper, message: Once more}}]}, {text: "{{results}}"}]
- agent: lead
  when: Ask
  turns: [{calls: [{tool: subagent, arguments: {prompt: Enquire}}]}, {text: "The answer: {{results}}"}]
- agent: lead
  when: Confirm
  turns: [{calls: [{tool: subagent, arguments: {agent: careful, prompt: Nothing}}]}, {text: "{{results}}"}]
- agent: lead
  when: Team
  turns:
    - calls:
        - tool: team_create
          arguments: {team_name: pair, description: Agree., agents: [{name: asker}], tasks: [{title: Find the colour}]}
    - text: The team is at work.
- agent: lead
  when: Crash
  turns:
    - calls:
        - {tool: write_file, arguments: {file_path: before-crash.md, content: once}}
        - {tool: subagent, arguments: {prompt: Linger, background: true}}
    - text: Started.
- agent: lead
  when: Triage
  turns:
    - calls:
        - {tool: read_file, arguments: {file_path: inbox/letter.txt}}
        - {tool: subagent, arguments: {prompt: Whisper, sealed: true}}
    - text: Triaged.
- {agent: lead, when: Recall, turns: [{text: Recalled.}]}
- {when: Whisper, turns: [{text: A secret.}]}
- when: You are `asker`
  turns:
    - calls: [{tool: team_tasks, arguments: {action: claim}}]
    - calls: [{tool: ask_question, arguments: {question: Which shade?}}]
    - calls: [{tool: team_tasks, arguments: {action: complete, result: Found.}}]
    - text: "{{results}}"
- {when: Stamp, turns: [{calls: [{tool: stamp}]}, {text: Stamped.}]}
- {when: Once more, turns: [{text: Awake.}]}
- {when: Enquire, turns: [{calls: [{tool: stamp}]}, {text: "Which colour?"}]}
- {when: Nothing, turns: [{text: Written.}]}
- {when: Linger, turns: [{calls: [{tool: stamp}]}, {text: Lingered., delay_ms: 600000}]}
