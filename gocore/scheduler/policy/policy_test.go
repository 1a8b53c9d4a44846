package policy

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bits-and-blooms/bitset"

	"sfabric/gocore/scheduler/place"
	"sfabric/gocore/site/config"
	"sfabric/topology"
	"sfabric/topology/synthetic"
)

// threeIslands has leaves of two hosts:
//
//	FDR: 0 1 | 2 3    EDR: 4 5 | 6 7    HDR: 8 9 | 10 11
const threeIslands = "FDR:2:2:2:1,EDR:2:2:2:1,HDR:2:2:2:1"

var noon = time.Date(2027, 1, 4, 12, 0, 0, 0, time.Local)

func must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}

func treeOf(islands string) *topology.Tree {
	return synthetic.Spec{Islands: must(synthetic.ParseIslands(islands))}.Fabric().Tree(topology.Naming{})
}

func stateOn(tree *topology.Tree, toml string) *State {
	c := must(config.Parse(toml))
	return NewState(NewFabric(tree, nil, c), c)
}

func allHosts(s *State) *bitset.BitSet { return s.fabric.NewSet().SetAll() }

func jobAt(level int, id uint32) Job {
	return Job{Submission: config.Submission{QoS: fmt.Sprint("sl", level)}, ID: id, Limit: time.Hour, Eligible: noon}
}

// ask offers a job all hosts, of which those with no job are free.
func ask(s *State, job Job, question Question, nodes int) *Query {
	return ForWholeHosts(job, question, nodes, allHosts(s), s.busy.Complement())
}

// run starts a job of level 3 on each of some sets of hosts.
func run(s *State, sets ...[]int) {
	for _, hosts := range sets {
		s.Begin(new(jobAt(3, 1000+uint32(hosts[0]))), hosts, noon)
	}
}

func describeAttempts(d Decision) string {
	var attempts []string
	for _, a := range d.Attempts {
		text := "all"
		if a.Hosts != nil {
			text = a.Hosts.String()
		}
		if !a.Start.IsZero() {
			text += a.Start.Format(" at 15:04")
		}
		if !a.NotBefore.IsZero() {
			text += " later"
		}
		attempts = append(attempts, text)
	}
	return strings.Join(attempts, ", ")
}

func expect(t *testing.T, s *State, q *Query, now time.Time, want string) Decision {
	t.Helper()
	d := Decide(s, q, now)
	if s.Note(&d); describeAttempts(d) != want {
		t.Errorf("the attempts are %q (%+v), want %q", describeAttempts(d), d.Wait, want)
	}
	return d
}

func TestAFloor(t *testing.T) {
	s, job := stateOn(treeOf(threeIslands), "[level.1]\nfloor = 200\nwait = '2h'"), jobAt(1, 1)
	const hdr = "{8,9,10,11}"
	expect(t, s, ask(s, job, RunNow, 4), noon, hdr+", "+hdr)

	// However cons_tres answers, the job is tried on no slower hosts.
	run(s, []int{8})
	expect(t, s, ask(s, job, RunNow, 4), noon, hdr)
	expect(t, s, ask(s, job, Reserve, 4), noon, hdr+" at 13:00, "+hdr)
	expect(t, s, ask(s, job, When, 4), noon, hdr+" at 13:00, "+hdr+", all later")
	expect(t, s, ask(s, job, RunNow, 4), noon.Add(2*time.Hour), "{4,5,6,7}, all")

	// No five hosts have the floor, and no two of a partition that lacks HDR.
	expect(t, s, ask(s, job, RunNow, 5), noon, "{4,5,6,7,9}, all")
	slow := s.fabric.NewSet(0, 1, 4, 5)
	expect(t, s, ForWholeHosts(job, RunNow, 2, slow, slow), noon, "{4,5}, all")
}

