package web

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"sfabric/gocore/scheduler/history"
	"sfabric/gocore/site/slurm"
	"sfabric/gocore/view/explain"
	"sfabric/topology/hostlist"
)

type job struct {
	ID string `json:"id"`
	// Label is the id as squeue prints it, such as 12_[3-9].
	Label string `json:"label"`
	Name  string `json:"name"`
	User  string `json:"user"`
	State string `json:"state"`
	QOS   string `json:"qos"`
	Nodes int    `json:"nodes"`
}

func queuedJobs(ctx context.Context, filters ...string) ([]job, error) {
	table, err := slurm.Client{}.Queue(ctx, []string{"JobID", "JobArrayID", "Name", "UserName", "State", "QOS", "NumNodes"}, filters...)
	jobs := make([]job, len(table))
	for i, row := range table {
		least, _, _ := strings.Cut(row[6], "-")
		nodes, _ := strconv.Atoi(least)
		jobs[i] = job{row[0], row[1], row[2], row[3], row[4], strings.TrimPrefix(row[5], "(null)"), nodes}
	}
	return jobs, err
}

// listJobs puts the jobs that have nodes first, and of those the widest.
func listJobs(r *http.Request) (any, error) {
	filters := []string{"--sort=i"}
	if node := r.FormValue("node"); node != "" {
		filters = append(filters, "--nodelist="+node)
	}
	jobs, err := queuedJobs(r.Context(), filters...)
	var started, pending []job
	for _, j := range jobs {
		switch {
		case !wanted(r, j.ID, j.Label, j.Name, j.User, j.State, j.QOS):
		case j.State == "PENDING":
			pending = append(pending, j)
		default:
			started = append(started, j)
		}
	}
	slices.SortStableFunc(started, func(a, b job) int { return b.Nodes - a.Nodes })
	return firstRows(append(started, pending...), maxRows), err
}

// explanation adds the card's sentences, and what the map marks.
type explanation struct {
	explain.Explanation
	Summary     string   `json:"summary"`
	Assumed     string   `json:"assumed,omitempty"`
	NodeList    string   `json:"node_list"`
	Hosts       []string `json:"hosts"`
	ShadowHosts []string `json:"shadow_hosts"`
	Bottleneck  string   `json:"bottleneck"`
}

func explainJob(r *http.Request, site Site) (any, error) {
	id, err := history.ParseJobID(strings.TrimSpace(r.FormValue("id")))
	if err != nil {
		return nil, err
	}
	var e explanation
	if e.Explanation, err = site.history().Explain(r.Context(), id, explain.SlurmTimeout); err != nil {
		return nil, err
	}
	if e.Summary = string(e.Comment); e.State == "PENDING" {
		e.Summary = e.Waits
	}
	if e.Placement != nil {
		e.fromRecord(e.Placement)
	} else if e.NoPlacement != "" {
		e.fromQueue(r.Context(), id)
	}
	e.Label = cmp.Or(e.Label, e.Job)
	e.Hosts, err = hostlist.Expand(e.NodeList)
	return e, err
}

func (e *explanation) fromRecord(r *history.Record) {
	e.Name, e.User = cmp.Or(e.Name, r.Name), cmp.Or(e.User, userName(int(r.User)))
	e.Summary, e.Assumed, e.NodeList = r.Summary(), r.Assumed(), r.Nodes
	if e.Label == "" && r.ArrayJob != 0 {
		e.Label = history.JobID{Job: r.ArrayJob, Task: &r.ArrayTask}.String()
	}
	if r.Chosen != nil {
		e.Bottleneck = r.Chosen.Bottleneck
	}
	if r.Shadow != nil {
		e.ShadowHosts, _ = hostlist.Expand(r.Shadow.Nodes) // the plugin wrote it
	}
}

// fromQueue makes do with what slurmctld knows, where the history is out of reach.
func (e *explanation) fromQueue(ctx context.Context, id history.JobID) {
	jobs, _ := slurm.Client{}.Jobs(ctx, "--states=all", "--jobs="+id.String()) // NoPlacement already says what is amiss
	for _, j := range jobs {
		if id.Task != nil || j.ID == int(id.Job) {
			e.NodeList = j.NodeList
		}
	}
	_, rest, _ := strings.Cut(string(e.Comment), "bottleneck ")
	e.Bottleneck, _, _ = strings.Cut(rest, ";")
}
