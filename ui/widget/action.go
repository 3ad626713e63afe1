package widget

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
)

// Action is something that a key does. The one declaration drives dispatch, hints and help.
type Action struct {
	// Keys are Bubble Tea's names for them, with spaces between.
	Keys  string
	Label string
	Run   func() tea.Cmd
	// Quiet keeps the action out of the hints. Help still lists it.
	Quiet bool
	// Off hides an action that does not apply just now.
	Off bool
	// Args, if set, gives the arguments of the shardscope command that does the same.
	Args func() []string
}

// Do makes a Run of a change that starts no work.
func Do(change func()) func() tea.Cmd {
	return func() tea.Cmd {
		change()
		return nil
	}
}

// Actions are in order of precedence.
type Actions []Action

// Available drops the actions that are off, and those whose first key an earlier one has.
func (actions Actions) Available() Actions {
	var available Actions
	for _, action := range actions {
		if _, taken := available.Find(strings.Fields(action.Keys)[0]); !action.Off && !taken {
			available = append(available, action)
		}
	}
	return available
}

// Find gives the action that a key starts.
func (actions Actions) Find(key string) (Action, bool) {
	for _, action := range actions {
		if !action.Off && slices.Contains(strings.Fields(action.Keys), key) {
			return action, true
		}
	}
	return Action{}, false
}

var keySymbols = map[string]string{"up": "↑", "down": "↓", "left": "←", "right": "→"}

// KeyNames spells the action's keys for people.
func (a Action) KeyNames() []string {
	names := strings.Fields(a.Keys)
	for i, name := range names {
		if symbol, ok := keySymbols[name]; ok {
			names[i] = symbol
		}
	}
	return names
}

// Hints shows as many actions as fit, each of which can be clicked.
func (actions Actions) Hints(width int) Line {
	var hints Line
	for _, action := range actions.Available() {
		hint := Join((Accent | Bold).Text(action.KeyNames()[0]), Muted.Text(" "+action.Label)).OnClick(action.Run)
		if longer := JoinWith(Space(2), hints, hint); !action.Quiet && longer.Width() <= width {
			hints = longer
		}
	}
	return hints
}