func TestSlotsCountOneFamily(t *testing.T) {
	s := stateOn(treeOf(threeIslands), "")
	task := func(name string) *Query {
		job := jobAt(3, 1)
		job.Name, job.Network = name, "slots=1"
		return ForWholeHosts(job, RunNow, 1, s.fabric.NewSet(0), s.fabric.NewSet(0))
	}
	s.Begin(&task("a").Job, []int{0}, noon)
	expect(t, s, task("a"), noon, "")
	expect(t, s, task("b"), noon, "{0}, all")
	s.Update(&task("a").Job, []int{0}, true, noon)
	expect(t, s, task("a"), noon, "")
	s.End(1, noon)
	expect(t, s, task("a"), noon, "{0}, all")
}

func TestHostsThatComeFirstWhateverTheirSpeed(t *testing.T) {
	const third = 1.0 / 3
	rooms := func(first ...float32) []float32 { return append(first, make([]float32, 12-len(first))...) }
	for name, c := range map[string]struct {
		min, want, max int
		room           []float32
		weight         []uint64
		required       []int
		broken         []int
		hints          string
		hosts          []int
	}{
		"a range takes all that it can": {min: 2, want: 8, max: 8, room: rooms(1, 0, 1, 1), hosts: []int{0, 2, 3}},
		"but no broken host":            {min: 2, want: 8, max: 8, room: rooms(1, 0, 1, 1), broken: []int{2}, hosts: []int{0, 3}},
		"unless it needs one":           {min: 3, want: 3, max: 3, room: rooms(1, 1, 1, 1), broken: []int{0, 3}, hosts: []int{0, 1, 2}},
		"one node avoids it too":        {min: 1, want: 1, max: 1, room: rooms(1, 0, 0, 0, 1), broken: []int{0}, hosts: []int{4}},
		"too few":                       {min: 3, want: 3, max: 3, room: rooms(1, 0, 1)},
		"tasks set the count":           {min: 1, want: 1, max: 99, room: rooms(third, third, third, 0.1), hosts: []int{0, 1, 2}},
		"unequal parts stay on HDR":     {min: 1, want: 1, max: 99, room: rooms(0.5, 0, 0, 0, 0, 0, 0, 0, 0.6, 0.3, 0.2), hosts: []int{8, 9, 10}},
		"named hosts that suffice":      {min: 1, want: 1, max: 9, room: rooms(1, 0.9, 0.2), required: []int{1, 2}, hosts: []int{1, 2}},
		"a named host is busy":          {min: 1, want: 1, max: 9, room: rooms(1, 0), required: []int{1}},
		"spread":                        {min: 1, want: 1, max: 1, room: rooms(4, 5.5, 3), hints: "pack=spread", hosts: []int{1}},
		"fill":                          {min: 1, want: 1, max: 9, room: rooms(4, 0.5, 2), hints: "pack=fill", hosts: []int{2}},
		"the lightest are all taken": {
			min: 2, want: 2, max: 2, room: rooms(1, 0, 0, 0, 1, 0, 0, 0, 1, 1), weight: []uint64{0: 1, 4: 5, 8: 9, 9: 9, 11: 0}, hosts: []int{0, 4}},
	} {
		tree := treeOf(threeIslands)
		for _, h := range c.broken {
			tree.Hosts[h].Fault = "its link flaps"
		}
		s := stateOn(tree, "")
		q := &Query{Job: jobAt(1, 1), Min: c.min, Want: c.want, Max: c.max, Offered: allHosts(s), Free: s.fabric.NewSet(), Room: c.room, Weight: c.weight}
		for h, room := range c.room {
			q.Free.SetTo(uint(h), room > 0)
		}
		if q.Network = c.hints; c.required != nil {
			q.Required = s.fabric.NewSet(c.required...)
		}
		var got []int
		if d := Decide(s, q, noon); d.Proposal != nil {
			got = d.Proposal.Hosts
		}
		if !slices.Equal(got, c.hosts) {
			t.Errorf("%s: got %v, want %v", name, got, c.hosts)
		}
	}
}

