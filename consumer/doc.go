// Package consumer is a synchronous Kinesis consumer engine.
//
// Open a Stream, then read Ranges of its shards: one at a time with a Reader, or
// many at once, parents before children, with Stream.Read. Every read is paced so
// that it leaves room for the stream's other consumers, unpacks KPL aggregates, and
// fails with a *Loss rather than skip records that retention has taken.
package consumer
