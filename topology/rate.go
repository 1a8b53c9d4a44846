package topology

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Rate is what a cable carries in each direction. The zero Rate is unknown.
type Rate struct {
	Speed string  // "HDR", or any word for a link that is not InfiniBand
	Lanes int     // 0 for a link that is not InfiniBand
	Gbps  float64 // payload
}

type generation struct {
	name             string
	payload, nominal float64 // Gb/s a lane
}

var (
	generations = []generation{
		{"SDR", 2, 2.5}, {"DDR", 4, 5}, {"QDR", 8, 10}, {"FDR10", 10, 10}, {"FDR", 13.64, 14},
		{"EDR", 25, 25}, {"HDR", 50, 50}, {"NDR", 100, 100}, {"XDR", 200, 200},
	}
	widths = []int{1, 2, 4, 8, 12}
)

func findGeneration(name string) (generation, bool) {
	for _, g := range generations {
		if len(g.name) == len(name) && strings.EqualFold(g.name, name) {
			return g, true
		}
	}
	return generation{}, false
}

// NewRate gives the rate of an InfiniBand link, such as 4 lanes of "HDR". It is
// unknown if InfiniBand has no such width or speed.
func NewRate(lanes int, speed string) Rate {
	g, ok := findGeneration(speed)
	if !ok || !slices.Contains(widths, lanes) {
		return Rate{}
	}
	return Rate{g.name, lanes, float64(lanes) * g.payload}
}

// ParseRate reads "4xHDR".
func ParseRate(text string) Rate {
	width, speed, _ := strings.Cut(text, "x")
	lanes, _ := strconv.Atoi(width)
	return NewRate(lanes, speed)
}

// gbpsOfUnit gives the Gb/s of one M, G or T, written in any way that means bits, or else 0.
func gbpsOfUnit(unit string) float64 {
	if unit == "" || isByteUnit(unit) {
		return 0
	}
	switch strings.ToLower(unit[1:]) {
	case "", "b", "bs", "bps", "b/s", "b/sec", "bit", "bits", "bit/s", "bits/s", "be", "e", "ig", "ige":
		return prefixGbps[unit[0]|0x20]
	}
	return 0
}

var prefixGbps = map[byte]float64{'m': 0.001, 'g': 1, 't': 1000}

func isByteUnit(unit string) bool {
	return unit != "" && prefixGbps[unit[0]|0x20] > 0 && slices.Contains([]string{"B", "B/s", "B/S", "Bps", "B/sec", "Byte/s"}, unit[1:])
}

func isRateUnit(text string) bool { return len(text) > 0 && (gbpsOfUnit(text) > 0 || isByteUnit(text)) }

// parseBandwidth reads 200G, 200 Gb/s, 100GbE or 25000M as Gb/s.
func parseBandwidth(text string) (float64, error) {
	unit := strings.TrimLeft(text, "0123456789.")
	number, err := strconv.ParseFloat(text[:len(text)-len(unit)], 64)
	unit = strings.TrimSpace(unit)
	gbps := number * gbpsOfUnit(cmp.Or(unit, "G"))
	switch {
	case err == nil && isByteUnit(unit): // people write GB for either
		gbps = number * prefixGbps[unit[0]|0x20]
		return 0, fmt.Errorf("bandwidth is %q; write %gG if that is in bytes, or %gG if in bits", text, 8*gbps, gbps)
	case err == nil && unit == "" && number >= 1000:
		return 0, fmt.Errorf("bandwidth is %q, with no unit; write %gG if that is in Mb/s, as ethtool has it, or else %gG", text, number/1000, number)
	case err != nil || gbps < 0.1 || gbps > 1e5:
		return 0, fmt.Errorf("bandwidth is %.60q, not one cable's rate such as 200G", text)
	}
	return gbps, nil
}

// rateOfBandwidth gives the rate that people call, say, FDR and 56G.
func rateOfBandwidth(speed string, nominal float64) (Rate, error) {
	g, ok := findGeneration(speed)
	if !ok {
		return Rate{strings.Clone(speed), 0, nominal}, nil
	}
	rate := NewRate(int(math.Round(nominal/g.nominal)), speed)
	if rate.Gbps == 0 || nominal < 0.95*rate.Gbps || nominal > 1.05*rate.nominal() {
		return rate, fmt.Errorf("no %s link runs at %gG; four lanes give %gG", g.name, nominal, 4*g.nominal)
	}
	return rate, nil
}

// nominal is the rate in Gb/s as people say it: 56 for 4xFDR.
func (r Rate) nominal() float64 {
	if g, ok := findGeneration(r.Speed); ok {
		return float64(r.Lanes) * g.nominal
	}
	return r.Gbps
}

// slower picks between the rates that a cable's two ends report.
func slower(a, b Rate) Rate {
	if a.Gbps == 0 || b.Gbps != 0 && b.Gbps < a.Gbps {
		return b
	}
	return a
}

func (r Rate) String() string {
	switch {
	case r.Gbps == 0:
		return "???"
	case r.Lanes == 0:
		return fmt.Sprintf("%s %gG", r.Speed, r.Gbps)
	}
	return fmt.Sprintf("%dx%s", r.Lanes, r.Speed)
}

// MarshalText writes the rate as ibnetdiscover does.
func (r Rate) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// Tally counts cables by rate.
type Tally map[Rate]int

// Usual is the commonest known rate, and of equally common ones the fastest.
func (t Tally) Usual() (usual Rate) {
	most := 0
	for rate, n := range t {
		faster := rate.Gbps > usual.Gbps || rate.Gbps == usual.Gbps && rate.Speed > usual.Speed
		if rate.Gbps > 0 && (n > most || n == most && faster) {
			usual, most = rate, n
		}
	}
	return usual
}
