//go:build !wasip1

package sdk

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	model "host/sdk/bindings/host_agent_model"
	types "host/sdk/bindings/host_agent_types"
)

// Register does nothing outside Wasm.
func Register(Plugin) {}

// FakeHost answers the imports in a unit test. A call that it has no answer for is an error.
type FakeHost struct {
	// Files are those of ReadText and WriteText, by path.
	Files    map[string]string
	Settings map[string]any
	// State has JSON for each key.
	State map[string]string
	// HTTP has a response for each "METHOD URL".
	HTTP     map[string]Response
	Commands map[string]Output
	// What the model, children and the person say next.
	Replies, Children, Answers []string
	// Requests are those that have been sent, and Prompts what the model, children and the person have been asked.
	Requests []Request
	Prompts  []string
}

// UseFakeHost installs one, and gives it for the test to examine.
func UseFakeHost(fake FakeHost) *FakeHost {
	if fake.Files == nil {
		fake.Files = map[string]string{}
	}
	if fake.State == nil {
		fake.State = map[string]string{}
	}
	host = &fake
	return &fake
}

func init() { UseFakeHost(FakeHost{}) }

func unanswered(what string) error {
	return &Error{Code: "NOT_FOUND", Message: "the fake host has nothing for " + what}
}

func lookUp[T any](answers map[string]T, key string) (T, error) {
	answer, found := answers[key]
	if !found {
		return answer, unanswered(key)
	}
	return answer, nil
}

func (f *FakeHost) next(prompt string, queue *[]string) (answer string, err error) {
	f.Prompts = append(f.Prompts, prompt)
	if len(*queue) == 0 {
		return "", unanswered(prompt)
	}
	answer, *queue = (*queue)[0], (*queue)[1:]
	return answer, nil
}

func (f *FakeHost) readText(path string) (string, error) { return lookUp(f.Files, path) }

func (f *FakeHost) writeText(path, text string) error {
	f.Files[path] = text
	return nil
}

func (f *FakeHost) fetch(request Request) (Response, error) {
	f.Requests = append(f.Requests, request)
	return lookUp(f.HTTP, request.Method+" "+request.Url)
}

func (f *FakeHost) run(line string, _ bool) (Output, error) { return lookUp(f.Commands, line) }

func (f *FakeHost) ask(question string, _ []string) (string, error) {
	return f.next(question, &f.Answers)
}

func (f *FakeHost) left() (Remaining, error) { return Remaining{Steps: uint32(len(f.Replies))}, nil }

func (f *FakeHost) settings() string {
	settings := Schema{}
	maps.Copy(settings, f.Settings)
	return settings.String()
}

func (f *FakeHost) get(key string) (string, bool, error) {
	value, found := f.State[key]
	return value, found, nil
}

func (f *FakeHost) set(key, value string) error {
	f.State[key] = value
	return nil
}

func (f *FakeHost) delete(key string) error {
	delete(f.State, key)
	return nil
}

func (f *FakeHost) keys(prefix string) ([]string, error) {
	isOther := func(key string) bool { return !strings.HasPrefix(key, prefix) }
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.State)), isOther), nil
}

func (f *FakeHost) tools() []types.ToolSpec { return nil }

func (f *FakeHost) call(calls []types.ToolCall) (results []types.ToolResult) {
	for _, call := range calls {
		text, err := f.report(call)
		results = append(results, types.ToolResult{CallId: call.Id, Output: wrap(Content{Text: text}, err)})
	}
	return results
}

func (f *FakeHost) report(call types.ToolCall) (string, error) {
	var arguments struct {
		Prompt string `json:"prompt"`
		Schema Schema `json:"output_schema"`
	}
	if err := json.Unmarshal([]byte(call.Arguments), &arguments); err != nil {
		return "", err
	}
	answer, err := f.next(arguments.Prompt, &f.Children)
	if err != nil {
		return "", err
	}
	if arguments.Schema != nil {
		return asJSON(report{Status: "completed", Output: json.RawMessage(answer)})
	}
	return asJSON(report{Status: "completed", Text: &answer})
}

func (f *FakeHost) converse(_ string, _ []types.ToolSpec, work func(stepFunc) error) error {
	return work(func(inputs []model.Input) (model.Reply, error) {
		text, err := f.next(inputs[0].User().Text, &f.Replies)
		return model.Reply{Text: text}, err
	})
}
