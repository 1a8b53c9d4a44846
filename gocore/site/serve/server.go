package serve

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"
)

// Limits that bound a server's memory whatever its callers send.
const (
	maxRequestBytes = 128 << 10
	maxHeaderBytes  = 4 << 10
	maxConnections  = 1024
	maxUserCalls    = 4 // at once; their replies can be large
	turnTimeout     = 20 * time.Second
	readTimeout     = 5 * time.Second
	callTimeout     = time.Minute
)

// Server answers calls. Add handlers before Serve.
type Server struct {
	Site
	// Plain takes handlers that need no credential, such as /metrics.
	Plain *http.ServeMux

	turns      chan struct{}
	refused    atomic.Uint64
	lastLogged atomic.Int64 // Unix seconds
}

// NewServer returns a server with no handlers.
func NewServer(site Site) *Server {
	return &Server{Site: site, Plain: http.NewServeMux(), turns: make(chan struct{}, maxUserCalls)}
}

// Handler answers a call from the user uid. Its error is shown to the caller. A
// nil response sends an empty reply, which needs no credential.
type Handler[Request, Response any] func(ctx context.Context, uid uint32, request *Request) (*Response, error)

// Handle answers calls to path from any user of the site.
func Handle[Request, Response any](s *Server, path string, handler Handler[Request, Response]) {
	handle(s, path, false, handler)
}

// HandlePrivileged answers calls to path from root and SlurmUser only.
func HandlePrivileged[Request, Response any](s *Server, path string, handler Handler[Request, Response]) {
	handle(s, path, true, handler)
}

func handle[Request, Response any](s *Server, path string, privileged bool, handler Handler[Request, Response]) {
	s.Plain.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		request := new(Request)
		uid, status, err := s.receive(w, r, privileged, request)
		if err != nil {
			s.refuse(w, r, status, err)
			return
		}
		if !privileged {
			select {
			case s.turns <- struct{}{}:
				defer func() { <-s.turns }()
			case <-time.After(turnTimeout):
				s.refuse(w, r, http.StatusServiceUnavailable, errors.New("too many calls are waiting; try again"))
				return
			}
		}
		switch response, err := handler(r.Context(), uid, request); {
		case err != nil:
			s.refuse(w, r, http.StatusUnprocessableEntity, err)
		case response == nil:
			w.WriteHeader(http.StatusNoContent)
		default:
			s.reply(w, r, response)
		}
	})
}

// receive checks the credential first, so that strangers get no body read.
func (s *Server) receive(w http.ResponseWriter, r *http.Request, privileged bool, request any) (uid uint32, status int, err error) {
	credential := r.Header.Get(credentialHeader)
	if credential == "" {
		return 0, http.StatusUnauthorized, errors.New("the call has no MUNGE credential")
	}
	signed, uid, err := s.Munge.Decode(credential)
	if err != nil {
		return 0, http.StatusUnauthorized, fmt.Errorf("%w; both machines need one munge.key and clocks that agree", err)
	}
	if privileged && !s.Privileged(uid) {
		return 0, http.StatusForbidden, fmt.Errorf("uid %d may not call %s; run this as root or SlurmUser", uid, r.URL.Path)
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return 0, http.StatusRequestEntityTooLarge, fmt.Errorf("the call is larger than %d KiB", maxRequestBytes>>10)
	}
	if err != nil || !bytes.Equal(signed, digest("request", r.URL.Path, body)) {
		return 0, http.StatusUnauthorized, errors.New("the credential was made for another message")
	}
	if err := json.Unmarshal(body, request); err != nil {
		return 0, http.StatusBadRequest, fmt.Errorf("the call is malformed: %.200s", err)
	}
	return uid, 0, nil
}

func (s *Server) reply(w http.ResponseWriter, r *http.Request, response any) {
	body, err := json.Marshal(response)
	var credential string
	if err == nil {
		credential, err = s.Munge.Encode(digest("reply", r.Header.Get(credentialHeader), body))
	}
	if err != nil {
		s.refuse(w, r, http.StatusInternalServerError, err)
		return
	}
	w.Header().Set(credentialHeader, credential)
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(body) // a caller that has gone needs no answer
}

// refuse logs at most a line in ten seconds, so that callers cannot fill the log.
func (s *Server) refuse(w http.ResponseWriter, r *http.Request, status int, err error) {
	total, now, last := s.refused.Add(1), time.Now().Unix(), s.lastLogged.Load()
	if now-last >= 10 && s.lastLogged.CompareAndSwap(last, now) {
		slog.Warn("refused a call", "from", r.RemoteAddr, "path", r.URL.Path, "why", err, "total", total)
	}
	http.Error(w, err.Error(), status)
}

// Refused counts the calls that were answered with an error.
func (s *Server) Refused() uint64 { return s.refused.Load() }

// Serve answers calls until ctx ends.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler: s.Plain, MaxHeaderBytes: maxHeaderBytes, ReadTimeout: readTimeout, WriteTimeout: callTimeout,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	// An idle connection for each node would cost more memory than all else.
	server.SetKeepAlivesEnabled(false)
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(netutil.LimitListener(listener, maxConnections)); ctx.Err() == nil {
		return err
	}
	return nil
}
