package topology

import "io"

// EachLine calls use with each line of a text, gzipped or not, that is not blank.
// The line comes trimmed, and an error gains the line's number.
func EachLine(r io.Reader, use func(text string) error) error { return eachLine(r, use) }
