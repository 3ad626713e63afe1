package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go/middleware"

	"github.com/shardscope/shardscope/internal/awsconn"
)

// ErrReadOnly is the answer to a write to AWS in a read-only context.
var ErrReadOnly = errors.New("read-only mode allows no write to AWS; start again without --read-only, in a context that is not read_only")

// Context is a way into an account. It holds no secret.
type Context struct {
	// Name is empty unless the context is a saved one.
	Name string `toml:"-"`
	awsconn.Settings
	ReadOnly bool `toml:"read_only,omitempty"`
}

// Resolve fills in what the flags leave out from the saved context that they name, if they name one.
func (c Config) Resolve(flags Context) (Context, error) {
	if flags.Name == "" {
		return flags, nil
	}
	saved, err := c.Context(flags.Name)
	return Context{Name: saved.Name, ReadOnly: flags.ReadOnly || saved.ReadOnly, Settings: awsconn.Settings{
		Region:      cmp.Or(flags.Region, saved.Region),
		Profile:     cmp.Or(flags.Profile, saved.Profile),
		RoleARN:     cmp.Or(flags.RoleARN, saved.RoleARN),
		EndpointURL: cmp.Or(flags.EndpointURL, saved.EndpointURL),
	}}, err
}

// Connect loads the AWS configuration. It calls nothing yet. askMFA may be nil.
func (c Context) Connect(ctx context.Context, askMFA func() (string, error)) (*Session, error) {
	cfg, err := awsconn.Load(ctx, c.Settings, askMFA)
	if err != nil {
		return nil, err
	}
	return c.Session(cfg), nil
}

// Session is Connect with a configuration that is already made.
func (c Context) Session(cfg aws.Config) *Session {
	if c.ReadOnly {
		cfg.APIOptions = append(slices.Clip(cfg.APIOptions), refuseWrites)
	}
	return NewSession(cfg, c.Settings)
}

// reading lists what is allowed, so that an operation added later is refused until it is known to be harmless.
var reading = regexp.MustCompile(`^(Get|List|Describe|Head|Scan$|Query$|BatchGet)`)

// refuseWrites stops a write inside the SDK, so that it holds for every operation and every sink.
func refuseWrites(stack *middleware.Stack) error {
	if operation := stack.ID(); !reading.MatchString(operation) {
		return fmt.Errorf("%s: %w", operation, ErrReadOnly)
	}
	return nil
}
