package engine

import (
	"context"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sfabric/gocore/site/config"
	"sfabric/topology/store"
	"sfabric/topology/synthetic"
)

// Nodes 0 to 3 are FDR, 4 to 7 EDR and 8 to 11 HDR; 12 is not in the fabric.
const (
	threeIslands = "FDR:2:2:2:1,EDR:2:2:2:1,HDR:2:2:2:1"
	nodeCount    = 13
)

func storeIslands(t testing.TB, dir, islands string) {
	parsed, err := synthetic.ParseIslands(islands)
	if err == nil {
		fabric := synthetic.Spec{Islands: parsed, HostFormat: "n%d"}.Fabric()
		_, err = store.Update(context.Background(), filepath.Join(dir, store.FileName), fabric, store.Options{Now: time.Now(), Force: true})
	}
	if err != nil {
		t.Error(err)
	}
}

func nodeNames(count int) (names []string) {
	for n := range count {
		names = append(names, fmt.Sprint("n", n+1))
	}
	return names
}

func startEngine(t testing.TB, islands string, nodes int, toml string) *Engine {
	dir := t.TempDir()
	storeIslands(t, dir, islands)
	if err := os.WriteFile(filepath.Join(dir, config.FileName), []byte(toml), 0o600); err != nil {
		t.Fatal(err)
	}
	e := New(Setup{filepath.Join(dir, config.FileName), dir, false, func(bool, string) {}, func() {}})
	e.Reset(nodeNames(nodes), nodeNames(nodes))
	t.Cleanup(e.Stop)
	for loaded := false; !loaded; time.Sleep(time.Millisecond) {
		e.locked(func() { loaded = e.fabric != nil })
	}
	return e
}

// ask is a level 1 job's query, with the given nodes idle and the rest busy.
func ask(question Question, nodes int, idle ...uint32) *Query {
	q := &Query{Question: question, Min: nodes, Want: nodes, Max: nodes}
	q.QoS, q.ID, q.Eligible = "sl1", 1, time.Now()
	for node := range uint32(nodeCount) {
		if q.Offers = append(q.Offers, Offer{Node: node}); idle == nil || slices.Contains(idle, node) {
			q.Offers[node].Room = 1
		}
	}
	return q
}

func expectPlan(t *testing.T, e *Engine, q *Query, want string) {
	t.Helper()
	plan, _ := e.Plan(q)
	var got []string
	for _, a := range plan.Attempts {
		text := "all"
		if a.Nodes != nil {
			text = a.Nodes.String()
		}
		got = append(got, text+map[bool]string{true: " later"}[!a.NotBefore.IsZero()])
	}
	if strings.Join(got, ", ") != want {
		t.Errorf("the plan is %q (%s), want %q", got, plan.Comment, want)
	}
}

func TestAProposalHoldsTheJobAndStockStandsBehindIt(t *testing.T) {
	e := startEngine(t, threeIslands, nodeCount, "budget = '1m'")
	rapid.Check(t, func(t *rapid.T) {
		q := drawQuery(t, nodeCount)
		q.Question = Question(rapid.IntRange(0, 2).Draw(t, "question"))
		q.Network = rapid.SampledFrom([]string{"", "pack=fill", "pack=spread"}).Draw(t, "hints")
		offers := slices.Clone(q.Offers)
		plan, planned := e.Plan(q)
		if !planned || len(plan.Attempts) == 0 || plan.Attempts[len(plan.Attempts)-1] != (Attempt{}) {
			t.Fatalf("the plan does not end with all nodes: %+v", plan)
		}
		proposal := plan.Attempts[0].Nodes
		if proposal == nil {
			return
		}
		count, room := 0, 0.0
		for _, o := range offers {
			if taken := proposal.Test(uint(o.Node)); taken && o.Room > 0 {
				count, room = count+1, room+o.Room
			} else if o.Required {
				t.Fatalf("%v lacks node %d", proposal, o.Node)
			}
		}
		if count != int(proposal.Count()) || count < q.Min || count > q.Max || room < 1-1e-6 {
			t.Fatalf("%v has %d usable nodes with room %v", proposal, count, room)
		}
	})
}

func TestFloor(t *testing.T) {
	e := startEngine(t, threeIslands, nodeCount, "budget = '1m'\n[level.1]\nfloor = 200\nwait = '1h'")
	const hdr = "{8,9,10,11}"
	expectPlan(t, e, ask(RunNow, 4), hdr+", all")
	expectPlan(t, e, ask(RunNow, 4, 4, 5, 6, 7, 8), "")
	expectPlan(t, e, ask(When, 4, 4, 5, 6, 7, 8), hdr+" later, all later")
	expectPlan(t, e, ask(RunNow, 1, 0), "{0}, all")

	late := ask(RunNow, 4, 4, 5, 6, 7)
	late.Eligible = late.Eligible.Add(-time.Hour)
	expectPlan(t, e, late, "{4,5,6,7}, all")

	// No five nodes have the floor, and no two in a partition that lacks HDR.
	expectPlan(t, e, ask(RunNow, 5, 4, 5, 6, 7, 8), "{4,5,6,7,8}, all")
	withoutHDR := func(question Question) *Query {
		q := ask(question, 2, 4, 5)
		q.Offers = q.Offers[:8]
		return q
	}
	e.Plan(withoutHDR(Ever)) // at submission, when Slurm leaves out busy nodes
	expectPlan(t, e, withoutHDR(RunNow), "")
	e.Plan(withoutHDR(Ever))
	expectPlan(t, e, withoutHDR(RunNow), "{4,5}, all")
}