func TestFastHostsCostWhatDemandMakesThem(t *testing.T) {
	tree := treeOf("FDR:4:8:4:2,EDR:4:8:4:2,HDR:4:8:4:2")
	gbpsAfter := func(level int, first, end uint) float64 {
		s := stateOn(tree, "")
		for range 400 {
			s.Begin(new(jobAt(level, 1)), place.Members(s.fabric.NewSet().FlipRange(first, end)), noon)
		}
		s.End(1, noon)

		// What was learned outlives a new fabric.
		next := NewState(NewFabric(tree, nil, s.config), s.config)
		next.Follow(s, noon)
		return Decide(next, ask(next, jobAt(3, 2), RunNow, 8), noon).Proposal.Chosen.Gbps
	}
	if quiet, sought := gbpsAfter(5, 0, 48), gbpsAfter(1, 48, 96); quiet != 200 || sought >= 200 {
		t.Errorf("level 3 gets %v where only level 5 runs, and %v where level 1 fills the fast hosts", quiet, sought)
	}
}

func TestTheLevelThatABandwidthNeeds(t *testing.T) {
	rates := newLevelRates(treeOf(threeIslands).Hosts)
	for gbps, want := range map[float64]place.Level{10: 5, 56: 5, 60: 3, 100: 3, 200: 2, 400: 1} {
		if got := rates.levelFor(gbps); got != want {
			t.Errorf("%v Gb/s: level %d, want %d", gbps, got, want)
		}
	}
}

func TestSmallJobsShareALeafAndLargeOnesTakeWholeLeaves(t *testing.T) {
	for _, routing := range []string{"auto", "adaptive"} {
		start := func(s *State, id uint32, nodes int) place.Candidate {
			job := jobAt(3, id)
			d := Decide(s, ask(s, job, RunNow, nodes), noon)
			s.Begin(&job, d.Proposal.Hosts, noon)
			return d.Proposal.Chosen
		}
		toml := fmt.Sprintf("fabric.routing = %q", routing)
		s := stateOn(treeOf("HDR:2:8:4:0"), toml)
		if first, second := start(s, 1, 2), start(s, 2, 2); first.Where != second.Where {
			t.Errorf("%s: two small jobs broke %s and %s", routing, first.Where, second.Where)
		}
		s = stateOn(treeOf("NDR:4:18:9:0"), toml)
		if one, two := start(s, 1, 18), start(s, 2, 36); one.Leaves != 1 || two.Leaves != 2 {
			t.Errorf("%s: 18 nodes took %d racks of 18, and 36 took %d", routing, one.Leaves, two.Leaves)
		}
	}
}

// fullState has a job on each generation, and has seen these queued: a level 1 job
// with id 1, and quiet jobs that want more than the machine has. The FDR hosts then come free.
func fullState(tree *topology.Tree, nodes []string) *State {
	c := config.Default()
	s := NewState(NewFabric(tree, nodes, c), c)
	run(s, []int{0, 1, 2, 3}, []int{4, 5, 6, 7}, []int{8, 9, 10, 11})
	survey := Survey{NewPass: true, Pending: []uint32{1, 2, 3, 4, 5}}
	s.Take(survey, noon)
	for i, level := range []int{1, 5, 5, 5, 5} {
		s.Note(new(Decide(s, ask(s, jobAt(level, uint32(1+i)), Reserve, 4), noon)))
	}
	s.End(1000, noon)
	s.Take(survey, noon)
	return s
}

