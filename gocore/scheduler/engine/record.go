package engine

import (
	"slices"
	"time"

	"sfabric/gocore/scheduler/history"
	"sfabric/gocore/scheduler/place"
	"sfabric/gocore/site/config"
	"sfabric/topology/hostlist"
)

// maxUnwritten bounds the records that wait for a slow or broken disk.
const maxUnwritten = 10_000

// record queues the history of a job that has just started, and sums it up.
func (e *Engine) record(job *Job, terms terms, nodes []uint32) string {
	r := history.Record{
		Job: job.ID, ArrayJob: job.ArrayID, ArrayTask: job.ArrayTask, User: job.User,
		Account: job.Account, Partition: job.Partition, Started: time.Now().Truncate(time.Second),
		Level: terms.Level, Traffic: terms.Traffic, Ignored: terms.Ignored,
		AskedGbps: max(terms.floorGbps, float64(terms.Bandwidth)),
		NodeCount: len(nodes), Nodes: nodeList(e.inputs.nodes.names, nodes),
	}
	e.explain(&r, job, terms, nodes)
	if r.Chosen != nil && len(nodes) > 1 && !place.Meets(r.Chosen.Gbps, r.AskedGbps) {
		r.ShortfallGbps = r.AskedGbps - r.Chosen.Gbps
	}
	e.status.Count(&r)
	if len(e.records) == maxUnwritten {
		e.status.LostRecords++
	} else if e.inputs.config.History > 0 {
		e.records = append(e.records, r)
		e.noteRecords()
	}
	return r.Summary()
}

// explain compares the nodes that a job got with the last verdict.
func (e *Engine) explain(r *history.Record, job *Job, terms terms, nodes []uint32) {
	v := e.last
	if e.last = (verdict{}); v.handle != job.Handle {
		v = verdict{cause: history.NoFreeSet}
	}
	within := v.nodes != nil && !slices.ContainsFunc(nodes, func(node uint32) bool { return !v.nodes.Test(uint(node)) })
	switch {
	case terms.Mode == config.Shadow:
		if r.Fallback = history.ShadowMode; v.decision != nil {
			proposed := slices.Collect(v.nodes.EachSet())
			r.Shadow = &history.Alternative{Nodes: nodeList(e.inputs.nodes.names, proposed), Candidate: v.decision.Chosen}
		}
	case v.nodes == nil:
		r.Fallback = v.cause
	case !within:
		r.Fallback = history.Refused
	case v.decision != nil && len(v.decision.Hosts) == len(nodes):
		r.Chosen, r.RunnersUp = &v.decision.Chosen, v.decision.RunnersUp
		return
	}
	if e.fabric != nil && r.Fallback != history.Fault && !e.breaker.open() {
		if hosts := e.fabric.hosts(nodes); len(hosts) == len(nodes) {
			r.Chosen = new(e.placer().Price(terms.job, hosts))
		}
	}
}

func nodeList[Index uint | uint32](names []string, nodes []Index) string {
	listed := make([]string, len(nodes))
	for i, node := range nodes {
		listed[i] = names[node]
	}
	return hostlist.Compress(listed)
}
