package lines_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"strings"
	"testing"

	"sfabric/topology/lines"
)

// endless repeats a text for ever.
type endless struct {
	text string
	at   int
}

func (e *endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i], e.at = e.text[e.at], (e.at+1)%len(e.text)
	}
	return len(p), nil
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return packed.String()
}

func TestEndlessInputIsRefused(t *testing.T) {
	line := strings.Repeat("x", 999) + "\n"
	for _, c := range []struct {
		text     string
		maxBytes int64
		want     string
	}{
		{"\x00", 1 << 30, "line 1 is longer than 1 MiB"},
		{"\n", 1 << 20, "limit of 1 MiB or 32768 lines"},
		{line, 1 << 20, "limit of 1 MiB"},
		{gzipped(strings.Repeat(line, 1000)), 1 << 30, "unpacks to over 200 times"},
	} {
		err := lines.NewReader(&endless{text: c.text}, c.maxBytes).Each(func(string) error { return nil })
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("want %q, got %v", c.want, err)
		}
	}
}

func TestLinesKeepTheirNumbers(t *testing.T) {
	r, got := lines.NewReader(strings.NewReader(gzipped("\ufeffa\r\n\n b\rc")), 1<<20), ""
	r.Next()
	for r.Unread(); r.Next(); {
		got += fmt.Sprintf("%d%q", r.Number(), r.Text())
	}
	if want := `1"a"2""3" b"4"c"`; got != want || r.Err() != nil {
		t.Errorf("got %s, %v; want %s", got, r.Err(), want)
	}
}
