package place

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
)

// BenchmarkJob is Place, Begin and End for one job, with 70% of the hosts busy.
func BenchmarkJob(b *testing.B) {
	for _, fabric := range []struct {
		islands string
		largest int
	}{
		{"FDR:18:24:12:6,EDR:18:24:12:6,HDR:18:24:12:6", 128},
		{"8*EDR:32:32:16:8,8*HDR:32:32:16:8,4*NDR:32:32:16:8", 1024},
		{"80*EDR:32:32:16:8,80*HDR:32:32:16:8,40*NDR:32:32:16:8", 10240},
	} {
		tree := treeOf(b, fabric.islands)
		for _, kind := range []string{"mix", "one-node", "host-cost", "one-node-host-cost"} {
			b.Run(fmt.Sprintf("%d/%s", len(tree.Hosts), kind), func(b *testing.B) {
				c := churn{Placer: New(tree, DefaultSettings()), random: rand.New(rand.NewPCG(1, 1))}
				for range 500 {
					c.step(fabric.largest)
				}
				largest := fabric.largest
				if strings.HasPrefix(kind, "one-node") {
					largest = 1
				}
				for h := 0; strings.HasSuffix(kind, "host-cost") && h < len(tree.Hosts); h++ {
					c.costs = append(c.costs, c.random.Float32()/4)
				}
				b.ReportAllocs()
				before := cpuMicroseconds(b)
				for b.Loop() {
					c.step(largest)
				}
				b.ReportMetric((cpuMicroseconds(b)-before)/float64(b.N), "cpu-µs/op")
			})
		}
	}
}

// cpuMicroseconds holds on a loaded machine, where the clock does not.
func cpuMicroseconds(b *testing.B) float64 {
	var used syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &used); err != nil {
		b.Fatal(err)
	}
	return float64(used.Utime.Nano()+used.Stime.Nano()) / 1e3
}

type churn struct {
	*Placer
	random *rand.Rand
	costs  []float32
	ids    []uint32
	last   uint32
}

func (c *churn) step(largest int) {
	nodes := int(math.Round(math.Pow(float64(largest), c.random.Float64())))
	job := Job{Level: Level(1 + c.random.IntN(levels)), Traffic: []Traffic{AllToAll, Halo, AllReduce}[c.random.IntN(3)]}
	d, _ := c.Place(Request{Job: job, Nodes: nodes, Free: c.idle, HostCost: c.costs})
	c.last++
	c.Begin(c.last, job, d.Hosts)
	c.ids = append(c.ids, c.last)
	for c.idle.Count() < c.idle.Len()*3/10 {
		i := c.random.IntN(len(c.ids))
		c.End(c.ids[i])
		c.ids[i] = c.ids[len(c.ids)-1]
		c.ids = c.ids[:len(c.ids)-1]
	}
}
