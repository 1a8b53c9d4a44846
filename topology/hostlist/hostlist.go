// Package hostlist reads and writes Slurm's host lists, such as "n[01-04,07],login".
package hostlist

import (
	"fmt"
	"strconv"
	"strings"
)

// MaxHosts bounds an expansion, so that a mistyped range fails at once.
const MaxHosts = 1 << 21

// Expand lists every name in order.
func Expand(list string) ([]string, error) {
	var names []string
	inside := false
	for _, pattern := range strings.FieldsFunc(list, func(r rune) bool {
		inside = r == '[' || inside && r != ']'
		return !inside && strings.ContainsRune(", \t\r\n", r)
	}) {
		var err error
		if names, err = expand(names, "", pattern); err != nil {
			return nil, fmt.Errorf("host list %q: %w", pattern, err)
		}
	}
	return names, nil
}

func expand(names []string, done, pattern string) ([]string, error) {
	prefix, rest, opened := strings.Cut(pattern, "[")
	ranges, rest, closed := strings.Cut(rest, "]")
	switch {
	case opened != closed || strings.Contains(prefix, "]"):
		return nil, fmt.Errorf("its brackets do not pair")
	case len(names) == MaxHosts:
		return nil, fmt.Errorf("it has more than %d names", MaxHosts)
	case !opened:
		return append(names, done+prefix), nil
	}
	for span := range strings.SplitSeq(ranges, ",") {
		low, high, isRange := strings.Cut(span, "-")
		if !isRange {
			high = low
		}
		first, errLow := strconv.ParseUint(low, 10, 63)
		last, errHigh := strconv.ParseUint(high, 10, 63)
		if errLow != nil || errHigh != nil || first > last {
			return nil, fmt.Errorf("%q is not a rising range of numbers", span)
		}
		for n := first; n <= last; n++ {
			var err error
			if names, err = expand(names, done+prefix+padded(n, len(low)), rest); err != nil {
				return nil, err
			}
		}
	}
	return names, nil
}

func padded(n uint64, width int) string {
	digits := strconv.FormatUint(n, 10)
	return strings.Repeat("0", max(0, width-len(digits))) + digits
}

// isNumbered is name == prefix+padded(n, width), with no allocation.
func isNumbered(name, prefix string, n uint64, width int) bool {
	digits, ok := strings.CutPrefix(name, prefix)
	got, err := strconv.ParseUint(digits, 10, 63)
	return ok && err == nil && got == n && (len(digits) == width || len(digits) > width && digits[0] != '0')
}

// Compress writes the names as one list and keeps their order.
func Compress(names []string) string {
	var parts []string
	for len(names) > 0 {
		prefix, spans, taken := run(names)
		if taken < 2 {
			parts, names = append(parts, names[0]), names[1:]
			continue
		}
		parts, names = append(parts, prefix+"["+strings.Join(spans, ",")+"]"), names[taken:]
	}
	return strings.Join(parts, ",")
}

// run takes the leading names that differ only in their closing number.
func run(names []string) (prefix string, spans []string, taken int) {
	prefix = strings.TrimRight(names[0], "0123456789")
	for taken < len(names) {
		span, samePrefix := strings.CutPrefix(names[taken], prefix)
		first, err := strconv.ParseUint(span, 10, 63)
		if !samePrefix || err != nil {
			break
		}
		last := first
		for taken++; taken < len(names) && isNumbered(names[taken], prefix, last+1, len(span)); taken++ {
			last++
		}
		if last > first {
			span += "-" + padded(last, len(span))
		}
		spans = append(spans, span)
	}
	return prefix, spans, taken
}
