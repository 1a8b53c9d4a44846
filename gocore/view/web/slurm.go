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

// nodeStates gives a letter for each host of the map that the page was last sent:
// free, partly used, busy, unavailable, or ? for one that Slurm does not show.
// sinfo's host lists spare slurmctld and us the megabytes of scontrol show nodes.
func (s *Server) nodeStates(r *http.Request) (any, error) {
	out, err := slurm.Client{}.Run(r.Context(), "sinfo", "--noheader", "--all", "--local", "--format=%T %N")
	if err != nil {
		return nil, err
	}
	m := cmp.Or(s.shown.Load(), &Map{})
	letterOf := make(map[string]byte, len(m.Names))
	for line := range strings.Lines(out) {
		state, list, _ := strings.Cut(strings.TrimSpace(line), " ")
		names, err := hostlist.Expand(list)
		if err != nil {
			return nil, err
		}
		letter := stateLetter(state)
		for _, name := range names {
			letterOf[name] = letter
		}
	}
	letters := make([]byte, len(m.Names))
	for h, name := range m.Names {
		letters[h] = cmp.Or(letterOf[name], '?')
	}
	return map[string]string{"version": m.Version, "letters": string(letters)}, nil
}

// stateLetter reads sinfo's states, whose suffix * means not responding.
func stateLetter(state string) byte {
	switch strings.TrimRight(state, "~#!%@^-+") {
	case "idle", "planned":
		return 'f'
	case "mixed":
		return 'p'
	case "allocated", "completing", "draining", "failing":
		return 'b'
	}
	return 'u'
}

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

// rows is the start of a table, and the length of the whole.
type rows[Row any] struct {
	Rows  []Row `json:"rows"`
	Total int   `json:"total"`
}

func firstRows[Row any](all []Row) rows[Row] {
	return rows[Row]{append([]Row{}, all[:min(len(all), maxRows)]...), len(all)}
}

// wanted reports whether any text holds the request's filter.
func wanted(r *http.Request, texts ...string) bool {
	filter := strings.ToLower(strings.TrimSpace(r.FormValue("filter")))
	return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), filter) })
}

// listJobs puts the jobs that have nodes first, and of those the widest.
func listJobs(r *http.Request) (any, error) {
	filters := []string{"--sort=i"}
	if node := r.FormValue("node"); node != "" {
		filters = append(filters, "--nodelist="+node)
	}
	table, err := slurm.Client{}.Queue(r.Context(), []string{"JobID", "JobArrayID", "Name", "UserName", "State", "QOS", "NumNodes"}, filters...)
	var started, pending []job
	for _, row := range table {
		least, _, _ := strings.Cut(row[6], "-")
		nodes, _ := strconv.Atoi(least)
		j := job{row[0], row[1], row[2], row[3], row[4], strings.TrimPrefix(row[5], "(null)"), nodes}
		switch {
		case !wanted(r, row[:6]...):
		case j.State == "PENDING":
			pending = append(pending, j)
		default:
			started = append(started, j)
		}
	}
	slices.SortStableFunc(started, func(a, b job) int { return b.Nodes - a.Nodes })
	return firstRows(append(started, pending...)), err
}

// explanation adds what the map marks.
type explanation struct {
	explain.Explanation
	Summary     string   `json:"summary"`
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
	found, err := site.history().Explain(r.Context(), id)
	if err != nil {
		return nil, err
	}
	e := explanation{Explanation: found, Summary: found.Comment}
	if record := found.Placement; record != nil {
		e.fromRecord(record)
	} else if found.NoPlacement != "" {
		e.fromQueue(r.Context(), id)
	}
	e.Hosts, err = hostlist.Expand(e.NodeList)
	return e, err
}

func (e *explanation) fromRecord(r *history.Record) {
	e.Summary, e.NodeList = r.Summary(), r.Nodes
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
