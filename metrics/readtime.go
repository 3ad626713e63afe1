package metrics

import "time"

// IdleReadTime predicts how long a Spark read stage takes when no shard has records.
// Each shard is a task that holds a slot for floor, so the tasks run in waves.
func IdleReadTime(shards, slots int, floor time.Duration) time.Duration {
	waves := (shards + slots - 1) / slots
	return time.Duration(waves) * floor
}
