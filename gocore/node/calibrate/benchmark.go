// Package calibrate measures nodes with short jobs, to correct their scores.
package calibrate

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"sfabric/gocore/node/score"
	"sfabric/gocore/node/telemetry"
)

// trialTime is how long each kernel is repeated. The fastest repeat counts,
// since interference only ever slows one.
const trialTime = 700 * time.Millisecond

// Measure benchmarks this machine: one core's millions of operations a second,
// one socket's GB/s, and what gpuCommand prints, if it is set and there is a GPU.
func Measure(ctx context.Context, h *telemetry.Hardware, gpuCommand string) (m score.Measurement, err error) {
	m = score.Measurement{Kind: h.Kind(), CPU: math.Sqrt(multiplyRate()*sortRate()) / 1e6, Memory: triadRate(h) / 1e9}
	if gpuCommand != "" && (h.GPUs == nil || len(h.GPUs) > 0) {
		m.GPU, err = lastNumber(ctx, gpuCommand)
	}
	return m, err
}

// bestRate is the work done in a second by the fastest run.
func bestRate(work int, run func()) float64 {
	best := time.Duration(math.MaxInt64)
	for end := time.Now().Add(trialTime); time.Now().Before(end); {
		start := time.Now()
		run()
		best = min(best, time.Since(start))
	}
	return float64(work) / best.Seconds()
}

// multiplyRate exercises floating point and the inner caches.
func multiplyRate() float64 {
	const n = 128
	a, b, c := slices.Repeat([]float64{1.5}, n*n), slices.Repeat([]float64{0.5}, n*n), make([]float64, n*n)
	return bestRate(2*n*n*n, func() {
		for i := range n {
			row := c[i*n:][:n]
			for k, factor := range a[i*n:][:n] {
				for j, value := range b[k*n:][:n] {
					row[j] += factor * value
				}
			}
		}
	})
}

// sortRate exercises branches and the outer caches.
func sortRate() float64 {
	const log2n = 17
	shuffled := rand.New(rand.NewPCG(1, 2)).Perm(1 << log2n)
	sorted := make([]int, len(shuffled))
	return bestRate(log2n<<log2n, func() {
		copy(sorted, shuffled)
		slices.Sort(sorted)
	})
}

// triadRate streams arrays several times the size of the caches on all CPUs at
// once. Each thread is pinned and first touches its own part, so it is local.
func triadRate(h *telemetry.Hardware) float64 {
	const bytesPerElement = 3 * 8
	cpus := allowedCPUs()
	total := min(max(8*h.CPU.L3Bytes, 256<<20), max(h.MemoryBytes/8, 64<<20))
	length := int(total) / bytesPerElement / len(cpus)
	arrays := make([][]float64, len(cpus))
	onEach(cpus, func(i int) { arrays[i] = slices.Repeat([]float64{1}, 3*length) })
	rate := bestRate(bytesPerElement*length*len(cpus), func() {
		onEach(cpus, func(i int) {
			a, b, c := arrays[i][:length], arrays[i][length:][:length], arrays[i][2*length:][:length]
			for j := range a {
				a[j] = b[j] + 3*c[j]
			}
		})
	})
	return rate / float64(max(h.Sockets, 1))
}

func allowedCPUs() (cpus []int) {
	var set unix.CPUSet
	if unix.SchedGetaffinity(0, &set) != nil {
		return []int{0}
	}
	for cpu := 0; len(cpus) < set.Count(); cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

func onEach(cpus []int, f func(i int)) {
	var threads sync.WaitGroup
	for i, cpu := range cpus {
		threads.Go(func() {
			runtime.LockOSThread() // and so the pinned thread ends with the goroutine
			var set unix.CPUSet
			set.Set(cpu)
			_ = unix.SchedSetaffinity(0, &set) // unpinned, the figure is only a little lower
			f(i)
		})
	}
	threads.Wait()
}

func lastNumber(ctx context.Context, command string) (float64, error) {
	cmd := exec.CommandContext(ctx, "sh", "-c", command)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return 0, fmt.Errorf("the GPU benchmark failed: %w", err)
	}
	words := append([]string{""}, strings.Fields(string(out))...)
	rate, err := strconv.ParseFloat(words[len(words)-1], 64)
	if err != nil || !(rate > 0) || math.IsInf(rate, 0) {
		return 0, fmt.Errorf("the GPU benchmark's output must end in a rate above 0, not in %.40q", words[len(words)-1])
	}
	return rate, nil
}
