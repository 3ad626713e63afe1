package consumer

import (
	"context"
	"time"
)

// Probe is what lies next after a position.
type Probe struct {
	// Next is the first record of the range. If it is nil, then either CaughtUp or Closed is
	// set, or the range is Done, or the probe ran out of time.
	Next             *Record
	CaughtUp, Closed bool
	// Done is false while the probe has no answer yet.
	Done bool
	// Reached bounds an unfinished probe: no unread record arrived before it.
	Reached time.Time
	// EmptyPages counts the pages that held nothing, and Elapsed is the time that their calls took.
	EmptyPages int
	Elapsed    time.Duration
	// Loss is the stretch after the position that has passed retention, if any.
	Loss *Loss
}

type probeKey struct {
	shard    ShardID
	from, to Position
}

type prober struct {
	busy   chan struct{}
	reader *Reader
	found  Probe
	// wasKept is set if the record found was inside retention then.
	wasKept bool
	asked   time.Time // guarded by Stream.mu
}

// Probe finds the first record of a range, politely and one record at a time. If ctx ends
// first, it returns what it has learnt along with the error.
//
// Reading at an old position raises the stream's iterator-age metric, so a Stream remembers
// each answer. Asked again, it reads on only from where an unfinished or caught-up probe stopped.
func (s *Stream) Probe(ctx context.Context, r Range) (Probe, error) {
	p := s.prober(r)
	select {
	case p.busy <- struct{}{}:
		defer func() { <-p.busy }()
	case <-ctx.Done():
		return Probe{}, ctx.Err()
	}
	if p.wasKept && p.found.Next.Arrival.Before(s.Horizon()) {
		p.reader, p.found, p.wasKept = nil, Probe{}, false // the record has expired since
	}
	if p.reader == nil {
		p.reader = s.NewReader(r, ReadOptions{AllowDataLoss: true, PageLimit: 1})
	}
	if p.found.CaughtUp {
		p.reader.Resume()
		p.found.CaughtUp, p.found.Done = false, false
	}
	for !p.found.Done {
		page, err := p.reader.Next(ctx)
		if err != nil {
			if p.reader.loss != nil {
				p.found.Loss = p.reader.loss
			}
			return p.found, err
		}
		p.found.add(page)
		page.Release()
		p.wasKept = p.found.Next != nil && p.found.Next.Arrival.After(s.Horizon())
	}
	return p.found, nil
}

func (p *Probe) add(page *Page) {
	p.Reached, p.Done = page.Reached, page.Done
	if page.Loss != nil {
		p.Loss = page.Loss
	}
	if len(page.Records) > 0 {
		next := page.Records[0].Clone()
		p.Next, p.Done = &next, true
		return
	}
	p.CaughtUp, p.Closed = page.CaughtUp, page.Closed
	if !page.Done {
		p.EmptyPages++
		p.Elapsed += page.took
	}
}

func (s *Stream) prober(r Range) *prober {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := probeKey{r.Shard, r.From, r.To}
	if s.probes[key] == nil {
		// A console that watches a moving consumer would otherwise remember for ever.
		if len(s.probes) > 4*len(s.lineage.shards)+64 {
			s.forgetOldProbes()
		}
		s.probes[key] = &prober{busy: make(chan struct{}, 1)}
	}
	s.probes[key].asked = time.Now()
	return s.probes[key]
}

// forgetOldProbes keeps each shard's most recently asked probe. The caller holds mu.
func (s *Stream) forgetOldProbes() {
	newest := map[ShardID]time.Time{}
	for key, p := range s.probes {
		newest[key.shard] = later(newest[key.shard], p.asked)
	}
	for key, p := range s.probes {
		if p.asked.Before(newest[key.shard]) {
			delete(s.probes, key)
		}
	}
}

// Peek returns copies of the first n records of a range, or fewer if it ends first, reading
// politely. With an error it returns the records that it had by then.
func (s *Stream) Peek(ctx context.Context, r Range, n int) ([]Record, error) {
	var records []Record
	reader := s.NewReader(r, ReadOptions{PageLimit: n})
	for done := false; !done && len(records) < n; {
		page, err := reader.Next(ctx)
		if err != nil {
			return records, err
		}
		for i := range min(len(page.Records), n-len(records)) {
			records = append(records, page.Records[i].Clone())
		}
		done = page.Done
		page.Release()
	}
	return records, nil
}
