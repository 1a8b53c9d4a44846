// Command cbridge is built as the C library that the plugin loads into slurmctld.
// It only translates; sfabric.h describes the calls.
package main

/*
#include <stdlib.h>
#include "sfabric.h"

static inline void call_log(sfabric_setup_t setup, bool is_error, char *message) { setup.log(is_error, message); }
static inline void call_wake(sfabric_setup_t setup) { setup.wake_scheduler(); }
*/
import "C"

import (
	"runtime"
	"strings"
	"sync/atomic"
	"time"
	"unicode"
	"unsafe"

	"sfabric/gocore/scheduler/engine"
	"sfabric/gocore/site/config"
)

// Arrays cross the border as they lie, so these fail to compile if the layouts part.
var (
	_ [unsafe.Sizeof(engine.Offer{})]byte          = [C.sizeof_sfabric_offer_t]byte{}
	_ [unsafe.Offsetof(engine.Offer{}.Weight)]byte = [unsafe.Offsetof(C.sfabric_offer_t{}.weight)]byte{}
	_ [unsafe.Sizeof(engine.Share{})]byte          = [C.sizeof_sfabric_share_t]byte{}
	_ [engine.MaxAttempts]byte                     = [C.SFABRIC_MAX_ATTEMPTS]byte{}
	_ [engine.Ever]byte                            = [C.SFABRIC_EVER]byte{}
)

var current atomic.Pointer[engine.Engine]

func main() {}

// contain keeps a panic from crossing into C. The engine reports its own, so this
// catches only the translation's, and the call then returns its zero value.
func contain() { _ = recover() }

//export sfabric_start
func sfabric_start(abi C.int, given *C.sfabric_setup_t) C.bool {
	defer contain()
	if abi != C.SFABRIC_ABI {
		return false
	}
	// Slurm asks one thing at a time, but each of its threads keeps a processor for
	// some milliseconds after a call. More would only let the collector take its cores.
	runtime.GOMAXPROCS(4)
	callbacks := C.sfabric_setup_t{log: given.log, wake_scheduler: given.wake_scheduler}
	current.Store(engine.New(engine.Setup{
		ConfigPath: C.GoString(given.config_path),
		StateDir:   C.GoString(given.state_dir),
		Backup:     bool(given.backup),
		Log: func(isError bool, message string) {
			text := C.CString(oneLine(message))
			defer C.free(unsafe.Pointer(text))
			C.call_log(callbacks, C.bool(isError), text)
		},
		WakeScheduler: func() { C.call_wake(callbacks) },
	}))
	return true
}

//export sfabric_stop
func sfabric_stop() {
	defer contain()
	current.Load().Stop()
}

//export sfabric_reset
func sfabric_reset(count C.uint32_t, names, hostnames **C.char) {
	defer contain()
	current.Load().Reset(goStrings(names, count), goStrings(hostnames, count))
}

//export sfabric_plan
func sfabric_plan(query *C.sfabric_query_t, out *C.sfabric_plan_t) C.bool {
	defer contain()
	plan, planned := current.Load().Plan(&engine.Query{
		Job:         goJob(&query.job),
		Question:    engine.Question(query.question),
		Min:         int(query.min_nodes),
		Want:        int(query.want_nodes),
		Max:         int(query.max_nodes),
		OwnLayout:   bool(query.own_layout),
		Backfill:    bool(query.backfill),
		LeastLoaded: bool(query.least_loaded),
		Offers:      unsafe.Slice((*engine.Offer)(unsafe.Pointer(query.offers)), query.offer_cnt),
	})
	words := int(out.words)
	bitmaps := unsafe.Slice((*uint64)(out.bitmaps), engine.MaxAttempts*words)
	for i, attempt := range plan.Attempts {
		out.attempts[i] = C.sfabric_attempt_t{
			everything:    attempt.Nodes == nil,
			no_preemption: C.bool(attempt.NoPreemption),
			not_before:    C.int64_t(attempt.NotBefore.Unix()),
		}
		if attempt.Nodes != nil {
			bitmap := bitmaps[i*words:][:words]
			clear(bitmap[copy(bitmap, attempt.Nodes.Words()):])
		}
	}
	out.attempt_cnt = C.uint32_t(len(plan.Attempts))
	setComment(&out.comment[0], plan.Comment)
	return C.bool(planned)
}

//export sfabric_run
func sfabric_run(job *C.sfabric_job_t, count C.uint32_t, shares *C.sfabric_share_t, comment *C.char) {
	defer contain()
	text := current.Load().Run(new(goJob(job)), unsafe.Slice((*engine.Share)(unsafe.Pointer(shares)), count), comment != nil)
	if comment != nil {
		setComment(comment, text)
	}
}

//export sfabric_end
func sfabric_end(id C.uint32_t) {
	defer contain()
	current.Load().End(uint32(id))
}

func goJob(job *C.sfabric_job_t) engine.Job {
	return engine.Job{
		Submission: config.Submission{
			Name:      C.GoString(job.name),
			Account:   C.GoString(job.account),
			Partition: C.GoString(job.partition),
			QoS:       C.GoString(job.qos),
			Network:   C.GoString(job.network),
		},
		Handle:    uintptr(job.handle),
		ID:        uint32(job.id),
		ArrayID:   uint32(job.array_id),
		ArrayTask: uint32(job.array_task),
		User:      uint32(job.user),
		Limit:     time.Duration(job.limit_minutes) * time.Minute,
		Eligible:  time.Unix(int64(job.eligible), 0),
	}
}

func goStrings(array **C.char, count C.uint32_t) []string {
	texts := make([]string, count)
	for i, text := range unsafe.Slice(array, count) {
		texts[i] = C.GoString(text)
	}
	return texts
}

func setComment(to *C.char, text string) {
	buffer := unsafe.Slice((*byte)(unsafe.Pointer(to)), C.SFABRIC_COMMENT_SIZE)
	text = oneLine(text)
	buffer[copy(buffer, strings.ToValidUTF8(text[:min(len(text), len(buffer)-1)], ""))] = 0
}

// oneLine keeps switches' names from forging a line of the log, or a column of
// the output of sacct --parsable.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || r == '|' {
			return ' '
		}
		return r
	}, text)
}
