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
	"sfabric/gocore/scheduler/policy"
	"sfabric/gocore/site/config"
)

// Arrays cross the border as they lie, so these fail to compile if the layouts part.
var (
	_ [unsafe.Sizeof(engine.Offer{})]byte          = [C.sizeof_sfabric_offer_t]byte{}
	_ [unsafe.Offsetof(engine.Offer{}.Weight)]byte = [unsafe.Offsetof(C.sfabric_offer_t{}.weight)]byte{}
	_ [unsafe.Sizeof(engine.Share{})]byte          = [C.sizeof_sfabric_share_t]byte{}
	_ [policy.Ever]byte                            = [C.SFABRIC_EVER]byte{}
	_ [policy.AnyVictims]byte                      = [C.SFABRIC_ANY_VICTIMS]byte{}
	_ [policy.WholeFamily]byte                     = [C.SFABRIC_WHOLE_FAMILY]byte{}
	_ [policy.InReservation]byte                   = [C.SFABRIC_IN_RESERVATION]byte{}
)

// current is set by sfabric_start. Each call defers its Recover, so that no panic
// crosses into C and the call returns its zero value.
var current atomic.Pointer[engine.Engine]

func main() {}

//export sfabric_start
func sfabric_start(abi C.int, given *C.sfabric_setup_t) C.bool {
	defer current.Load().Recover()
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
	defer current.Load().Recover()
	current.Load().Stop()
}

//export sfabric_reset
func sfabric_reset(count C.uint32_t, names, hostnames **C.char) {
	defer current.Load().Recover()
	current.Load().Reset(goStrings(names, count), goStrings(hostnames, count))
}

//export sfabric_survey
func sfabric_survey(given *C.sfabric_survey_t) {
	defer current.Load().Recover()
	survey := policy.Survey{NewPass: bool(given.new_pass), Ends: map[uint32]time.Time{}}
	for _, job := range unsafe.Slice(given.jobs, given.job_cnt) {
		if job.end == 0 {
			survey.Pending = append(survey.Pending, uint32(job.id))
		} else {
			survey.Ends[uint32(job.id)] = goTime(job.end)
		}
	}
	current.Load().Survey(survey, unsafe.Slice((*uint32)(given.down), given.down_cnt), goTime(given.now))
}

//export sfabric_plan
func sfabric_plan(query *C.sfabric_query_t, out *C.sfabric_plan_t) C.bool {
	defer current.Load().Recover()
	plan, planned := current.Load().Plan(&engine.Query{
		Query: policy.Query{
			Job:         goJob(&query.job),
			Question:    policy.Question(query.question),
			Min:         int(query.min_nodes),
			Want:        int(query.want_nodes),
			Max:         int(query.max_nodes),
			Flags:       policy.Flags(query.flags),
			Tasks:       int(query.tasks),
			LatestStart: goTime(query.latest_start),
			Comment:     C.GoString(query.comment),
		},
		Handle: uintptr(query.job.handle),
		Offers: unsafe.Slice((*engine.Offer)(unsafe.Pointer(query.offers)), query.offer_cnt),
	}, goTime(query.job.now))
	if plan.Wait != nil {
		setComment(&out.comment[0], plan.Wait.Reason)
		out.step_aside = C.sfabric_step_aside_t(plan.Wait.StepAside)
	}
	setAttempts(out, plan.Attempts)
	return C.bool(planned)
}

// setAttempts lays the attempts, and after them their nodes, in one block of C's memory.
func setAttempts(out *C.sfabric_plan_t, attempts []engine.Attempt) {
	if len(attempts) == 0 {
		return
	}
	nodeCount, headers := 1, len(attempts)*C.sizeof_sfabric_attempt_t // one spare, so that an empty list has an address
	for _, attempt := range attempts {
		nodeCount += len(attempt.Nodes)
	}
	block := C.malloc(C.size_t(headers + nodeCount*C.sizeof_uint32_t))
	clear(unsafe.Slice((*byte)(block), headers)) // Go looks at the pointers that it overwrites
	out.attempts, out.attempt_cnt = (*C.sfabric_attempt_t)(block), C.uint32_t(len(attempts))
	nodes := unsafe.Slice((*uint32)(unsafe.Add(block, headers)), nodeCount)
	for i, attempt := range attempts {
		unsafe.Slice(out.attempts, len(attempts))[i] = C.sfabric_attempt_t{
			everything: attempt.Hosts == nil,
			node_cnt:   C.uint32_t(len(attempt.Nodes)),
			nodes:      (*C.uint32_t)(&nodes[0]),
			preemption: C.sfabric_preemption_t(attempt.Preempt),
			start:      cTime(attempt.Start),
			not_before: cTime(attempt.NotBefore),
		}
		nodes = nodes[copy(nodes, attempt.Nodes):]
	}
}

//export sfabric_begin
func sfabric_begin(job *C.sfabric_job_t, count C.uint32_t, shares *C.sfabric_share_t, comment *C.char) C.bool {
	defer current.Load().Recover()
	text, usesSlots := current.Load().Start(new(goJob(job)), uintptr(job.handle), goShares(shares, count), goTime(job.now))
	setComment(comment, text)
	return C.bool(usesSlots)
}

//export sfabric_update
func sfabric_update(job *C.sfabric_job_t, count C.uint32_t, shares *C.sfabric_share_t, suspended C.bool) {
	defer current.Load().Recover()
	current.Load().Update(new(goJob(job)), goShares(shares, count), bool(suspended), goTime(job.now))
}

//export sfabric_end
func sfabric_end(id C.uint32_t, now C.int64_t) C.bool {
	defer current.Load().Recover()
	return C.bool(current.Load().End(uint32(id), goTime(now)))
}

func goJob(job *C.sfabric_job_t) policy.Job {
	return policy.Job{
		Submission: config.Submission{
			Name:      C.GoString(job.name),
			Account:   C.GoString(job.account),
			Partition: C.GoString(job.partition),
			QoS:       C.GoString(job.qos),
			Network:   C.GoString(job.network),
		},
		ID:        uint32(job.id),
		ArrayID:   uint32(job.array_id),
		ArrayTask: uint32(job.array_task),
		User:      uint32(job.user),
		Limit:     time.Duration(job.limit_minutes) * time.Minute,
		Submitted: goTime(job.submitted),
		Eligible:  goTime(job.eligible),
	}
}

func goShares(shares *C.sfabric_share_t, count C.uint32_t) []engine.Share {
	return unsafe.Slice((*engine.Share)(unsafe.Pointer(shares)), count)
}

// goTime and cTime take 0 for no time.
func goTime(seconds C.int64_t) time.Time {
	if seconds == 0 {
		return time.Time{}
	}
	return time.Unix(int64(seconds), 0)
}

func cTime(t time.Time) C.int64_t {
	if t.IsZero() {
		return 0
	}
	return C.int64_t(t.Unix())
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
