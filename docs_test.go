package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/shardscope/shardscope/internal/sandbox"
	"github.com/shardscope/shardscope/internal/sandbox/scenario"
)

var (
	shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")
	pageLink   = regexp.MustCompile(`\]\(([^):#]+)(#[^)]*)?\)`)
)

// TestTheGuidesCommandsRunOnTheDemo runs the pages whose examples use the demo's names.
func TestTheGuidesCommandsRunOnTheDemo(t *testing.T) {
	for _, page := range []string{"README.md", "docs/replay.md", "docs/backfill.md", "docs/consume.md"} {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			stuck, err := scenario.ByName(scenario.Default)
			require.NoError(t, err)
			server, _ := stuck.Build(t.Context(), sandbox.Config{})
			_, err = server.Listen()
			require.NoError(t, err)
			sh := newShell(t, server.Env())
			self, err := os.Executable()
			require.NoError(t, err)
			require.NoError(t, os.Symlink(self, filepath.Join(sh.folder, "shardscope")))

			lines := commandsIn(t, page)
			require.NotEmpty(t, lines)
			for _, line := range lines {
				cmd := exec.CommandContext(t.Context(), "sh", "-c", "PATH=$PWD:$PATH; "+line)
				cmd.Dir, cmd.Env = sh.folder, sh.env
				out, _ := cmd.CombinedOutput()
				assert.Contains(t, []int{0, 1, 3}, cmd.ProcessState.ExitCode(), "%s\n%s", line, out)
			}
		})
	}
}

func commandsIn(t *testing.T, page string) (lines []string) {
	content, err := os.ReadFile(page)
	require.NoError(t, err)
	for _, block := range shellBlock.FindAllStringSubmatch(string(content), -1) {
		for line := range strings.Lines(block[1]) {
			if strings.Contains(line, "shardscope ") && !strings.HasPrefix(line, "#") {
				lines = append(lines, line)
			}
		}
	}
	return lines
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages, err := filepath.Glob("docs/*.md")
	require.NoError(t, err)
	for _, page := range append(pages, "README.md") {
		content, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, link := range pageLink.FindAllStringSubmatch(string(content), -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(page), link[1]))
			assert.NoError(t, err, page)
		}
	}
}
