package dispatch

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sfabric/gocore/site/config"
)

// Similarities, where the same thing is 1 and something unusable is 0.
const (
	compatible      = 0.9 // newer, or another model of the same generation
	olderGeneration = 0.6 // for each generation that a GPU is behind
	otherFramework  = 0.2
)

// gpuGenerations lists each vendor's data-centre GPUs, oldest generation first.
var gpuGenerations = [][]string{
	{"k20 k40 k80 kepler", "p4 p40 p100 pascal", "v100 t4 volta turing", "a2 a10 a16 a30 a40 a100 a800 a6000 l4 l40 ampere ada",
		"h20 h100 h200 h800 gh200 hopper", "b100 b200 b300 gb200 gb300 blackwell"},
	{"mi50 mi60", "mi100", "mi210 mi250", "mi300 mi325", "mi350 mi355"},
}

type gpuModel struct {
	name               string
	vendor, generation int
}

var gpuWord = regexp.MustCompile(`[a-z]+\d*`)

// identifyGPU finds a known model in a name such as "nvidia_a100-sxm4-80gb".
// Any other name is a vendor of its own.
func identifyGPU(name string) gpuModel {
	name = strings.ToLower(name)
	for _, word := range gpuWord.FindAllString(name, -1) {
		for vendor, generations := range gpuGenerations {
			for generation, models := range generations {
				if slices.Contains(strings.Fields(models), word) {
					return gpuModel{word, vendor, generation}
				}
			}
		}
	}
	return gpuModel{name, -1, 0}
}

// GPUAffinity is how well a GPU stands in for the one that a job was made for.
func GPUAffinity(wanted, offered string) float64 {
	w, o := identifyGPU(wanted), identifyGPU(offered)
	switch {
	case w == o:
		return 1
	case w.vendor < 0 || w.vendor != o.vendor:
		return 0
	case o.generation >= w.generation:
		return compatible
	}
	return math.Pow(olderGeneration, float64(w.generation-o.generation))
}

var frameworks = []string{"pytorch", "tensorflow", "jax", "mxnet", "paddle", "mindspore"}

// softwareAffinity compares a wanted version, or "" for any, with a cluster's stack.
func softwareAffinity(name, version string, stack map[string]config.Versions) float64 {
	best := 0.0
	if slices.Contains(frameworks, name) && slices.ContainsFunc(slices.Collect(maps.Keys(stack)), func(n string) bool { return slices.Contains(frameworks, n) }) {
		best = otherFramework
	}
	wanted := versionParts(version)
	for _, text := range stack[name] {
		offered := versionParts(text)
		switch order := slices.Compare(offered[:min(len(offered), len(wanted))], wanted); {
		case order == 0:
			return 1
		// A CUDA driver runs what any older CUDA built; others break at a major version.
		case order > 0 && (name == "cuda" || offered[0] == wanted[0]):
			best = compatible
		}
	}
	return best
}

// versionParts drops no zero, so 12 stands for any 12.x and 12.0 for 12.0.x.
func versionParts(version string) (parts []int) {
	for part := range strings.FieldsFuncSeq(version, func(r rune) bool { return r == '.' }) {
		n, _ := strconv.Atoi(part)
		parts = append(parts, n)
	}
	return parts
}

var archAliases = map[string]string{"amd64": "x86_64", "x86-64": "x86_64", "x86": "x86_64", "arm64": "aarch64", "arm": "aarch64"}

// unameArch spells a CPU architecture as Slurm does.
func unameArch(arch string) string {
	arch = strings.ToLower(arch)
	return cmp.Or(archAliases[arch], arch)
}
