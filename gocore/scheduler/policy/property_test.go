package policy

import (
	"maps"
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sfabric/gocore/scheduler/place"
	"sfabric/topology"
	"sfabric/topology/synthetic"
)

func anyJob(t *rapid.T, id uint32) Job {
	job := jobAt(rapid.IntRange(1, 5).Draw(t, "level"), id)
	job.Limit = time.Duration(rapid.IntRange(1, 24).Draw(t, "hours")) * time.Hour
	return job
}

func anyHosts(t *rapid.T, all int) []int {
	return slices.Sorted(slices.Values(rapid.SliceOfNDistinct(rapid.IntRange(0, all-1), 1, all, rapid.ID).Draw(t, "hosts")))
}

func TestAProposalHoldsTheJobAndStockStandsBehindIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tree := treeOf(threeIslands)
		tree.Hosts[rapid.IntRange(0, 11).Draw(t, "broken")].Fault = "its link flaps"
		s := stateOn(tree, "")
		q := &Query{Job: anyJob(t, 1), Question: Question(rapid.IntRange(0, 3).Draw(t, "question")), Min: rapid.IntRange(1, 5).Draw(t, "min")}
		q.Want = q.Min + rapid.IntRange(0, 3).Draw(t, "more")
		q.Max = q.Want + rapid.SampledFrom([]int{0, 1, 1000}).Draw(t, "most")
		q.Network = rapid.SampledFrom([]string{"", "pack=fill", "pack=spread"}).Draw(t, "hints")
		q.Room = rapid.SliceOfN(rapid.SampledFrom([]float32{1, 3, 0.5, 0.3, 0.1, 0}), 12, 12).Draw(t, "room")
		q.Weight = rapid.SliceOfN(rapid.SampledFrom([]uint64{1, 1, 1, 2}), 12, 12).Draw(t, "weights")
		q.Offered, q.Free = s.fabric.NewSet(anyHosts(t, 12)...), s.fabric.NewSet()
		for h := range q.Offered.EachSet() {
			q.Free.SetTo(h, q.Room[h] > 0)
		}
		if rapid.Bool().Draw(t, "names a host") {
			q.Required = s.fabric.NewSet(rapid.SampledFrom(place.Members(q.Offered)).Draw(t, "required"))
		}

		d := Decide(s, q, noon)
		if len(d.Attempts) == 0 || d.Attempts[len(d.Attempts)-1] != leftToStock {
			t.Fatalf("the attempts do not end with all hosts: %s", describeAttempts(d))
		}
		if again := Decide(s, q, noon); !reflect.DeepEqual(d, again) {
			t.Fatalf("it decided %+v and then %+v", d, again)
		}
		if d.Proposal == nil {
			return
		}
		hosts := d.Proposal.Hosts
		set, room := s.fabric.NewSet(hosts...), place.Size{Room: q.Room}.RoomIn(hosts...)
		if !q.Free.IsSuperSet(set) || q.Required != nil && !set.IsSuperSet(q.Required) || len(hosts) < q.Min || len(hosts) > q.Max || room < 1-1e-4 {
			t.Fatalf("%v has room %v", hosts, room)
		}
	})
}

