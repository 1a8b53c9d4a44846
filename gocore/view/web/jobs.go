package web

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"sfabric/gocore/scheduler/history"
	"sfabric/gocore/site/slurm"
	"sfabric/gocore/view/explain"
	"sfabric/topology/hostlist"
)

// cardPatience is how long a job's card waits for slurmctld before it makes do with the history.
const cardPatience = 5 * time.Second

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

// explanation adds the job's names, and what the map marks.
type explanation struct {
	explain.Explanation
	Label string `json:"label"`
	Name  string `json:"name"`
	User  string `json:"user"`
	// Unknown says why the job's state is not known.
	Unknown     string   `json:"unknown,omitempty"`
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
	listed, silence := findJob(r.Context(), id)
	if silence != nil {
		e.Unknown = "slurmctld does not answer: " + silence.Error()
		e.Placement, _ = site.history().Job(r.Context(), id) // the card already says that it lacks facts
	} else if e.Explanation, err = site.history().Explain(r.Context(), id); err != nil {
		return nil, err
	}
	e.Job, e.Label, e.Summary = id.String(), id.String(), e.Comment
	if e.Placement != nil {
		e.fromRecord(e.Placement)
	} else if e.NoPlacement != "" {
		e.fromQueue(r.Context(), id)
	}
	if listed != nil {
		e.Label, e.Name, e.User = listed.Label, listed.Name, listed.User
	}
	e.Hosts, err = hostlist.Expand(e.NodeList)
	return e, err
}

// findJob returns nil for a job that slurmctld does not show, and an error only
// if slurmctld does not answer.
func findJob(ctx context.Context, id history.JobID) (*job, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, cardPatience, fmt.Errorf("no reply in %v", cardPatience))
	defer cancel()
	jobs, err := queuedJobs(ctx, "--states=all", "--jobs="+id.String())
	if err != nil && !strings.Contains(err.Error(), "Invalid job id") {
		return nil, err
	}
	if len(jobs) == 0 {
		return nil, nil
	}
	// An array's id also lists its other tasks.
	return &jobs[max(0, slices.IndexFunc(jobs, func(j job) bool { return j.ID == id.String() }))], nil
}

func (e *explanation) fromRecord(r *history.Record) {
	e.Name, e.User = r.Name, userName(int(r.User))
	e.Summary, e.Assumed, e.NodeList = r.Summary(), r.Assumed(), r.Nodes
	if r.ArrayJob != 0 {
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
	_, rest, _ := strings.Cut(e.Comment, "bottleneck ")
	e.Bottleneck, _, _ = strings.Cut(rest, ";")
}
