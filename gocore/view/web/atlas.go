package web

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"
	"sync"

	"sfabric/gocore/scheduler/status"
	"sfabric/gocore/site/serve"
	"sfabric/gocore/site/slurmconf"
	"sfabric/gocore/site/stored"
	"sfabric/topology"
)

const surveyPath = "/v1/map"

// Atlas keeps the map of a fabric.
type Atlas struct {
	// Load returns the same tree until the fabric changes. The conf is nil with no Slurm.
	Load func(*slurmconf.Conf) (*stored.Site, error)
	// Fixed marks a fabric from a file, and Foreign one that is not this cluster's.
	Fixed, Foreign bool

	mu    sync.Mutex
	tree  *topology.Tree
	drawn *Map
}

// survey is a map, unless the caller has that version, and the load on its uplinks.
type survey struct {
	Map     *Map               `json:"map,omitempty"`
	Uplinks map[string]float64 `json:"uplinks"`
	// Note says why there are no loads, or what else ails the plugin.
	Note string `json:"note,omitempty"`
}

// Register lets users who cannot read StateSaveLocation get a survey from sfabric serve.
func (a *Atlas) Register(server *serve.Server, conf *slurmconf.Conf) {
	serve.Handle(server, surveyPath, func(_ context.Context, uid uint32, version *string) (*survey, error) {
		now, err := slurmconf.Read(conf.Path)
		if err != nil {
			return nil, err
		}
		if err := server.MaySeeNodes(now, uid); err != nil {
			return nil, err
		}
		return a.survey(now, *version)
	})
}

func (a *Atlas) survey(conf *slurmconf.Conf, version string) (*survey, error) {
	m, err := a.current(conf)
	if err != nil {
		return nil, err
	}
	s := &survey{}
	if m.Version != version {
		s.Map = m
	}
	if conf != nil && !a.Foreign {
		s.Uplinks, s.Note = uplinkLoads(conf)
	}
	return s, nil
}

func (a *Atlas) current(conf *slurmconf.Conf) (*Map, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	site, err := a.Load(conf)
	if err != nil {
		return nil, err
	}
	if site.Tree != a.tree {
		a.tree, a.drawn = site.Tree, newMap(site.Fabric, site.Naming, site.Tree)
	}
	if len(a.drawn.Names) == 0 {
		return nil, errors.New("the fabric has no cabled adapter to draw; see sfabric check")
	}
	return a.drawn, nil
}

func uplinkLoads(conf *slurmconf.Conf) (loads map[string]float64, note string) {
	switch plugin, err := status.Read(filepath.Join(conf.StateDir(), status.FileName)); {
	case !strings.HasSuffix(conf.Get("SelectType"), "_fabric"): // an old status file may remain
		return nil, "sfabric places no job here, so there are no uplink loads; set SelectType=select/cons_tres_fabric"
	case errors.Is(err, fs.ErrNotExist):
		return nil, "the plugin has reported no uplink loads yet; if that lasts, see sfabric check"
	case err != nil:
		return nil, "there are no uplink loads: " + err.Error()
	case plugin.Suspended:
		return nil, "repeated faults have left all jobs to cons_tres; see slurmctld's log"
	case plugin.BadConfig:
		return plugin.Uplinks, "the plugin refuses the present fabric.toml and keeps the last good one; see sfabric check"
	default:
		return plugin.Uplinks, ""
	}
}

// fabric sends the map only to a page that lacks it.
func (s *Server) fabric(r *http.Request) (any, error) {
	found, err := s.survey(r.Context(), cmp.Or(s.shown.Load(), &Map{}).Version)
	if err != nil {
		return nil, err
	}
	if found.Map != nil {
		s.shown.Store(found.Map)
	}
	if found.Map = s.shown.Load(); found.Map.Version == r.FormValue("have") {
		found.Map = nil
	}
	return found, nil
}

// survey reads the store where it can, and otherwise asks sfabric serve.
func (s *Server) survey(ctx context.Context, version string) (*survey, error) {
	site, errSite := s.findSite()
	if site.Conf == nil && !s.atlas.Fixed {
		return nil, errSite
	}
	found, err := s.atlas.survey(site.Conf, version)
	if err == nil || s.atlas.Fixed || errSite != nil {
		return found, err
	}
	errServe := site.Ask(ctx, surveyPath, version, &found)
	if errors.Is(errServe, serve.ErrUnreachable) {
		return nil, errors.Join(errServe, err)
	}
	return found, errServe
}
