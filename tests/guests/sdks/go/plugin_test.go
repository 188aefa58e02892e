package main

import (
	"encoding/json"
	"testing"

	"host/sdk"
)

func TestTheFakeHostAnswersEachImport(t *testing.T) {
	yes, no := `{"is_good": true}`, `{"is_good": false}`
	host := sdk.UseFakeHost(sdk.FakeHost{
		Settings: map[string]any{"question": "Why?"},
		State:    map[string]string{"runs": "4"},
		Replies:  []string{"{}", yes},
		Children: []string{no, yes},
	})
	text, err := plugin.Start(sdk.Task{Prompt: "Judge."})
	if text != `{"question":"Why?","model":true,"children":[false,true],"runs":5,"steps":0}` || host.State["runs"] != "5" {
		t.Fatal(text, err)
	}
}

type Inner struct{ Names []string }

type typed struct {
	Inner  `json:"inner"`
	Tags   []string        `json:"tags" enum:"a,b"`
	Level  int             `json:"level" enum:"1,2"`
	Counts map[string]int  `json:"counts,omitempty"`
	Raw    json.RawMessage `json:"raw,omitempty"`
}

func TestValuesFitTheirOwnSchemasAndNullFitsNone(t *testing.T) {
	echo := sdk.Plugin{Tools: []sdk.Tool{
		sdk.NewTool("echo", "", func(given typed) (typed, error) { return given, nil }),
		sdk.NewTool("empty", "", func(struct{}) (*typed, error) { return &typed{}, nil }),
	}}
	if got, err := echo.CallTool("empty", "{}"); got.Text != `{"inner":{"Names":[]},"tags":[],"level":0}` {
		t.Error(got, err)
	}
	for arguments, fits := range map[string]bool{
		`{"inner": {"Names": []}, "tags": ["a"], "level": 2, "counts": null, "raw": {"x": 1}}`: true,
		`{"inner": {"Names": []}, "tags": ["c"], "level": 2}`:                                  false,
		`{"inner": {"Names": []}, "tags": [], "level": 3}`:                                     false,
		`{"inner": {"Names": [null]}, "tags": [], "level": 1}`:                                 false,
		`null`: false,
	} {
		if _, err := echo.CallTool("echo", arguments); (err == nil) != fits {
			t.Error(arguments, err)
		}
	}
}
