package batch

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// scriptText gives a subtask its range and notes how it ended, so that the
// outcome outlives Slurm's memory of the job. It starts no process but the
// command. It is bash because dash drops exported functions, such as "module".
const scriptText = `#!/bin/bash
# Arguments: the subtask of array index 0, the record's entry, and whether Slurm keeps accounts.
export SFABRIC_BATCH=%[1]s SFABRIC_SUBTASK=$(($1 + SLURM_ARRAY_TASK_ID))
export SFABRIC_FIRST=$(((SFABRIC_SUBTASK - 1) * %[2]d + 1))
export SFABRIC_LAST=$((SFABRIC_SUBTASK * %[2]d < %[3]d ? SFABRIC_SUBTASK * %[2]d : %[3]d))
sfabric_record=%[4]s
sfabric_end=$sfabric_record/ended/$SFABRIC_SUBTASK
[ -e "$sfabric_end" ] && exit 0
if [ "$3" != true ] && [ ! -w "$sfabric_record/ended" ]; then
	echo "sfabric: this node cannot write to $sfabric_record; set SFABRIC_STATE to a shared directory" >&2
	exit 1
fi
(%[5]s)
sfabric_status=$?
[ $sfabric_status = 0 ] || sfabric_end=$sfabric_end.$2.$sfabric_status
[ -w "$sfabric_record/ended" ] && : >"$sfabric_end"
exit $sfabric_status
`

func (b *Batch) script() string {
	run := "exec -- " + Quote(b.Command...)
	if b.Lines != nil {
		run = `export SFABRIC_LINES=$sfabric_record/lines/$SFABRIC_SUBTASK; ` + run + ` <"$SFABRIC_LINES"`
	}
	return fmt.Sprintf(scriptText, b.ID, b.Unit, b.Items, Quote(b.folder), run)
}

// An empty pair of quotes keeps sbatch from seeing a DOS line end, which it
// refuses, or a line that starts as a directive.
var escapes = strings.NewReplacer("'", `'\''`, "\r", "\r''", "\n", "\n''")

const unquoted = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%"

// Quote writes words so that a shell reads them back unchanged.
func Quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; word == "" || strings.Trim(word, unquoted) != "" {
			quoted[i] = "'" + escapes.Replace(word) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// maxScriptBytes is the most that a site can set max_script_size to.
const maxScriptBytes = 512 << 20

// ReadScript returns the text of the batch script at path, or "" if path is a
// program of another kind or one that the nodes will look up on PATH.
func ReadScript(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		if _, lookErr := exec.LookPath(path); lookErr == nil || filepath.IsAbs(path) && filepath.Ext(path) == "" {
			return "", nil // it may be installed on the other clusters only
		}
		return "", fmt.Errorf("%w; name a batch script, or a command on PATH", err)
	}
	defer func() { _ = file.Close() }()
	text := bufio.NewReader(io.LimitReader(file, maxScriptBytes))
	if start, _ := text.Peek(2); string(start) != "#!" {
		if _, err := exec.LookPath(path); err != nil {
			return "", fmt.Errorf("%s is neither a program nor a batch script, which has #! at its start", path)
		}
		return "", nil
	}
	script, err := io.ReadAll(text)
	return string(script), err
}
