package engine

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"sfabric/gocore/site/config"
)

// describeShape lists the admitted nodes; a forced one has a "!".
func describeShape(s shape) string {
	var nodes []string
	for i, o := range s.offers {
		if s.admits(o) {
			nodes = append(nodes, fmt.Sprint(o.Node)+map[bool]string{true: "!"}[i < s.forced])
		}
	}
	slices.Sort(nodes)
	return fmt.Sprint(s.nodes, " of ", nodes)
}

func TestShapes(t *testing.T) {
	const third = 1.0 / 3
	for name, c := range map[string]struct {
		min, want, max int
		pack           config.Pack
		offers         []Offer
		shapes         []string
	}{
		"a range takes all that it can": {2, 8, 8, "", []Offer{{Room: 1}, {}, {Room: 1}, {Room: 1}}, []string{"3 of [0 2 3]"}},
		"too few":                       {3, 3, 3, "", []Offer{{Room: 1}, {}, {Room: 1}}, nil},
		"tasks set the count":           {1, 1, 99, "", []Offer{{Room: third}, {Room: third}, {Room: third}, {Room: 0.1}}, []string{"3 of [0 1 2]"}},
		"smaller idle nodes are a second way": {
			1, 1, 99, "", []Offer{{Room: 0.5}, {Room: 0.5}, {Room: third}, {Room: 0.25, Shared: true}}, []string{"2 of [0 1]", "3 of [0 1 2]"},
		},
		"lighter nodes are all taken": {
			2, 2, 2, "", []Offer{{Room: 1, Weight: 9}, {Room: 1, Weight: 5}, {Room: 1, Weight: 1}, {Room: 1, Weight: 5}}, []string{"2 of [1 2! 3]"},
		},
		"named nodes that suffice":     {1, 1, 9, "", []Offer{{Room: 1}, {Room: 0.9, Required: true}, {Room: 0.2, Required: true}}, []string{"2 of [1! 2!]"}},
		"a named node that needs help": {1, 1, 9, "", []Offer{{Room: 0.9}, {Room: 0.1, Required: true}, {Room: 0.8, Shared: true}}, []string{"2 of [0 1!]"}},
		"a named node is busy":         {1, 1, 9, "", []Offer{{Room: 1}, {Required: true}}, nil},
		"spread":                       {1, 1, 1, config.Spread, []Offer{{Room: 4}, {Room: 5.5}, {Room: 5}}, []string{"1 of [1 2]"}},
		"fill":                         {1, 1, 9, config.Fill, []Offer{{Room: 4}, {Room: 0.5}, {Room: 2}}, []string{"1 of [2]"}},
	} {
		for i := range c.offers {
			c.offers[i].Node = uint32(i)
		}
		var got []string
		for _, s := range shapes(&Query{Min: c.min, Want: c.want, Max: c.max}, c.offers, c.pack) {
			got = append(got, describeShape(s))
		}
		if !slices.Equal(got, c.shapes) {
			t.Errorf("%s: got %q, want %q", name, got, c.shapes)
		}
	}
}

func drawQuery(t *rapid.T, nodes int) *Query {
	q := &Query{Min: rapid.IntRange(1, 5).Draw(t, "min")}
	q.Want = q.Min + rapid.IntRange(0, 3).Draw(t, "more")
	q.Max = q.Want + rapid.SampledFrom([]int{0, 1, 1000}).Draw(t, "most")
	for node := range nodes {
		if rapid.IntRange(0, 4).Draw(t, "offered") > 0 {
			q.Offers = append(q.Offers, Offer{
				Node:     uint32(node),
				Required: rapid.IntRange(0, 19).Draw(t, "required") == 7,
				Weight:   rapid.SampledFrom([]uint64{1, 1, 1, 2}).Draw(t, "weight"),
				Room:     rapid.SampledFrom([]float64{1, 3, 0.5, 0.3, 0.1, 0}).Draw(t, "room"),
			})
		}
	}
	return q
}