func TestOnAFullMachine(t *testing.T) {
	const fdr, hdr = "{0,1,2,3}", "{8,9,10,11}"
	s, talker := fullState(treeOf(threeIslands), nil), jobAt(1, 1)
	expect(t, s, ask(s, talker, Reserve, 4), noon, hdr+" at 13:00, "+hdr)
	expect(t, s, ask(s, jobAt(5, 2), RunNow, 4), noon, fdr+", "+fdr)
	expect(t, s, ask(s, talker, RunNow, 4), noon.Add(4*time.Hour), fdr+", all")

	for name, change := range map[string]func(*Query){
		"interactive":      func(q *Query) { q.Flags |= Interactive },
		"may preempt":      func(q *Query) { q.Flags |= CanPreempt },
		"in a reservation": func(q *Query) { q.Flags |= InReservation },
		"a deadline":       func(q *Query) { q.LatestStart = noon.Add(5 * time.Hour) },
		"names its host":   func(q *Query) { q.Required = s.fabric.NewSet(0) },
	} {
		q := ask(s, talker, RunNow, 4)
		change(q)
		if d := Decide(s, q, noon); describeAttempts(d) != fdr+", all" {
			t.Errorf("%s: the attempts are %s", name, describeAttempts(d))
		}
	}

	// With fast hosts free as well, a lower Weight still wins.
	s.End(1008, noon)
	q := ask(s, talker, RunNow, 4)
	q.Weight = []uint64{1, 1, 1, 1, 5, 5, 5, 5, 9, 9, 9, 9}
	expect(t, s, q, noon, fdr+", all")
}

func TestHostsThatTheFabricLacksDoNotStandIdle(t *testing.T) {
	s := fullState(treeOf(threeIslands), []string{"e1", "e2", "e3", "e4"})
	run(s, []int{0, 1, 2, 3})
	expect(t, s, ask(s, jobAt(5, 2), RunNow, 4), noon, "{0,1,2,3,12,13,14,15}")
}

func TestBackfillIsNotToldOfAStartOnHostsThatArePartlyTaken(t *testing.T) {
	s := stateOn(treeOf("HDR:1:2:1:0"), "")
	run(s, []int{0, 1})
	q := &Query{Job: jobAt(3, 1), Question: Reserve, Min: 2, Want: 2, Max: 2, Offered: allHosts(s), Free: allHosts(s), Room: []float32{0.1, 0.1}}
	expect(t, s, q, noon, "all")
}

func TestQuietJobsOpenASlowLeafBeforeTheyFillAFastOne(t *testing.T) {
	s := stateOn(treeOf("FDR:18:24:12:6,HDR:18:24:12:6"), "")
	run(s, []int{432, 433})
	for _, nodes := range []int{1, 2, 4, 16} {
		if d := Decide(s, ask(s, jobAt(5, 1), RunNow, nodes), noon); d.Proposal.Chosen.Gbps > 56 {
			t.Errorf("%d nodes of level 5 took %+v", nodes, d.Proposal.Chosen)
		}
	}
}

// The leaves are 0 1 | 2 3 | 4 5 | 6 7, and hosts 0, 2, 4 and 6 come free an hour before the rest.
func TestUnderStaticRoutesAJobIsPlannedLaterOnFewerLeaves(t *testing.T) {
	tree := synthetic.Routed(synthetic.Spec{Islands: must(synthetic.ParseIslands("HDR:4:2:1:0"))}.Fabric()).Tree(topology.Naming{})
	for toml, want := range map[string]string{"": "{0,1,2,3} at 14:00, all", "patience = '1h'": "{0,2,4,6} at 13:00, all", "patience = '0s'": "{0,2,4,6} at 13:00, all"} {
		s, long := stateOn(tree, toml), jobAt(3, 100)
		long.Limit = 2 * time.Hour
		s.Begin(&long, []int{1, 3, 5, 7}, noon)
		run(s, []int{0, 2, 4, 6})
		survey := Survey{NewPass: true, Pending: []uint32{1, 2}}
		s.Take(survey, noon)
		s.Note(new(Decide(s, ask(s, jobAt(3, 2), Reserve, 4), noon)))
		s.Take(survey, noon)
		expect(t, s, ask(s, jobAt(3, 1), Reserve, 4), noon, want)
	}
}