func TestSlotsCountOneFamily(t *testing.T) {
	e := startEngine(t, threeIslands, nodeCount, "budget = '1m'")
	task := func(name string) *Query {
		q := ask(RunNow, 1)
		q.Name, q.Network, q.Offers = name, "slots=1", q.Offers[:1]
		return q
	}
	e.Run(&task("a").Job, []Share{{Node: 0}}, true)
	expectPlan(t, e, task("a"), "")
	whatIf := task("a")
	whatIf.Question = When
	expectPlan(t, e, whatIf, "all later")
	whatIf.Backfill = true
	expectPlan(t, e, whatIf, "")
	expectPlan(t, e, task("b"), "{0}, all")
	e.End(1)
	expectPlan(t, e, task("a"), "{0}, all")
}

// The race detector is the other half of this test.
func TestFilesAndNodesChangeWhileJobsArePlaced(t *testing.T) {
	e := startEngine(t, threeIslands, nodeCount, "budget = '1m'")
	var files sync.WaitGroup
	files.Go(func() { storeIslands(t, e.setup.StateDir, "HDR:2:2:2:1,EDR:2:2:2:1,FDR:2:2:2:1") })
	defer files.Wait()
	for round, deadline := 0, time.Now().Add(time.Minute); ; round++ {
		if round == 10 {
			e.Reset(nodeNames(nodeCount+1), nodeNames(nodeCount+1))
		}
		q := ask(RunNow, 4)
		plan, _ := e.Plan(q)
		var shares []Share
		for node := range plan.Attempts[0].Nodes.EachSet() {
			shares = append(shares, Share{Node: uint32(node)})
		}
		if comment := e.Run(&q.Job, shares, true); !strings.HasPrefix(comment, "level 1, 200 Gb/s") || time.Now().After(deadline) {
			t.Fatalf("round %d: %s", round, comment)
		}
		if e.End(q.ID); round > 10 && shares[0].Node == 0 {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

func TestTheBreakerCountsOnlyRecentFaults(t *testing.T) {
	var b breaker
	now := time.Now()
	for i, minutes := range []time.Duration{-30, -11, -2, 0} {
		if b.count(now.Add(minutes * time.Minute)) {
			t.Fatalf("it opened at fault %d", i)
		}
	}
	if !b.count(now) || !b.open() {
		t.Error("three faults in two minutes left it closed")
	}
}

func TestAnOverrunLeavesTheJobToStock(t *testing.T) {
	e := startEngine(t, threeIslands, nodeCount, "budget = '1ns'")
	expectPlan(t, e, ask(RunNow, 4), "all")
	e.locked(func() {
		if e.status.Faults != 1 {
			t.Errorf("it counted %d faults", e.status.Faults)
		}
	})
}

// BenchmarkJob is all that Go does for one job, on a machine kept 70% busy.
func BenchmarkJob(b *testing.B) {
	for _, islands := range []string{"FDR:18:24:12:6,EDR:18:24:12:6,HDR:18:24:12:6", "10*EDR:32:32:16:8,10*HDR:32:32:16:8", "100*EDR:32:32:16:8,100*HDR:32:32:16:8"} {
		parsed, _ := synthetic.ParseIslands(islands)
		nodes := len(parsed) * parsed[0].Leaves * parsed[0].HostsPerLeaf
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			e, rng := startEngine(b, islands, nodes, ""), rand.New(rand.NewPCG(1, 1))
			owner, offers := make([]uint32, nodes), make([]Offer, 0, nodes)
			for id, oldest := uint32(1), uint32(1); b.Loop(); id++ {
				size := 1 << rng.IntN(bits.Len(uint(nodes/12)))
				q := &Query{Min: size, Want: size, Max: size, Offers: offers}
				q.ID, q.QoS = id, fmt.Sprint("sl", 1+id%5)
				b.StopTimer()
				for node, job := range owner {
					if job < oldest {
						q.Offers = append(q.Offers, Offer{Node: uint32(node), Room: 1})
					}
				}
				b.StartTimer()
				crowded := len(q.Offers) < nodes*3/10
				if plan, _ := e.Plan(q); plan.Attempts[0].NoPreemption {
					shares := make([]Share, 0, size)
					for node := range plan.Attempts[0].Nodes.EachSet() {
						shares, owner[node] = append(shares, Share{Node: uint32(node)}), id
					}
					e.Run(&q.Job, shares, true)
				}
				for end := oldest + 3; crowded && oldest < end; oldest++ {
					e.End(oldest)
				}
			}
		})
	}
}
