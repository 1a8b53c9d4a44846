// Package munge signs and verifies messages through the local munged.
package munge

/*
#cgo LDFLAGS: -lmunge
#include <munge.h>
#include <stdlib.h>

// cgo cannot call the variadic munge_ctx_set.
static munge_ctx_t open_context(const char *socket)
{
	munge_ctx_t ctx = munge_ctx_create();

	if (ctx && *socket)
		munge_ctx_set(ctx, MUNGE_OPT_SOCKET, socket);
	if (ctx)
		munge_ctx_set(ctx, MUNGE_OPT_ZIP_TYPE, MUNGE_ZIP_NONE);
	return ctx;
}
*/
import "C"

import (
	"errors"
	"fmt"
	"unsafe"
)

// Socket is the path of munged's socket; "" for libmunge's default.
type Socket string

// calls bounds the calls in flight. Each blocks a thread, and slurmctld must not
// queue behind us for munged's own few.
var calls = make(chan struct{}, 2)

// Encode returns a credential that carries the payload and this process's uid.
func (s Socket) Encode(payload []byte) (string, error) {
	var credential *C.char
	err := s.call(func(ctx C.munge_ctx_t) C.munge_err_t {
		return C.munge_encode(&credential, ctx, unsafe.Pointer(unsafe.SliceData(payload)), C.int(len(payload)))
	})
	defer C.free(unsafe.Pointer(credential))
	return C.GoString(credential), err
}

// Decode verifies a credential. munged accepts each one only once.
func (s Socket) Decode(credential string) (payload []byte, uid uint32, err error) {
	text := C.CString(credential)
	defer C.free(unsafe.Pointer(text))
	var buffer unsafe.Pointer
	var length C.int
	var sender C.uid_t
	err = s.call(func(ctx C.munge_ctx_t) C.munge_err_t {
		return C.munge_decode(text, ctx, &buffer, &length, &sender, nil)
	})
	defer C.free(buffer) // expired and replayed credentials return one too
	if err != nil {
		return nil, 0, err
	}
	return C.GoBytes(buffer, length), uint32(sender), nil
}

func (s Socket) call(f func(C.munge_ctx_t) C.munge_err_t) error {
	calls <- struct{}{}
	defer func() { <-calls }()
	path := C.CString(string(s))
	defer C.free(unsafe.Pointer(path))
	ctx := C.open_context(path)
	if ctx == nil {
		return errors.New("MUNGE: out of memory")
	}
	defer C.munge_ctx_destroy(ctx)
	switch status := f(ctx); status {
	case C.EMUNGE_SUCCESS:
		return nil
	case C.EMUNGE_SOCKET:
		return fmt.Errorf("MUNGE: %s; start munged, or name its socket in slurm.conf's AuthInfo", C.GoString(C.munge_ctx_strerror(ctx)))
	default:
		return fmt.Errorf("MUNGE: %s", C.GoString(C.munge_strerror(status)))
	}
}
