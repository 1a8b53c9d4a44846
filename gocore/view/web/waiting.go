package web

import (
	"net/http"
	"strconv"
	"time"

	"sfabric/gocore/site/slurm"
)

type waitingJob struct {
	ID    string    `json:"id"`
	Label string    `json:"label"`
	Name  string    `json:"name"`
	User  string    `json:"user"`
	Waits string    `json:"waits"`
	Until time.Time `json:"until,omitzero"`
}

// listWaiting lists the pending jobs that the plugin holds back. slurmctld applies PrivateData.
func listWaiting(r *http.Request) (any, error) {
	held, err := slurm.Client{}.HeldBack(r.Context())
	var listed []waitingJob
	for _, j := range held {
		row := waitingJob{ID: strconv.Itoa(j.ID), Label: j.Label, Name: j.Name, User: j.User, Waits: j.PluginComment.WithoutTime()}
		_, row.Until = j.PluginComment.Wait()
		if wanted(r, row.ID, row.Label, row.Name, row.User, row.Waits) {
			listed = append(listed, row)
		}
	}
	return firstRows(listed, maxRows), err
}
