package checkpoint

import (
	"fmt"
	"strings"
)

// Settings are a job's options by name. As in Spark, names ignore letter case.
type Settings map[string]string

// ParseSettings reads NAME=VALUE pairs. The last value of a name wins.
func ParseSettings(pairs []string) (Settings, error) {
	settings := Settings{}
	for i, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		name = strings.ToLower(strings.TrimSpace(name))
		if !ok || name == "" {
			// The text is not echoed, since it could be a key.
			return nil, fmt.Errorf("option %d is not NAME=VALUE; write it like startingPosition=trim_horizon", i+1)
		}
		settings[name] = strings.TrimSpace(value)
	}
	return settings, nil
}

// Get is the value of the first of the names that is set, or "".
func (s Settings) Get(names ...string) string {
	for _, name := range names {
		for key, value := range s {
			if strings.EqualFold(key, name) {
				return value
			}
		}
	}
	return ""
}
