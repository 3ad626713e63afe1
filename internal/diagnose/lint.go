package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/shardscope/shardscope/checkpoint"
	"github.com/shardscope/shardscope/checkpoint/connector"
)

// The ids of the findings about options. An option of the other connector is a WrongFormat.
const (
	UnknownOption  ID = "unknown-option"
	IgnoredOption  ID = "ignored-option"
	BadValue       ID = "bad-value"
	MissingOption  ID = "missing-option"
	RepeatedOption ID = "repeated-option"
	PlaintextKey   ID = "plaintext-key"
	EndpointRegion ID = "endpoint-region"
	QueueWait      ID = "queue-wait"
)

// options is one reader's or writer's settings, as one connector would see them.
type options struct {
	connector.Block

	connector *connector.Connector
	values    checkpoint.Settings
}

var (
	settingRules = []func(options, connector.Setting) *Finding{wrongName, ignoredOption, badValue, plaintextKey, repeatedOption}
	blockRules   = []func(options) []Finding{missingOptions, unpairedOptions, overriddenOptions, endpointRegion, queueWait}
)

// Options checks a block against a connector's table. No finding repeats a secret,
// nor the value of a name that is not known, since that could be one.
func Options(c *connector.Connector, block connector.Block) []Finding {
	o := options{Block: block, connector: c, values: block.Values()}
	var findings []Finding
	for _, setting := range block.Settings {
		for _, check := range settingRules {
			if finding := check(o, setting); finding != nil {
				finding.Line = setting.Line
				findings = append(findings, *finding)
			}
		}
	}
	for _, check := range blockRules {
		findings = append(findings, check(o)...)
	}
	slices.SortStableFunc(findings, func(a, b Finding) int { return cmp.Or(a.Severity.Rank()-b.Severity.Rank(), a.Line-b.Line) })
	return findings
}

// find is the setting that takes effect for a name.
func (o options) find(name string) (connector.Setting, bool) {
	for _, setting := range slices.Backward(o.Settings) {
		if strings.EqualFold(setting.Name, name) {
			return setting, true
		}
	}
	return connector.Setting{}, false
}

func (o options) has(name string) bool {
	_, ok := o.find(name)
	return ok
}

// sparksOwn are options that Spark reads itself, whatever the source.
var sparksOwn = []string{"checkpointlocation", "queryname", "asyncprogresstrackingenabled", "asyncprogresstrackingcheckpointintervalms"}

func wrongName(o options, setting connector.Setting) *Finding {
	name := strings.ToLower(setting.Name)
	if _, known := o.connector.Lookup(name); known || slices.Contains(sparksOwn, name) || strings.HasPrefix(name, "spark.") {
		return nil
	}
	f := &Finding{ID: UnknownOption, Severity: Critical, Summary: fmt.Sprintf("%.80s is not an option of %s, and is ignored without an error.", setting.Name, o.connector.Name)}
	meant, found := o.connector.Nearest(name)
	other := o.connector.Other()
	if theirs, ok := other.Lookup(name); ok {
		f.ID, f.Summary = WrongFormat, fmt.Sprintf("%s is an option of %s; %s ignores it without an error.", theirs.Name, other.Name, o.connector.Name)
		if meant, found = o.connector.Lookup(theirs.Counterpart); !found {
			f.Steps = []Step{advice("Remove it: %s has nothing like it.", o.connector.Name)}
			return f
		}
	} else if theirs, ok := other.Nearest(name); ok && !found {
		meant, found = o.connector.Lookup(theirs.Counterpart)
	}
	switch {
	case !found:
		if strings.Trim(setting.Value, "=") == "" && !setting.Computed {
			// A line that is only a word may be a key that was pasted in.
			f.Summary = "This line sets no option."
		}
		f.Steps = []Step{advice("Remove it.")}
	case meant.Ignored != "":
		f.Steps = []Step{advice("Remove it: %s.", meant.Ignored)}
	case o.has(meant.Name):
		f.Steps = []Step{advice("Remove it: %s is already set.", meant.Name)}
	default:
		f.Steps = []Step{advice("Rename it to %s.", meant.Name)}
		if meant.Caveat != "" && f.ID == WrongFormat {
			f.Steps[0] = advice("Rename it to %s; mind that %s.", meant.Name, meant.Caveat)
		}
		if meant.Default != "" {
			f.Evidence = []string{fmt.Sprintf("The job runs on the default of %s, which is %s.", meant.Name, meant.Default)}
		}
	}
	return f
}

