package score

import (
	"math"
	"testing"

	"sfabric/gocore/node/telemetry"
	"sfabric/gocore/site/config"
)

var defaults = config.Default().Nodes

// reference has every part that scores 1, and a V100.
func reference() *telemetry.Hardware {
	return &telemetry.Hardware{
		Cores: 2, Sockets: 2,
		CPU: telemetry.CPU{
			Model: "Intel(R) Xeon(R) Gold 6138 CPU", ISA: "x86-64", Microarchitecture: "Skylake", MHz: 2000,
			L1Bytes: 2 * baseL1, L2Bytes: 2 * baseL2, L3Bytes: 2 * baseL3,
		},
		Memory: telemetry.Memory{Type: "DDR5", MegaTransfers: 6400, Channels: 16},
		GPUs:   []telemetry.GPU{{Count: 4, Model: "Tesla V100-SXM2-16GB", Architecture: "Volta", Cores: 5120, MHz: 1530}},
	}
}

func expect(t *testing.T, what string, got *float64, want float64) {
	t.Helper()
	if got == nil {
		t.Errorf("%s is unknown, want %v", what, want)
	} else if math.Abs(*got-want) > 1e-3 {
		t.Errorf("%s is %v, want %v", what, *got, want)
	}
}

func TestScoresFollowTheFormulas(t *testing.T) {
	h, ai := reference(), defaults.Profiles["ai"]
	s := Of(h, ai, defaults.Scores)
	expect(t, "CPU", s.CPU, 1)
	expect(t, "memory", s.Memory, 1)
	expect(t, "V100", s.GPU, 0.4*2.5+0.6)

	h.CPU.MHz, h.CPU.ISA, h.CPU.Microarchitecture, h.CPU.L1Bytes = 3000, "arm64", "Zen 3", 4*baseL1
	h.Memory = telemetry.Memory{Type: "DDR4", MegaTransfers: 3200, Channels: 8}
	h.GPUs = []telemetry.GPU{{Count: 1, Model: "NVIDIA H100 80GB HBM3", Architecture: "Hopper", Cores: 16896, MHz: 1980}}
	s = Of(h, ai, defaults.Scores)
	expect(t, "CPU", s.CPU, 0.3*1.5+0.2*1.5+0.2*0.85+0.3*1.15)
	expect(t, "memory", s.Memory, 0.6*0.25+0.2*0.5+0.2*0.7)
	expect(t, "H100", s.GPU, 0.4*5+0.6*66.908/15.667)
}

func TestUnknownIsNotZero(t *testing.T) {
	if s := Of(&telemetry.Hardware{}, config.Profile{}, defaults.Scores); s != (Scores{}) {
		t.Errorf("unknown hardware has scores %v", s)
	}
	h := reference()
	h.CPU.MHz, h.GPUs = 0, []telemetry.GPU{}
	s := Of(h, config.Profile{}, defaults.Scores)
	expect(t, "a CPU of unknown frequency", s.CPU, 1)
	expect(t, "no GPU", s.GPU, 0)
}

func TestASiteExtendsTheTables(t *testing.T) {
	site, err := config.Parse(`
[nodes.profiles.parts]
microarchitecture = 1
memory_type = 1
architecture = 1
[nodes.scores]
cpu = { "gold 6138" = 2, "Gold 61" = 9 }
memory = { "DDR5-8800" = 1.1 }
gpu = { volta = 3 }`)
	if err != nil || !site.Nodes.HasProfile("ai") {
		t.Fatalf("%v, profiles %v", err, site)
	}
	h := reference()
	h.Memory.MegaTransfers = 9600
	s := Of(h, site.Nodes.Profiles["parts"], site.Nodes.Scores)
	expect(t, "a CPU by model", s.CPU, 2)
	expect(t, "memory beyond the fastest grade", s.Memory, 1.1)
	expect(t, "a default that is overridden", s.GPU, 3)
}

func TestProfilesPreferDifferentMachines(t *testing.T) {
	all := []Scores{{CPU: new(2.0), GPU: new(0.0)}, {CPU: new(1.0), GPU: new(5.0)}, {CPU: new(1.0)}, {}}
	ai, web := Strengths(all, defaults.Profiles["ai"]), Strengths(all, defaults.Profiles["web"])
	if *ai[1] <= *ai[0] || *web[0] <= *web[1] || *ai[2] >= *ai[1] || ai[3] != nil {
		t.Errorf("ai %v %v %v %v, web %v %v", *ai[0], *ai[1], *ai[2], ai[3], *web[0], *web[1])
	}
}

func TestMeasurementsCorrectScores(t *testing.T) {
	tabled := Scores{CPU: new(1.0), GPU: new(0.0)}
	machines := []Machine{{"a1", "a", tabled}, {"a2", "a", tabled}, {"b1", "b", tabled}, {"b2", "b", tabled}, {"c1", "c", tabled}}
	corrections := Corrections(machines, map[string]Measurement{
		"a1": {Kind: "a", CPU: 100, Memory: 10},
		"b1": {Kind: "b", CPU: 400, Memory: 40},
		"c1": {Kind: "since replaced", CPU: 1},
	})
	for n, want := range []float64{0.5, 0.5, 2, 2, 1} {
		s := corrections[n].Apply(tabled)
		expect(t, machines[n].Name, s.CPU, want)
		expect(t, "no GPU", s.GPU, 0)
		if n < 4 {
			expect(t, "memory that the tables do not know", s.Memory, want)
		}
	}
}
