package dispatch

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"sfabric/gocore/site/config"
	"sfabric/gocore/site/slurm"
)

var evenWeights = config.Weights{Room: 1, Affinity: 1, Latency: 1}

func TestGPUAffinity(t *testing.T) {
	for offered, want := range map[string]float64{"NVIDIA A100-SXM4-80GB": 1, "h100": 0.9, "Tesla V100S": 0.6, "p100": 0.36, "mi250x": 0, "": 0} {
		if got := GPUAffinity("a100", offered); math.Abs(got-want) > 1e-9 {
			t.Errorf("%q stands in for an A100 at %v, want %v", offered, got, want)
		}
	}
}

func TestSoftwareAffinity(t *testing.T) {
	stack := map[string]config.Versions{"cuda": {"12.4"}, "pytorch": {"1.13", "2.10.1"}, "gromacs": {"2024"}}
	for need, want := range map[string]float64{"cuda=12.4": 1, "cuda=12": 1, "cuda=11.8": 0.9, "cuda=12.6": 0, "pytorch": 1,
		"pytorch=2.9": 0.9, "pytorch=3": 0.2, "tensorflow=2.15": 0.2, "gromacs=2023": 0, "vasp": 0} {
		name, version, _ := strings.Cut(need, "=")
		if got := softwareAffinity(name, version, stack); got != want {
			t.Errorf("%s gave %v, want %v", need, got, want)
		}
	}
}

func TestSharesGoByLargestRemainder(t *testing.T) {
	offers := []Offer{{Freshness: 1, Room: 0.47}, {Freshness: 1, Room: 0.16}, {Freshness: 1, Room: 0.37}, {Freshness: 1, Room: 1, Filtered: "no"}}
	share(offers, evenWeights, 10)
	if got := []int{offers[0].Share, offers[1].Share, offers[2].Share, offers[3].Share}; !slices.Equal(got, []int{5, 1, 4, 0}) {
		t.Errorf("got %v", got)
	}
}

func TestEveryReplicaGetsOneCluster(t *testing.T) {
	offer := rapid.Custom(func(t *rapid.T) Offer {
		return Offer{Filtered: rapid.SampledFrom([]string{"", "", "no"}).Draw(t, "filtered"), Freshness: 1,
			Room: rapid.Float64Range(0, 1).Draw(t, "room"), WaitSeconds: float64(rapid.IntRange(0, 1e8).Draw(t, "wait")),
			TransferSeconds: rapid.Float64Range(0, 1e22).Draw(t, "transfer")}
	})
	rapid.Check(t, func(t *rapid.T) {
		offers, replicas := rapid.SliceOfN(offer, 1, 20).Draw(t, "offers"), rapid.IntRange(1, 1e6).Draw(t, "replicas")
		anyFits := slices.ContainsFunc(offers, func(o Offer) bool { return o.Filtered == "" })
		if share(offers, evenWeights, replicas) != anyFits {
			t.Fatal("a job that fits was turned away, or one that does not was taken")
		}
		for _, o := range offers {
			if replicas -= o.Share; o.Filtered != "" && o.Share > 0 || slices.ContainsFunc(offers, func(p Offer) bool { return p.Score < o.Score && p.Share > o.Share && o.Filtered == "" }) {
				t.Fatalf("unfair shares: %+v", offers)
			}
		}
		if anyFits && replicas != 0 {
			t.Fatalf("%d replicas are left: %+v", replicas, offers)
		}
	})
}

func TestFullClusterStaysOnlyIfItIsQuickest(t *testing.T) {
	for transfer, want := range map[float64]int{60: 1, 7200: 0} {
		offers := []Offer{{Freshness: 1, Affinity: 1, WaitSeconds: 600}, {Freshness: 1, Affinity: 1, Room: 0.5, TransferSeconds: transfer}}
		if got := Rank(offers, evenWeights); got != want || (offers[0].Filtered == "") != (want == 0) {
			t.Errorf("with a transfer of %v s: %d, %+v", transfer, got, offers)
		}
	}
}

func TestStaleClusterIsDiscounted(t *testing.T) {
	halfLife := config.Period(time.Minute)
	offers := []Offer{{Freshness: Freshness(90*time.Second, halfLife), Room: 0.9}, {Freshness: Freshness(15*time.Second, halfLife), Room: 0.5}}
	if Rank(offers, evenWeights) != 1 || offers[0].Score != 0.45 || offers[1].Score != 0.5 {
		t.Errorf("got %+v", offers)
	}
}

func assessed(t *testing.T, needs Needs, options string, groups ...Group) Offer {
	t.Helper()
	j, err := readJob(needs, strings.Fields(options), 1, config.Default())
	if err != nil {
		t.Fatal(err)
	}
	c := &Capacity{Groups: groups, Bandwidth: []Bandwidth{{2, 200}, {4, 50}}}
	return assess(j, Cluster{Capacity: c}, config.Profile{}).offer
}

func TestAssessment(t *testing.T) {
	plain := Group{Nodes: 4, Arch: "x86_64", Each: amounts{10, 1000, 0}, Used: amounts{10, 0, 0}, Scores: amounts{1, 1, 1}}
	strong, mixed := plain, plain
	strong.Scores[cpus] = 2
	mixed.GPUs, mixed.Each[gpus] = map[string]int{"v100": 2, "h100": 2}, 4
	anyArch := Needs{Arch: "any"}
	if a, b := assessed(t, anyArch, "--ntasks=10", plain), assessed(t, anyArch, "--ntasks=10", strong); a.Room != 0.5 || b.Room != 0.625 {
		t.Errorf("room is %v, and %v on CPUs twice as strong", a.Room, b.Room)
	}
	if o := assessed(t, Needs{Arch: "arm64"}, "", plain); o.Affinity != 0 || !strings.Contains(o.Filtered, "x86_64, not aarch64") {
		t.Errorf("another architecture gave %+v", o)
	}
	if o := assessed(t, anyArch, "--nodes=3 --network=bandwidth=100G", plain); o.Affinity != 0.5 {
		t.Errorf("half the bandwidth gave %+v", o)
	}
	o := assessed(t, Needs{Arch: "any", GPU: "a100"}, "--gres=nic,gpu:2", plain, mixed)
	if o.Affinity != 0.9 || !slices.Equal(o.Options, slurm.Options{"--gres=nic,gpu:h100:2"}) {
		t.Errorf("mixed GPUs gave %+v", o)
	}
}