func TestTheLedgerEqualsOneBuiltAfresh(t *testing.T) {
	fabric := synthetic.Spec{Islands: must(synthetic.ParseIslands("EDR:3:4:2:1,HDR:3:4:2:1"))}.Fabric()
	trees := []*topology.Tree{fabric.Tree(topology.Naming{}), synthetic.Routed(fabric).Tree(topology.Naming{})}
	type started struct {
		job       Job
		hosts     []int
		suspended bool
	}
	rapid.Check(t, func(t *rapid.T) {
		s, jobs := stateOn(trees[0], ""), map[uint32]started{}
		anyID := rapid.Uint32Range(1, 6)
		t.Repeat(map[string]func(*rapid.T){
			"start, resize or suspend": func(t *rapid.T) {
				next := started{anyJob(t, anyID.Draw(t, "id")), anyHosts(t, 24), rapid.Bool().Draw(t, "suspended")}
				next.job.Network = rapid.SampledFrom([]string{"", "traffic=alltoall", "traffic=allreduce,slots=2"}).Draw(t, "hints")
				s.Update(&next.job, next.hosts, next.suspended, noon)
				jobs[next.job.ID] = next
			},
			"end": func(t *rapid.T) {
				id := anyID.Draw(t, "id")
				s.End(id, noon)
				delete(jobs, id)
			},
			"change a copy": func(t *rapid.T) {
				whatIf := s.Clone()
				whatIf.End(anyID.Draw(t, "id"), noon)
				whatIf.Begin(new(anyJob(t, 7)), anyHosts(t, 24), noon)
			},
			"load another fabric": func(t *rapid.T) {
				next := stateOn(rapid.SampledFrom(trees).Draw(t, "tree"), "")
				next.Follow(s, noon)
				s = next
			},
		})

		fresh := NewState(s.fabric, s.config)
		for _, id := range slices.Sorted(maps.Keys(jobs)) {
			fresh.Update(new(jobs[id].job), jobs[id].hosts, jobs[id].suspended, noon)
		}
		if !s.busy.Equal(fresh.busy) || !maps.Equal(s.slots, fresh.slots) || s.forecast.now != fresh.forecast.now || s.RunningJobs() != fresh.RunningJobs() {
			t.Fatalf("the ledger is\n%+v, and afresh\n%+v", s, fresh)
		}
		r, hosts := &place.Request{Job: s.Terms(new(anyJob(t, 8))).Job}, anyHosts(t, 24)
		if got, want := s.machine.Price(r, hosts), fresh.machine.Price(r, hosts); math.Abs(got.Cost.Total()-want.Cost.Total()) > 1e-6 {
			t.Fatalf("a job is priced %+v, and afresh %+v", got, want)
		}
	})
}

// queued is a pending job of the small scheduler below.
type queued struct {
	Job
	nodes   int
	comment string
	// couldStart is when Slurm alone would first have started it.
	couldStart time.Time
}

// Jobs of all levels and sizes queue up while others end at random, and slurmctld
// may restart. A job that Slurm would have started, because it and
// all ahead of it fit the free hosts, must take whatever it is offered from patience later on.
func TestNoJobWaitsPastItsPatience(t *testing.T) {
	const patience, step = 4 * time.Hour, 20 * time.Minute
	tree, waits := treeOf(threeIslands), 0
	rapid.Check(t, func(t *rapid.T) {
		s, now := stateOn(tree, ""), noon
		restart := rapid.Uint32Range(1, 90).Draw(t, "restart")
		var queue []*queued
		for id := uint32(1); id < 60; now, id = now.Add(step), id+1 {
			queue = append(queue, &queued{Job: anyJob(t, id), nodes: rapid.IntRange(1, 6).Draw(t, "nodes")})
			if running := slices.Sorted(maps.Keys(s.running)); running != nil && rapid.Bool().Draw(t, "a job ends") {
				s.End(rapid.SampledFrom(running).Draw(t, "job"), now)
			}
			if id == restart {
				s.queue = stateOn(tree, "").queue
			}
			survey := Survey{NewPass: true}
			for _, job := range queue {
				survey.Pending = append(survey.Pending, job.ID)
			}
			s.Take(survey, now)
			left := int(s.busy.Complement().Count())
			queue = slices.DeleteFunc(queue, func(job *queued) bool {
				q := ask(s, job.Job, Reserve, job.nodes)
				q.Comment = job.comment
				d := Decide(s, q, now)
				if left -= job.nodes; left >= 0 && job.couldStart.IsZero() {
					job.couldStart = now
				}
				if s.Note(&d); d.Proposal == nil && len(d.Attempts) > 0 && d.Attempts[0].Start.Equal(now) {
					q.Question = RunNow
					if d = Decide(s, q, now); d.Proposal == nil {
						t.Fatalf("backfill was told that job %d can start, and then it did not: %+v", job.ID, d.Wait)
					}
				}
				if d.Proposal != nil {
					s.Begin(&job.Job, d.Proposal.Hosts, now)
					return true
				}
				if job.comment = ""; d.Wait != nil {
					job.comment = d.Wait.Reason
				}
				if int(q.Free.Count()) < job.nodes || job.couldStart.IsZero() {
					return false
				}
				if waits++; d.Wait == nil || d.Wait.Until.After(job.couldStart.Add(patience)) || !now.Before(d.Wait.Until) || len(queue) == 1 {
					t.Fatalf("at %v job %d, which could have started at %v, is one of %d and waits: %+v", now, job.ID, job.couldStart, len(queue), d.Wait)
				}
				return false
			})
		}
	})
	if waits == 0 {
		t.Error("no job ever waited")
	}
}