func ignoredOption(o options, setting connector.Setting) *Finding {
	option, _ := o.connector.Lookup(setting.Name)
	if option.Sink && o.Reader {
		option.Ignored = "only a stream writer reads it"
	}
	if option.Ignored == "" {
		return nil
	}
	return &Finding{
		ID: IgnoredOption, Severity: Critical,
		Summary: fmt.Sprintf("%s has no effect in %s.", option.Name, o.connector.Name),
		Steps:   []Step{advice("Remove or replace it: %s.", option.Ignored)},
	}
}

func badValue(o options, setting connector.Setting) *Finding {
	option, _ := o.connector.Lookup(setting.Name)
	err := option.Check(setting.Value)
	if setting.Computed || err == nil {
		return nil
	}
	f := &Finding{ID: BadValue, Severity: Critical, Summary: fmt.Sprintf("%s has a value that does not work: %v.", option.Name, err), Steps: []Step{advice("Correct it.")}}
	if strings.HasPrefix(setting.Value, `"`) || strings.HasPrefix(setting.Value, "'") {
		f.Evidence = []string{"The quotes are part of the value, as they always are in a properties file."}
	}
	if option.Default != "" {
		f.Steps[0] = advice("Correct it, or remove it for the default of %s.", option.Default)
	}
	return f
}

func plaintextKey(o options, setting connector.Setting) *Finding {
	ours, _ := o.connector.Nearest(setting.Name)
	theirs, _ := o.connector.Other().Nearest(setting.Name)
	if !ours.Secret && !theirs.Secret || setting.Computed || setting.Value == "" {
		return nil
	}
	return &Finding{
		ID: PlaintextKey, Severity: Warning,
		Summary: fmt.Sprintf("%.80s is a credential in plain text.", setting.Name),
		Steps:   []Step{advice("Rotate it, and give the job a role instead, or pass the value from a secret store.")},
	}
}

func repeatedOption(o options, setting connector.Setting) *Finding {
	last, _ := o.find(setting.Name)
	if last.Line == setting.Line || last.Value == setting.Value || last.Computed {
		return nil
	}
	return &Finding{
		ID: RepeatedOption, Severity: Warning,
		Summary: fmt.Sprintf("%.80s is set again on line %d, and the later value wins.", setting.Name, last.Line),
		Steps:   []Step{advice("Keep one of the two.")},
	}
}

// missingOptions only warns, since a job can add to what a file holds.
func missingOptions(o options) (findings []Finding) {
	for _, option := range o.connector.Options {
		if option.Required && !o.has(option.Name) && !o.Partial && !o.misnamed(option) {
			findings = append(findings, Finding{
				ID: MissingOption, Severity: Warning,
				Summary: fmt.Sprintf("%s is not set here, and %s does not start without it.", option.Name, o.connector.Name),
				Steps:   []Step{advice("Add it, unless the job sets it elsewhere.")},
			})
		}
	}
	return findings
}

// misnamed reports whether the option is there under a wrong name, which is a finding already.
func (o options) misnamed(option connector.Option) bool {
	return slices.ContainsFunc(o.Names(), func(name string) bool {
		_, known := o.connector.Lookup(name)
		nearest, _ := o.connector.Nearest(name)
		return !known && nearest.Name == option.Name
	})
}

func unpairedOptions(o options) (findings []Finding) {
	needs := [][2]string{{"awsAccessKeyId", "awsSecretKey"}, {"awsSTSRoleARN", "awsSTSSessionName"}}
	if o.connector == connector.AWSKinesis {
		needs = [][2]string{
			{"kinesis.awsAccessKeyId", "kinesis.awsSecretKey"}, {"kinesis.awsSecretKey", "kinesis.awsAccessKeyId"},
			{"kinesis.stsRoleArn", "kinesis.stsSessionName"}, {"kinesis.stsSessionName", "kinesis.stsRoleArn"},
		}
		if o.values.Get("kinesis.consumerType") == "SubscribeToShard" {
			needs = append(needs, [2]string{"kinesis.consumerType", "kinesis.consumerName"})
		}
	}
	for _, pair := range needs {
		if setting, ok := o.find(pair[0]); ok && !o.has(pair[1]) && !o.Partial {
			findings = append(findings, Finding{
				ID: MissingOption, Severity: Critical, Line: setting.Line,
				Summary: fmt.Sprintf("%s does not work without %s.", pair[0], pair[1]),
				Steps:   []Step{advice("Add %s.", pair[1])},
			})
		}
	}
	return findings
}

