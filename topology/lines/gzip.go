package lines

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"
)

// Past its first freeBytes, a gzip may unpack to maxRatio times its size. Real
// logs and discoveries pack less than 50-fold, and one line repeated 300 to 1,000-fold.
const (
	freeBytes = 16 << 20
	maxRatio  = 200
)

// unpacked returns what r holds, whether or not it is gzipped.
func unpacked(r io.Reader) (io.Reader, error) {
	packed := &counter{Reader: r}
	buffered := bufio.NewReaderSize(packed, 1<<16)
	magic, err := buffered.Peek(2)
	if err != nil && err != io.EOF {
		return nil, err
	}
	if string(magic) != "\x1f\x8b" {
		return buffered, nil
	}
	text, err := gzip.NewReader(buffered)
	if err != nil {
		return nil, fmt.Errorf("the input is truncated or damaged: %w", err)
	}
	return &unpacker{packed: packed, text: counter{Reader: text}}, nil
}

type counter struct {
	io.Reader
	bytes int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.bytes += int64(n)
	return n, err
}

type unpacker struct {
	packed *counter
	text   counter
}

func (u *unpacker) Read(p []byte) (int, error) {
	if u.text.bytes > freeBytes+maxRatio*u.packed.bytes {
		return 0, fmt.Errorf("this gzip unpacks to over %d times its size, as no real log or fabric does; if it is the right file, unpack it first", maxRatio)
	}
	return u.text.Read(p)
}
