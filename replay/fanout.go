package replay

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/shardscope/shardscope/consumer"
	"github.com/shardscope/shardscope/internal/text"
)

// List prices in us-east-1. Other regions differ.
const (
	dollarsPerConsumerShardHour = 0.015
	dollarsPerGB                = 0.013
	dollarsPerGBOnDemand        = 0.05
)

func (e *Estimate) addFanOut(consumers int, stream *consumer.Stream) {
	const registrationSeconds = 10
	e.Seconds += registrationSeconds
	gigabytes := float64(e.Bytes) / 1e9
	if stream.Info().OnDemand {
		e.Dollars = gigabytes * dollarsPerGBOnDemand
		return
	}
	// Every open shard is billed, read or not. Hours are rounded up, to err on the high side.
	shardHours := float64(consumers*len(stream.Lineage().Open())) * math.Ceil(e.Seconds/3600)
	e.Dollars = gigabytes*dollarsPerGB + shardHours*dollarsPerConsumerShardHour
}

// Cost is the estimated charge, in words.
func (e *Estimate) Cost() string { return fmt.Sprintf("about $%.2f", max(e.Dollars, 0.01)) }

// fanOutRefusal asks for consent, with the price.
func (j *Job) fanOutRefusal(ctx context.Context) error {
	var prices []string
	for _, part := range j.Plan().Streams {
		price := fmt.Sprintf("about $%.3f an hour and $%.3f a GB",
			float64(j.request.FanOut*len(part.stream.Lineage().Open()))*dollarsPerConsumerShardHour, dollarsPerGB)
		if j.estimate(ctx, &part); part.Estimate != nil {
			price = fmt.Sprintf("an estimated cost of %s for %s in %s", part.Estimate.Cost(), text.Bytes(part.Estimate.Bytes), text.Duration(part.Estimate.Duration()))
		}
		prices = append(prices, fmt.Sprintf("%s on %s, at %s", text.Count(j.request.FanOut, "consumer"), part.Stream, price))
	}
	return fmt.Errorf("--fan-out costs money: it registers %s; add --yes to go ahead", strings.Join(prices, ", and "))
}

// fanOutJob names the work that the journal lets only one run do.
func (j *Job) fanOutJob() string {
	if j.journal == nil || !j.journal.location.OnS3() {
		return "" // the same path can be another replay on another machine
	}
	return j.journal.location.Join(j.part.journalFile()).String()
}

// removeAbandoned clears up after a fan-out run that crashed. A failure is no reason not to replay.
func (j *Job) removeAbandoned(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 5*previewTimeout)
	defer cancel()
	for _, source := range j.state.Sources {
		if stream := j.streams[source.Stream]; stream.Info().FanOutConsumers > 0 || j.request.FanOut > 0 {
			_ = stream.RemoveAbandoned(ctx, j.fanOutJob())
		}
	}
}