// overriddenOptions are valid ones that another option, or the lack of one, switches off.
func overriddenOptions(o options) (findings []Finding) {
	off := func(name, why string) {
		if setting, ok := o.find(name); ok {
			findings = append(findings, Finding{
				ID: IgnoredOption, Severity: Critical, Line: setting.Line,
				Summary: fmt.Sprintf("%s has no effect %s.", name, why),
				Steps:   []Step{advice("Remove it, or change the option that switches it off.")},
			})
		}
	}
	is := func(name, value string) bool {
		setting, _ := o.find(name)
		return o.Partial || setting.Computed || strings.EqualFold(setting.Value, value)
	}
	if o.connector == connector.AWSKinesis {
		if !is("kinesis.metadataCommitterType", "dynamodb") {
			off("kinesis.dynamodb.tableName", "unless kinesis.metadataCommitterType is DYNAMODB")
		}
		return findings
	}
	if o.values.Get("awsAccessKeyId") != "" {
		off("awsSTSRoleARN", "while awsAccessKeyId is set")
	}
	if !is("kinesis.executor.addIdleTimeBetweenReads", "true") {
		off("kinesis.executor.idleTimeBetweenReadsInMs", "unless kinesis.executor.addIdleTimeBetweenReads is true")
	}
	return findings
}

func endpointRegion(o options) []Finding {
	name := "endpointUrl"
	if o.connector == connector.AWSKinesis {
		name = "kinesis.endpointUrl"
	}
	option, _ := o.connector.Lookup(name)
	setting, set := o.find(name)
	region, found := o.connector.EndpointRegion(setting.Value)
	f := Finding{ID: EndpointRegion, Severity: Critical, Line: setting.Line}
	switch own, _ := o.find("kinesis.region"); {
	case !set && o.connector == connector.Kinesis && !o.Partial && !o.misnamed(option):
		f.Severity, f.Summary = Warning, "endpointUrl is not set here, so the job looks for the stream in us-east-1, wherever it runs."
		f.Steps = []Step{advice("Set it, as in https://kinesis.eu-west-1.amazonaws.com.")}
	case !set, setting.Computed, option.Check(setting.Value) != nil, o.connector == connector.AWSKinesis && o.has("kinesis.kinesisRegion") && o.has("kinesis.region"):
		return nil
	case !found && o.connector == connector.Kinesis:
		f.Severity, f.Summary = Warning, "endpointUrl has no region in its host, so requests are signed for whatever region the job's environment gives, if any."
		f.Steps = []Step{advice("Use a host of the form kinesis.REGION.amazonaws.com, or set AWS_REGION on the driver and the executors.")}
	case !found:
		f.Summary = "kinesis.endpointUrl has no region as the second part of its host, which is where the connector looks for it."
		f.Steps = []Step{advice("Set both kinesis.region and kinesis.kinesisRegion, or use a host of the form kinesis.REGION.amazonaws.com.")}
	case o.connector == connector.AWSKinesis && own.Value != "" && !own.Computed && own.Value != region:
		f.Severity, f.Summary = Warning, fmt.Sprintf("kinesis.endpointUrl is in %s, and kinesis.region names another region.", region)
		f.Steps = []Step{advice("Make them agree, or set kinesis.kinesisRegion to show that the stream is meant to be elsewhere.")}
	default:
		return nil
	}
	return []Finding{f}
}

func queueWait(o options) []Finding {
	floor, known := o.connector.IdleFloor(o.values)
	if o.connector != connector.AWSKinesis || !known || floor >= connector.LeastAWSFloor {
		return nil
	}
	count, _ := o.find(connector.EmptyCount)
	timeout, _ := o.find(connector.WaitTimeout)
	if count.Computed || timeout.Computed {
		return nil
	}
	return []Finding{{
		ID: QueueWait, Severity: Critical, Line: max(count.Line, timeout.Line),
		Summary: "maxDataQueueEmptyCount × dataQueueWaitTimeoutSec must be above 5, or the job fails each time it starts.",
		Evidence: []string{fmt.Sprintf("Here it is %s × %s = %.0f.",
			o.connector.Value(o.values, connector.EmptyCount), o.connector.Value(o.values, connector.WaitTimeout), floor.Seconds())},
		Steps: []Step{advice("The least that works is 6, as in %s=2 and %s=3.", connector.EmptyCount, connector.WaitTimeout)},
	}}
}
