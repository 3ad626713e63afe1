// Package drive runs the console without a terminal, for its tests and its picture.
package drive

import (
	"fmt"
	"strings"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
)

// Driver is an event loop like Bubble Tea's, which also works under testing/synctest.
type Driver struct {
	// mu makes the model's updates take turns, and guards the fields below it.
	mu     sync.Mutex
	model  tea.Model
	frame  string
	others []tea.Msg
	closed bool

	commands sync.WaitGroup
}

// Start initializes the model in a window of that size.
func Start(model tea.Model, width, height int) *Driver {
	d := &Driver{model: model}
	d.mu.Lock()
	d.run(model.Init())
	d.mu.Unlock()
	d.Send(tea.WindowSizeMsg{Width: width, Height: height})
	return d
}

// Send updates the model and draws it.
func (d *Driver) Send(msg tea.Msg) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return
	}
	if batch, ok := msg.(tea.BatchMsg); ok {
		d.run(batch...)
		return
	}
	if strings.HasPrefix(fmt.Sprintf("%T", msg), "tea.") {
		d.others = append(d.others[max(len(d.others)-100, 0):], msg)
	}
	var cmd tea.Cmd
	d.model, cmd = d.model.Update(msg)
	d.frame = d.model.View().Content
	d.run(cmd)
}

func (d *Driver) run(cmds ...tea.Cmd) {
	for _, cmd := range cmds {
		if cmd != nil {
			d.commands.Go(func() {
				if msg := cmd(); msg != nil {
					d.Send(msg)
				}
			})
		}
	}
}

var namedKeys = map[string]rune{
	"enter": tea.KeyEnter, "esc": tea.KeyEscape, "tab": tea.KeyTab, "backspace": tea.KeyBackspace,
	"up": tea.KeyUp, "down": tea.KeyDown, "left": tea.KeyLeft, "right": tea.KeyRight, "pgdown": tea.KeyPgDown,
}

// Press sends a named key such as enter or ctrl+r, or else types the text.
func (d *Driver) Press(key string) {
	if letter, ok := strings.CutPrefix(key, "ctrl+"); ok {
		d.Send(tea.KeyPressMsg{Code: rune(letter[0]), Mod: tea.ModCtrl})
	} else if code, ok := namedKeys[key]; ok {
		d.Send(tea.KeyPressMsg{Code: code})
	} else {
		for _, r := range key {
			d.Send(tea.KeyPressMsg{Code: r, Text: string(r)})
		}
	}
}

// Frame is what the terminal would be sent.
func (d *Driver) Frame() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.frame
}

// Text is the frame without its colours.
func (d *Driver) Text() string { return ansi.Strip(d.Frame()) }

// Messages lists the latest of Bubble Tea's own messages, such as those that quit or set the clipboard.
func (d *Driver) Messages() []tea.Msg {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.others
}

// WaitFor waits until the text is on the screen.
func (d *Driver) WaitFor(text string) error {
	for deadline := time.Now().Add(time.Minute); !strings.Contains(d.Text(), text); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			return fmt.Errorf("%q did not appear on this screen:\n%s", text, d.Text())
		}
	}
	return nil
}

// Stop delivers nothing more, and waits for the commands. Cancel the model's work first.
func (d *Driver) Stop() {
	d.mu.Lock()
	d.closed = true
	d.mu.Unlock()
	d.commands.Wait()
}
