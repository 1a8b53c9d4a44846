package web

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/user"
	"slices"
	"strconv"
	"time"

	"sfabric/gocore/node/collector"
	"sfabric/gocore/site/config"
	"sfabric/gocore/site/stored"
	"sfabric/gocore/submit/dispatch"
	"sfabric/gocore/view/explain"
)

const (
	historySteps = 60
	maxHours     = 24 * 366
)

// about never fails, so that a page with no Slurm still has a heading.
func (s *Server) about(*http.Request) (any, error) {
	about := map[string]any{"dir": s.dir, "user": userName(os.Getuid()), "cluster": "", "profiles": []string{}, "foreign": s.atlas.Foreign}
	site, _ := s.findSite()
	if site.Conf != nil {
		about["cluster"] = site.Conf.Get("ClusterName")
	}
	if site.Config != nil {
		about["profiles"] = slices.Sorted(maps.Keys(site.Config.Nodes.Profiles))
	}
	if site.BadConfig != nil {
		about["note"] = site.BadConfig.Error() + "\nThe page goes on without the faulty settings; correct the file."
	}
	return about, nil
}

func userName(uid int) string {
	if account, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		return account.Username
	}
	return strconv.Itoa(uid)
}

func (site Site) history() explain.Source {
	cache := &stored.Cache{Config: config.NewReloader(config.Beside(site.Conf.Path))}
	return explain.Source{StateDir: site.Conf.StateDir(), Site: site.Site, Stored: func() (*stored.Site, error) { return cache.Current(site.Conf) }}
}

// sumHistory totals the last hours by level, step by step and as a whole.
func sumHistory(r *http.Request, site Site) (any, error) {
	hours, err := strconv.Atoi(r.FormValue("hours"))
	if err != nil || hours < 1 || hours > maxHours {
		return nil, fmt.Errorf("hours is from 1 to %d", maxHours)
	}
	stepSeconds := int64(hours) * 3600 / historySteps
	since := time.Unix((time.Now().Unix()/stepSeconds-historySteps+1)*stepSeconds, 0)
	steps, err := site.history().Totals(r.Context(), explain.Span{Since: since, Step: time.Duration(stepSeconds) * time.Second})
	if err != nil {
		return nil, err
	}
	summary, err := site.history().Summary(r.Context(), since)
	return map[string]any{
		"since": since, "step_s": stepSeconds, "step_count": historySteps, "steps": steps,
		"levels": summary.Levels, "shadow": summary.Shadow, "no_shadow": summary.NoShadow,
	}, err
}

func listNodes(r *http.Request, site Site) (any, error) {
	query := collector.Query{Profile: r.FormValue("profile")}
	if err := query.By.UnmarshalText([]byte(r.FormValue("by"))); err != nil {
		return nil, err
	}
	var listing collector.Listing
	if err := site.Ask(r.Context(), collector.ListPath, query, &listing); err != nil {
		return nil, err
	}
	counts := map[string]int{"queued": 0, "held": 0, "silent": 0}
	shown := map[string][]collector.Node{}
	for _, node := range listing.Nodes {
		standing := "queued"
		if !node.Alive {
			standing = "silent"
		} else if node.Held != nil {
			standing = "held"
		}
		if counts[standing]++; wanted(r, node.Name, node.Kind, standing) {
			shown[standing] = append(shown[standing], node)
		}
	}
	tables := map[string]rows[collector.Node]{}
	for standing := range counts {
		tables[standing] = firstRows(shown[standing], maxRows)
	}
	return map[string]any{"nodes": tables, "counts": counts, "thresholds": listing.Thresholds}, nil
}

func listClusters(r *http.Request, site Site) (any, error) {
	layer := dispatch.Layer{Site: site.Site, Conf: site.Conf, Table: site.Config.Dispatch}
	clusters, err := layer.Gather(r.Context(), "")
	answer := map[string]any{"clusters": clusters}
	if err != nil {
		answer["note"] = err.Error()
	}
	return answer, nil
}
