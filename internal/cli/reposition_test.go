package cli

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRepositionWritesOnlyWithExecute(t *testing.T) {
	_, consumer := serveScenario(t, "commit-missing")
	dir := filepath.Join(t.TempDir(), "repaired")
	repair := func(flags ...string) (string, exitStatus) {
		return runLine(t, append([]string{"reposition", consumer, "--to", "current", "--out", dir}, flags...)...)
	}
	out, status := repair()
	assert.Zero(t, status)
	assert.Contains(t, out, "may repeat")
	_, status = repair("--execute", "--read-only")
	assert.Equal(t, exitFailed, status)
	assert.NoDirExists(t, dir)

	out, status = repair("--execute", "--json")
	assert.Zero(t, status)
	assert.Contains(t, out, `"next_batch": 19`)
	assert.FileExists(t, filepath.Join(dir, "offsets", "19"))
}
