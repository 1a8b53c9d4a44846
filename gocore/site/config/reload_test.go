package config

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestTheLastGoodFileStaysInForce(t *testing.T) {
	path := filepath.Join(t.TempDir(), FileName)
	write(t, path, "mode = 'shadow'")
	r := NewReloader(path)
	good := r.Latest()
	if good.Err != nil || good.Good.Mode != Shadow || r.Latest() != good {
		t.Fatalf("got %+v, then %+v", good, r.Latest())
	}
	write(t, path, "mode = 'of'")
	if bad := r.Latest(); bad.Err == nil || bad.Good != good.Good || r.Latest() != bad {
		t.Errorf("with a typo: %+v", bad)
	}
	if err := os.Remove(path); err != nil {
		t.Fatal(err)
	}
	if gone := r.Latest(); gone.Err != nil || !gone.Missing || gone.Good.Mode != On {
		t.Errorf("with no file: %+v", gone)
	}
}

// With no descriptor to spare, the file cannot be opened though it has not changed.
func TestAReadErrorThatPassesIsRetried(t *testing.T) {
	path := filepath.Join(t.TempDir(), FileName)
	write(t, path, "mode = 'shadow'")
	var usual syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual); err != nil {
		t.Fatal(err)
	}
	r := NewReloader(path)
	errLower := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: usual.Max})
	failed, failedAgain := r.Latest(), r.Latest()
	if err := errors.Join(errLower, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual)); err != nil {
		t.Fatal(err)
	}
	if !errors.Is(failed.Err, syscall.EMFILE) || failedAgain != failed {
		t.Fatalf("got %+v, then %+v", failed, failedAgain)
	}
	if c, err := r.Current(); err != nil || c.Mode != Shadow {
		t.Errorf("once the error had passed: %v, %v", c, err)
	}
}
