// Package wait has the ways in which long jobs pause and wind down.
package wait

import (
	"context"
	"sync"
	"time"
)

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// windDown is how long a cancelled job gets to save what it has.
const windDown = 20 * time.Second

// Outlive gives a context for saving work, which ends some time after ctx.
func Outlive(ctx context.Context) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		_ = Sleep(longer, windDown)
		cancel()
	})
	return longer, func() { stop(); cancel() }
}

// Gate holds work while it is paused. The zero Gate is open.
type Gate struct {
	mu      sync.Mutex
	resumed chan struct{} // nil unless paused
}

// Pause closes the gate.
func (g *Gate) Pause() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.resumed == nil {
		g.resumed = make(chan struct{})
	}
}

// Resume opens the gate.
func (g *Gate) Resume() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.resumed != nil {
		close(g.resumed)
		g.resumed = nil
	}
}

// Paused reports whether the gate is closed.
func (g *Gate) Paused() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.resumed != nil
}

// Pass returns once the gate is open, or with the cause of ctx's end.
func (g *Gate) Pass(ctx context.Context) error {
	g.mu.Lock()
	resumed := g.resumed
	g.mu.Unlock()
	if resumed != nil {
		select {
		case <-resumed:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}
