package crossing

import (
	"slices"
	"strings"

	"sfabric/topology"
	"sfabric/topology/hostlist"
)

// mostRemembered bounds the hosts in Nodes.spans.
const mostRemembered = 1 << 22

// Nodes numbers the nodes in jobs' node lists: the tree's hosts as it does, and
// after them any others. It is not safe for concurrent use.
type Nodes struct {
	Names []string
	index map[string]int
	known int

	// spans remembers what "n" and "01-16" stand for, since a million lists are made of few such parts.
	spans      map[string]map[string][]int
	remembered int
	hosts      []int
}

// NewNodes takes a tree, which may be empty.
func NewNodes(tree *topology.Tree) *Nodes {
	n := &Nodes{index: map[string]int{}, known: len(tree.Hosts), spans: map[string]map[string][]int{}}
	for _, host := range tree.Hosts {
		n.Number(host.Name)
	}
	return n
}

// Number returns a node's number.
func (n *Nodes) Number(name string) int {
	number, found := n.index[name]
	if !found {
		number, name = len(n.Names), strings.Clone(name)
		n.index[name], n.Names = number, append(n.Names, name)
	}
	return number
}

// Hosts returns the numbers, ascending, of a list that Slurm or hostlist.Compress wrote. They
// are valid until the next call.
func (n *Nodes) Hosts(list string) []int {
	n.hosts = n.hosts[:0]
	for list != "" {
		end := 0
		for end < len(list) && list[end] != ',' && list[end] != '[' {
			end++
		}
		name, rest := list[:end], list[end:]
		if spans, bracketed := strings.CutPrefix(rest, "["); bracketed {
			spans, rest, _ = strings.Cut(spans, "]")
			n.addSpans(name, spans)
		} else {
			n.hosts = append(n.hosts, n.Number(name))
		}
		list = strings.TrimPrefix(rest, ",")
	}
	if !slices.IsSorted(n.hosts) {
		slices.Sort(n.hosts)
	}
	return n.hosts
}

func (n *Nodes) addSpans(prefix, spans string) {
	if n.remembered > mostRemembered {
		clear(n.spans)
		n.remembered = 0
	}
	known := n.spans[prefix]
	if known == nil {
		known = map[string][]int{}
		n.spans[strings.Clone(prefix)] = known
	}
	for span := range strings.SplitSeq(spans, ",") {
		hosts, found := known[span]
		if !found {
			names, _ := hostlist.Expand(prefix + "[" + span + "]") // the plugin wrote it
			for _, name := range names {
				hosts = append(hosts, n.Number(name))
			}
			known[strings.Clone(span)], n.remembered = hosts, n.remembered+len(hosts)
		}
		n.hosts = append(n.hosts, hosts...)
	}
}

// NamesOf names some hosts.
func (n *Nodes) NamesOf(hosts []int) []string {
	names := make([]string, len(hosts))
	for i, host := range hosts {
		names[i] = n.Names[host]
	}
	return names
}

// Known cuts ascending hosts down to those of the tree.
func (n *Nodes) Known(hosts []int) []int {
	for len(hosts) > 0 && hosts[len(hosts)-1] >= n.known {
		hosts = hosts[:len(hosts)-1]
	}
	return hosts
}
