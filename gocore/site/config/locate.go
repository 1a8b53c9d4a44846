package config

import (
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/BurntSushi/toml"
)

// statements finds the line of a mistake. The library gives none for an unknown
// key, and for a bad value in a [[rule]] it gives the line of the last rule.
//
// A text that is cut after a statement is still TOML, so a binary search finds the
// shortest start of the text that shows the mistake.
type statements struct {
	text string
	ends []int // offsets, in order; the last is the text's end
}

// first returns the shortest start of the text that shows something, and the line
// on which its last statement begins.
func (s statements) first(shows func(start string) bool) (start string, line int) {
	i := sort.Search(len(s.ends)-1, func(i int) bool { return shows(s.text[:s.ends[i]]) })
	if i == 0 {
		return s.text[:s.ends[0]], 1
	}
	return s.text[:s.ends[i]], lineAt(s.text, s.ends[i-1])
}

// firstMistake is the error of a text that does not decode.
func (s statements) firstMistake() error {
	start, line := s.first(func(start string) bool {
		_, _, err := decode(start)
		return err != nil
	})
	_, _, err := decode(start)
	if unknown, ok := errors.AsType[unknownKey](err); ok {
		return keyError(line, unknown.Key, err)
	}
	return err
}

// errorAt gives cause the line that first defines a key, or a key below it.
func (s statements) errorAt(key toml.Key, cause error) error {
	_, line := s.first(func(start string) bool {
		_, meta, _ := decode(start)
		return slices.ContainsFunc(meta.Keys(), func(k toml.Key) bool { return slices.Equal(k[:min(len(k), len(key))], key) })
	})
	return keyError(line, key, cause)
}

// errorAtProfile gives cause the line that sets the profile of a rule.
func (s statements) errorAtProfile(rule int, cause error) error {
	_, line := s.first(func(start string) bool {
		c, _, _ := decode(start)
		return len(c.Rules) > rule && c.Rules[rule].Profile != ""
	})
	return keyError(line, toml.Key{"rule", "profile"}, cause)
}

func keyError(line int, key toml.Key, cause error) error {
	return fmt.Errorf("line %d (key %q): %w", line, key.String(), cause)
}
