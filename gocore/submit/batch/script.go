package batch

import (
	"bufio"
	_ "embed"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

//go:embed subtask.sh
var scriptBody string

const scriptHead = `#!/bin/bash
export SFABRIC_BATCH=%s
sfabric_record=%s sfabric_items=%d sfabric_unit=%d sfabric_row_bytes=%s
sfabric_run() { exec -- %s; }

`

// script is the job script of a batch that runs a command.
func (b *Batch) script() string {
	rowBytes := "" // says that there are no lines
	if b.Lines != nil {
		rowBytes = strconv.Itoa(indexRowBytes)
	}
	return fmt.Sprintf(scriptHead, b.ID, Quote(b.folder), b.Items, b.Unit, rowBytes, Quote(b.Command...)) + scriptBody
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
