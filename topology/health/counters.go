package health

import (
	"fmt"
	"math"
	"time"
)

// Counters are a port's error counters. They only rise, until someone resets them.
type Counters struct {
	SymbolErrors  uint64 `json:"symbol_errors,omitempty"`
	ReceiveErrors uint64 `json:"receive_errors,omitempty"`
	LinkDowns     uint64 `json:"link_downs,omitempty"`
}

// saturated reports whether one has stopped at the limit of its 16 or 8 bits.
func (c Counters) saturated() bool {
	return c.SymbolErrors == math.MaxUint16 || c.ReceiveErrors == math.MaxUint16 || c.LinkDowns == math.MaxUint8
}

func (c Counters) errors() float64 { return float64(c.SymbolErrors) + float64(c.ReceiveErrors) }

// since takes a counter that has fallen to have been reset, and so to have risen from 0.
func (c Counters) since(before Counters) Counters {
	rise := func(now, before uint64) uint64 {
		if now < before {
			return now
		}
		return now - before
	}
	return Counters{rise(c.SymbolErrors, before.SymbolErrors), rise(c.ReceiveErrors, before.ReceiveErrors), rise(c.LinkDowns, before.LinkDowns)}
}

func (c Counters) String() string {
	return fmt.Sprintf("link-downs %d, symbol errors %d, receive errors %d", c.LinkDowns, c.SymbolErrors, c.ReceiveErrors)
}

// allowance is what a sound port may count: a burst, and more with each hour.
type allowance struct{ burst, perHour float64 }

var (
	soundErrors = allowance{120, 120}
	// A switch sees a host's link go down several times in each boot.
	hostLinkDowns = allowance{4, 6}
	// A trunk goes down when either switch restarts.
	trunkLinkDowns = allowance{2, 1}
	// An agent knows that its host has been running all the time.
	agentLinkDowns = allowance{}
)

// spend adds to the part of the allowance that is used, and reports whether that is now too much.
func (a allowance) spend(used *float64, count float64, elapsed time.Duration) bool {
	*used = max(0, *used+count-a.perHour*max(0, elapsed.Hours()))
	over := count > 0 && *used > a.burst
	*used = min(*used, a.burst)
	return over
}

// A first reading has no date. Counts this high are distrusted all the same, until the port is seen to be quiet.
const manyLinkDowns, manyErrors = 100, 10000

// watch follows one port's counters from reading to reading.
type watch struct {
	Counters
	UsedErrors    float64 `json:"used_errors,omitempty"`
	UsedLinkDowns float64 `json:"used_link_downs,omitempty"`
	// Stuck is the trouble in which a counter saturated. No quiet can be seen until that is reset.
	Stuck Kind `json:"stuck,omitempty"`
}

// observe takes the next reading. The trouble has no Kind if the port is sound.
func (w *watch) observe(now Counters, elapsed time.Duration, linkDowns allowance) (t Trouble) {
	rise, errors := now.since(w.Counters), 0.0
	if rise.LinkDowns == 0 { // a link that goes down and trains again counts errors that mean nothing
		errors = rise.errors()
	}
	if soundErrors.spend(&w.UsedErrors, errors, elapsed) {
		t.Kind = RisingErrors
	}
	if linkDowns.spend(&w.UsedLinkDowns, float64(rise.LinkDowns), elapsed) {
		t.Kind = Flapping
	}
	t.Detail = fmt.Sprintf("counted in %v: %v", elapsed.Round(time.Second), rise)
	switch {
	case !now.saturated():
		w.Stuck = ""
	case t.Kind != "" && !w.saturated():
		w.Stuck = t.Kind
	case t.Kind == "" && w.Stuck != "":
		t.Kind, t.Detail = w.Stuck, fmt.Sprintf("a counter has run to its limit, and must be reset: %v", now)
	}
	w.Counters = now
	return t
}

func undated(c Counters) Trouble {
	t := Trouble{Kind: RisingErrors, Detail: fmt.Sprintf("had counted when first read: %v", c), Undated: true}
	if c.LinkDowns >= manyLinkDowns {
		t.Kind = Flapping
	}
	return t
}
