package main

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"sfabric/tests/cluster"
)

const busyShare = 0.95

// scheduling lifts every limit that would end a pass before it has tested that many jobs.
func scheduling(depth int) string {
	return fmt.Sprintf("SchedulerParameters=bf_interval=5,bf_continue,bf_max_time=3600,bf_yield_interval=10000000,"+
		"bf_yield_sleep=1000,bf_node_space_size=100000,bf_max_job_test=%d", depth)
}

func benchBackfill(t cluster.T, o options, s site) *table {
	result := &table{Title: fmt.Sprintf("Backfill on %s, %d nodes", s.name, len(s.Hosts))}
	result.note("%d whole-node batch jobs (seed %d) are submitted to a cluster that is about %.0f%% full. The counts are sdiag's.",
		o.pending, o.seed, 100*busyShare)
	// Until every job is in, a pass stops at the first.
	return setup{site: s, conf: scheduling(1)}.compare(t, result, o.policiesOr(flat, tree, sfabric), func(c controller) []figure {
		load := fill(c, wholeNodes, busyShare, o.seed)
		submitMs := c.msPerJob(o.pending, func() {
			for range o.pending {
				r, _ := load.next()
				c.queue(r)
			}
		})
		c.Configure(c.selectType, c.baseConf+scheduling(2*o.pending))
		c.Reconfigure()
		seconds, pass := c.timePass()
		if pass.tested < pass.queued {
			t.Fatalf("under %s, the backfill pass tested only %d of %d pending jobs", c.policy, pass.tested, pass.queued)
		}
		return []figure{
			{"slurmctld CPU for one pass, s", 2, seconds},
			{"Pending jobs, all of them tested", 0, float64(pass.tested)},
			{"slurmctld CPU to submit, ms per job", 2, submitMs},
		}
	})
}

// timePass counts from the last look before the first deep pass to the first
// look after it.
func (c controller) timePass() (cpuSeconds float64, pass backfillPass) {
	for before := c.cpuSeconds(); ; time.Sleep(100 * time.Millisecond) {
		now := c.cpuSeconds()
		switch pass = c.lastPass(); {
		case pass.running:
		case pass.tested > 1:
			return c.cpuSeconds() - before, pass
		default:
			before = now
		}
	}
}

type backfillPass struct {
	running        bool
	queued, tested int
}

var backfillCounts = regexp.MustCompile(`(?s)Last depth cycle \(try sched\): (\d+).*?Last queue length: (\d+)`)

func (c controller) lastPass() (pass backfillPass) {
	text := c.Run("sdiag")
	counts := backfillCounts.FindStringSubmatch(text)
	if counts == nil {
		c.t.Fatalf("sdiag has no counts for backfill:\n%s", text)
	}
	pass.running = strings.Contains(text, "in the middle of backfilling")
	pass.tested, _ = strconv.Atoi(counts[1])
	pass.queued, _ = strconv.Atoi(counts[2])
	return pass
}
