package consumer

import (
	"strings"
	"sync"
	"time"

	pool "github.com/libp2p/go-buffer-pool"
)

// Page is what one call added to a read. It may hold no records.
type Page struct {
	// Records are in shard order. They and their data are valid until Release.
	Records []Record
	// Rest is what remains of the range. Reading it continues exactly after this page.
	Rest Range
	// Reached is the arrival time up to which the shard has been read, if known.
	Reached time.Time
	// Lag is the server's MillisBehindLatest.
	Lag time.Duration
	// Bytes is what the page took from the shard's quota, records outside the range included.
	Bytes int
	// Loss is set on the page that follows a gap, when the read allows data loss.
	Loss *Loss
	// Done marks the last page of the range. CaughtUp says that nothing lay beyond the
	// page when it was read, and Closed that nothing ever will.
	Done, CaughtUp, Closed bool

	all    []Record // before the range was applied
	served int      // Kinesis records, before deaggregation
	wire   int      // bytes of reply
	next   string   // iterator
	took   time.Duration
	// hasChildren is the server's word that a missing iterator means the shard's end.
	hasChildren bool
	data        []byte // pooled; holds every payload
	text        strings.Builder
	tables      aggregateTables
	lease       lease
}

var pages = sync.Pool{New: func() any { return new(Page) }}

func newPage() *Page {
	page, _ := pages.Get().(*Page)
	return page
}

// Release gives the page's memory back. Each page is released exactly once.
func (p *Page) Release() {
	p.lease.release()
	pool.Put(p.data)
	clear(p.all)
	*p = Page{all: p.all[:0], tables: p.tables.emptied()}
	pages.Put(p)
}

// keep copies b into the page's text, so that all its strings share one allocation.
func (p *Page) keep(b []byte) string {
	start := p.text.Len()
	p.text.Write(b)
	return p.text.String()[start:]
}
