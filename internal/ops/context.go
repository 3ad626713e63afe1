package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go/middleware"

	"github.com/shardscope/shardscope/internal/awsconn"
	"github.com/shardscope/shardscope/internal/storage"
	"github.com/shardscope/shardscope/replay"
	"github.com/shardscope/shardscope/replay/sink"
)

// ErrReadOnly is the answer to such a write in a read-only context.
var ErrReadOnly = errors.New("read-only mode allows no write to AWS or to a checkpoint; start again without --read-only, in a context that is not read_only")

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
	session := NewSession(cfg, c.Settings)
	session.readOnly = c.ReadOnly
	return session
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

// PlanInBackground is PlanReplay for a job that has no terminal to write to. In a read-only
// context it refuses fan-out or a sink on AWS at once, where the session would only at the first write.
func (s *Session) PlanInBackground(ctx context.Context, request Replay) (*replay.Job, error) {
	target, err := sink.ParseTarget(request.Sink)
	if err != nil {
		return nil, err
	}
	if target.Kind == sink.KindStdout || strings.HasPrefix(target.Where, "/dev/") && target.Where != os.DevNull {
		return nil, errors.New("the console is using the terminal; give the sink a file, a folder/, s3://bucket/prefix/, kinesis://STREAM or exec:COMMAND")
	}
	if location, _ := storage.Parse(target.Where); s.readOnly && (target.Kind == sink.KindKinesis || location.OnS3() || request.FanOut > 0) {
		return nil, ErrReadOnly
	}
	return s.PlanReplay(ctx, request, Stdio{Out: io.Discard, Err: io.Discard})
}

// Pin adds what the session took from the environment to a context that has no name,
// so that it leads to the same account from another shell.
func (s *Session) Pin(c Context) Context {
	if c.Name != "" {
		return c
	}
	c.Region, c.EndpointURL = s.cfg.Region, aws.ToString(s.cfg.BaseEndpoint)
	if os.Getenv("AWS_ACCESS_KEY_ID") == "" { // which would win over the profile
		c.Profile = cmp.Or(c.Profile, os.Getenv("AWS_PROFILE"))
	}
	if endpoint, err := url.Parse(c.EndpointURL); err != nil || endpoint.User != nil {
		c.EndpointURL = "" // a password is never stored
	}
	return c
}
