// Package awsconn loads AWS configuration and explains AWS errors.
package awsconn

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"
)

const (
	// idleConnections keeps a connection for each shard that is read at once; the SDK keeps 10.
	idleConnections    = 1024
	dialTimeout        = 5 * time.Second
	credentialsTimeout = 2 * time.Minute // time enough to type an MFA code
)

// Settings override the standard AWS chain. They hold no secret.
type Settings struct {
	Region      string `toml:"region,omitempty"`
	Profile     string `toml:"profile,omitempty"`
	RoleARN     string `toml:"role_arn,omitempty"`
	EndpointURL string `toml:"endpoint_url,omitempty"`
}

// Load resolves the configuration without calling AWS. askMFA, which may be nil,
// supplies the code for a profile that needs one.
func Load(ctx context.Context, settings Settings, askMFA func() (string, error)) (aws.Config, error) {
	if err := checkEndpoint(settings.EndpointURL); err != nil {
		return aws.Config{}, err
	}
	cfg, err := load(ctx, settings, askMFA)
	if err != nil {
		return aws.Config{}, fmt.Errorf("cannot load the AWS configuration: %w", err)
	}
	// Each fetch walks the chain anew, so a login in another terminal is picked up.
	cfg.Credentials = aws.NewCredentialsCache(aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
		ctx, cancel := context.WithTimeout(ctx, credentialsTimeout)
		defer cancel()
		keys, err := retrieve(ctx, settings, askMFA)
		if err != nil {
			return keys, &CredentialsError{Profile: settings.Profile, Err: err}
		}
		return keys, nil
	}))
	return Pooled(cfg), nil
}

func load(ctx context.Context, settings Settings, askMFA func() (string, error)) (aws.Config, error) {
	return config.LoadDefaultConfig(ctx,
		config.WithRegion(strings.ToLower(strings.TrimSpace(settings.Region))),
		config.WithSharedConfigProfile(settings.Profile),
		config.WithBaseEndpoint(settings.EndpointURL),
		config.WithLogger(logging.Nop{}), // the default logger would draw over the console
		config.WithAssumeRoleCredentialOptions(func(o *stscreds.AssumeRoleOptions) { o.TokenProvider = askMFA }),
		config.WithRetryer(func() aws.Retryer {
			return retry.NewStandard(func(o *retry.StandardOptions) {
				o.RateLimiter, o.MaxBackoff = ratelimit.None, time.Second
			})
		}),
	)
}

func retrieve(ctx context.Context, settings Settings, askMFA func() (string, error)) (aws.Credentials, error) {
	cfg, err := load(ctx, settings, askMFA)
	if err != nil {
		return aws.Credentials{}, err
	}
	if settings.RoleARN == "" {
		return cfg.Credentials.Retrieve(ctx)
	}
	return stscreds.NewAssumeRoleProvider(sts.NewFromConfig(WithRegion(cfg)), settings.RoleARN,
		func(o *stscreds.AssumeRoleOptions) { o.RoleSessionName = "shardscope" }).Retrieve(ctx)
}

func checkEndpoint(endpoint string) error {
	if endpoint == "" {
		return nil
	}
	parsed, err := url.Parse(endpoint)
	if err != nil || parsed.Host == "" || parsed.User != nil || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return errors.New("the endpoint must be a URL with no password in it, such as http://127.0.0.1:4567")
	}
	return nil
}

// Renew forgets the cached keys, so that the next call looks for new ones.
func Renew(cfg aws.Config) {
	if cache, ok := cfg.Credentials.(*aws.CredentialsCache); ok {
		cache.Invalidate()
	}
}

// WithRegion gives a region to a configuration that has none, for the services that answer in any.
func WithRegion(cfg aws.Config) aws.Config {
	if cfg.Region == "" {
		cfg.Region = "us-east-1"
	}
	return cfg
}

// InRegionOf moves cfg to the region of a resource that is given by ARN. The SDK would ignore it.
func InRegionOf(cfg aws.Config, nameOrARN string) aws.Config {
	if parsed, err := arn.Parse(nameOrARN); err == nil {
		cfg.Region = parsed.Region
	}
	return cfg
}

// Pooled makes every client of cfg share one pool of connections, large enough for
// many shards. An HTTP client that the caller chose is left alone.
func Pooled(cfg aws.Config) aws.Config {
	if cfg.HTTPClient == nil {
		cfg.HTTPClient = awshttp.NewBuildableClient()
	}
	if client, ok := cfg.HTTPClient.(*awshttp.BuildableClient); ok {
		cfg.HTTPClient = client.
			WithDialerOptions(func(d *net.Dialer) { d.Timeout = dialTimeout }).
			WithTransportOptions(func(t *http.Transport) {
				t.MaxIdleConns, t.MaxIdleConnsPerHost = 0, idleConnections
			}).Freeze()
	}
	return cfg
}
