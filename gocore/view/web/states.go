package web

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"sfabric/gocore/site/slurm"
	"sfabric/topology/hostlist"
)

// nodeStates gives a letter for each host of the map that the page was last sent:
// free, partly used, busy, unavailable, or ? for one that Slurm does not show.
// Slurm's other nodes get a letter too, so that the counts are those of sinfo.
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
		delete(letterOf, name)
	}
	return map[string]string{"version": m.Version, "letters": string(letters), "off_map": string(slices.Sorted(maps.Values(letterOf)))}, nil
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
