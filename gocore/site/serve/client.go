package serve

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"
	"unicode"
)

const maxReplyBytes = 256 << 20

// ErrUnreachable is in the error of a call that no server answered.
var ErrUnreachable = errors.New("sfabric serve does not answer")

// ErrNoReply is the error of a call that expected a response and got none.
var ErrNoReply = errors.New("sfabric serve sent an empty reply")

// transport uses no proxy and follows no redirect.
var transport = &http.Transport{
	DialContext:        (&net.Dialer{Timeout: 3 * time.Second, KeepAlive: -1}).DialContext,
	DisableKeepAlives:  true,
	DisableCompression: true,
}

// Ask calls the first of the site's collectors that answers.
func (s Site) Ask(ctx context.Context, path string, request, response any) error {
	var failures []error
	for _, address := range s.Addresses {
		err := s.Call(ctx, address, path, request, response)
		if !errors.Is(err, ErrUnreachable) {
			return err
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// Call sends request to the server at address, a host:port. It fills response,
// which may be nil, only from a reply by root, SlurmUser or the caller's own user.
func (s Site) Call(ctx context.Context, address, path string, request, response any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	call, err := s.sign(ctx, address, path, request)
	if err != nil {
		return err
	}
	reply, err := transport.RoundTrip(call)
	if err != nil {
		return fmt.Errorf("%w at %s (%w); start it there, or correct [serve] in fabric.toml", ErrUnreachable, address, err)
	}
	defer func() { _ = reply.Body.Close() }()
	switch {
	case reply.StatusCode >= http.StatusMultipleChoices:
		why, _ := io.ReadAll(io.LimitReader(reply.Body, 1<<10))
		return fmt.Errorf("%s: %s", address, strings.Join(strings.FieldsFunc(string(why), unicode.IsControl), " "))
	case response == nil:
		return nil
	case reply.StatusCode == http.StatusNoContent:
		return ErrNoReply
	}
	if err := s.verify(call, reply, response); err != nil {
		return fmt.Errorf("the reply from %s is not believed: %w", address, err)
	}
	return nil
}

func (s Site) sign(ctx context.Context, address, path string, request any) (*http.Request, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	credential, err := s.Munge.Encode(digest("request", path, body))
	if err != nil {
		return nil, err
	}
	call, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	call.Header.Set(credentialHeader, credential)
	return call, nil
}

func (s Site) verify(call *http.Request, reply *http.Response, response any) error {
	signed, uid, err := s.Munge.Decode(reply.Header.Get(credentialHeader))
	if err != nil {
		return err
	}
	if !s.Privileged(uid) && int(uid) != os.Geteuid() {
		return fmt.Errorf("it comes from uid %d; run sfabric serve as root or SlurmUser", uid)
	}
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxReplyBytes))
	if err != nil {
		return err
	}
	if !bytes.Equal(signed, digest("reply", call.Header.Get(credentialHeader), body)) {
		return errors.New("its credential was made for another message")
	}
	return json.Unmarshal(body, response)
}
