package consumer

import (
	"bytes"
	"io"
	"strconv"

	"github.com/go-faster/jx"
)

// cursor walks a JSON reply. Nearly all of a reply is long strings with no escapes, whose ends
// bytes.IndexByte finds several times faster than a JSON decoder does; jx reads everything else.
// After the first error every method does nothing.
type cursor struct {
	rest []byte
	err  error
}

// peek is the next byte that is not space, or 0.
func (c *cursor) peek() byte {
	for ; len(c.rest) > 0; c.rest = c.rest[1:] {
		if c.rest[0] > ' ' {
			return c.rest[0]
		}
	}
	return 0
}

func (c *cursor) fail(err error) {
	if c.err == nil && err != nil {
		c.rest, c.err = nil, err
	}
}

func (c *cursor) take(token byte) bool {
	if c.peek() != token {
		return false
	}
	c.rest = c.rest[1:]
	return true
}

func (c *cursor) expect(token byte) {
	if !c.take(token) {
		c.fail(io.ErrUnexpectedEOF)
	}
}

// enter opens an object or array, and reports whether it has anything in it.
func (c *cursor) enter(opening, closing byte) bool {
	c.expect(opening)
	return c.err == nil && !c.take(closing)
}

// more steps to the next member, or out of the object or array.
func (c *cursor) more(closing byte) bool {
	if c.take(',') {
		return true
	}
	c.expect(closing)
	return false
}

// key reads a member's name. It passes over a member that is null, which then is not present.
func (c *cursor) key() (name []byte, present bool) {
	name = c.text()
	if c.expect(':'); c.peek() == 'n' {
		c.skip()
		return nil, false
	}
	return name, true
}

// text reads a string, as a view into the reply where it can.
func (c *cursor) text() []byte {
	if c.peek() == '"' {
		if n := bytes.IndexByte(c.rest[1:], '"'); n >= 0 && bytes.IndexByte(c.rest[1:1+n], '\\') < 0 {
			text := c.rest[1 : 1+n]
			c.rest = c.rest[2+n:]
			return text
		}
	}
	text, err := jx.DecodeBytes(c.skip()).StrBytes()
	c.fail(err)
	return text
}

func (c *cursor) number() float64 {
	c.peek()
	n := 0
	for n < len(c.rest) && c.rest[n] > ' ' && c.rest[n] != ',' && c.rest[n] != '}' {
		n++
	}
	number, err := strconv.ParseFloat(string(c.rest[:n]), 64)
	c.rest = c.rest[n:]
	c.fail(err)
	return number
}

// skip passes any value, and returns its JSON.
func (c *cursor) skip() []byte {
	c.peek()
	d := jx.GetDecoder()
	defer jx.PutDecoder(d)
	d.ResetBytes(c.rest)
	raw, err := d.Raw()
	c.rest = c.rest[len(raw):]
	c.fail(err)
	return raw
}
