package sdk

import (
	"encoding/json"
	"fmt"
	"maps"

	types "host/sdk/bindings/host_agent_types"
)

// Delegation is one task for one sub-agent. It needs the capability subagent.
type Delegation struct {
	Agent, Prompt string
	// Options are other arguments of the subagent tool, such as workspace or timeout_seconds.
	Options map[string]any
}

// Outcome is a child's answer, or why it has none.
type Outcome[T any] struct {
	Value T
	Err   error
}

// Delegate waits for the child's answer. Unless T is string, the host holds the child to its schema.
func Delegate[T any](task Delegation) (T, error) {
	outcome := DelegateAll[T]([]Delegation{task})[0]
	return outcome.Value, outcome.Err
}

// DelegateAll runs the tasks side by side, and gives an outcome for each, in their order.
func DelegateAll[T any](tasks []Delegation) []Outcome[T] {
	calls := make([]types.ToolCall, len(tasks))
	for number, task := range tasks {
		arguments := Schema{"agent": task.Agent, "prompt": task.Prompt}
		if _, isText := any(*new(T)).(string); !isText {
			arguments["output_schema"] = SchemaOf[T]()
		}
		maps.Copy(arguments, task.Options)
		calls[number] = types.ToolCall{Id: fmt.Sprint("delegation-", number), Name: "subagent", Arguments: arguments.String()}
	}
	outcomes := make([]Outcome[T], len(tasks))
	for number, result := range host.call(calls) {
		outcomes[number].Value, outcomes[number].Err = answerIn[T](result)
	}
	return outcomes
}

type report struct {
	Status string          `json:"status"`
	Agent  string          `json:"agent_selector"`
	Error  string          `json:"error"`
	Text   *string         `json:"child_text,omitempty"`
	IsCut  bool            `json:"is_cut"`
	Output json.RawMessage `json:"output,omitempty"`
}

func answerIn[T any](result types.ToolResult) (answer T, err error) {
	content, err := unwrap(result.Output)
	var ended report
	if err == nil {
		err = json.Unmarshal([]byte(content.Text), &ended)
	}
	switch text, isText := any(&answer).(*string); {
	case err != nil:
	case ended.Status != "completed":
		err = fmt.Errorf("%s did not complete (%s): %s", ended.Agent, ended.Status, ended.Error)
	case ended.Output == nil && (!isText || ended.Text == nil || ended.IsCut):
		err = &Error{Code: "TOO_LARGE", Message: "the child's answer is too large; ask for less"}
	case isText && ended.Text != nil:
		*text = *ended.Text
	case isText && ended.Output[0] != '"':
		*text = string(ended.Output)
	default:
		return parse[T](string(ended.Output), "answer")
	}
	return answer, err
}
