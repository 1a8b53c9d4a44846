// Package hostlist reads and writes Slurm's host lists, such as "n[01-04,07],login".
package hostlist

import (
	"strconv"
	"strings"
)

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
