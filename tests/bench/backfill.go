package main

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"sfabric/gocore/scheduler/place"
	"sfabric/tests/cluster"
)

// deepBackfill lifts every limit that would end a pass early.
const deepBackfill = "SchedulerParameters=bf_interval=5,bf_continue,bf_max_time=3600,bf_max_job_test=1000000," +
	"bf_yield_interval=10000000,bf_yield_sleep=1000,bf_node_space_size=1000"

func benchBackfill(t cluster.T, o options, s site) *table {
	result := &table{Title: fmt.Sprintf("Backfill on %s, %d nodes", s.name, len(s.Hosts))}
	result.note("%d whole-node batch jobs (seed %d) are submitted to a full cluster. The count is sdiag's.", o.pending, o.seed)
	result.note("The running jobs outlast bf_window, so the pass reserves no nodes and asks the select plugin about every job.")
	return setup{site: s, conf: deepBackfill}.compare(t, result, o.policiesOr(flat, tree, sfabric), func(c controller) []figure {
		load := newStream(c, wholeNodes, 1, o.seed)
		load.occupy()
		// The jobs depend on this one, which keeps backfill from them until all are in.
		gate := c.queue(request{level: place.DefaultLevel, nodes: 1})
		submitMs := c.msPerJob(o.pending, func() {
			for range o.pending {
				r, _ := load.next()
				r.dependency = fmt.Sprint("afterany:", gate)
				c.queue(r)
			}
		})
		c.end(gate)
		seconds, pass := c.timePass()
		if pass.tested < o.pending {
			t.Fatalf("under %s, the backfill pass tested only %d of %d pending jobs", c.policy, pass.tested, o.pending)
		}
		return []figure{
			{"slurmctld CPU for one pass, s", 2, seconds},
			{"Pending jobs, all of them tested", 0, float64(pass.tested)},
			{"slurmctld CPU to submit, ms per job", 2, submitMs},
		}
	})
}

// occupy fills every node with jobs that have days to run.
func (s *stream) occupy() {
	for s.room > 0 {
		r, _ := s.next()
		r.nodes, r.minutes = min(r.nodes, s.room), 2*24*60+4*r.minutes
		if id, _ := s.start(r); id == 0 {
			s.t.Fatalf("slurmctld did not start a job on %d of %d free nodes", r.nodes, s.room)
		}
		s.room -= r.nodes
	}
}

// timePass counts from the last look before the first deep pass to the first
// look after it.
func (c controller) timePass() (cpuSeconds float64, pass backfillPass) {
	for before := c.cpuSeconds(); ; time.Sleep(100 * time.Millisecond) {
		now := c.cpuSeconds()
		switch pass = c.lastPass(); {
		case pass.running:
		case pass.seen > 1:
			return c.cpuSeconds() - before, pass
		default:
			before = now
		}
	}
}

type backfillPass struct {
	running bool
	// It asks the select plugin about some of the jobs that it sees.
	seen, tested int
}

var backfillCounts = regexp.MustCompile(`(?s)Last depth cycle: (\d+).*?Last depth cycle \(try sched\): (\d+)`)

func (c controller) lastPass() (pass backfillPass) {
	text := c.Run("sdiag")
	counts := backfillCounts.FindStringSubmatch(text)
	if counts == nil {
		c.t.Fatalf("sdiag has no counts for backfill:\n%s", text)
	}
	pass.running = strings.Contains(text, "in the middle of backfilling")
	pass.seen, _ = strconv.Atoi(counts[1])
	pass.tested, _ = strconv.Atoi(counts[2])
	return pass
}
