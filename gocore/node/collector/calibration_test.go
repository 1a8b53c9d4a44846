package collector

import (
	"math"
	"os"
	"path/filepath"
	"testing"
)

// The file was written by sfabric calibrate of release 0.1.0.
func TestACalibrationOfFormat1StillCorrectsTheScores(t *testing.T) {
	c := start(t, "NodeName=n[1-2]", "")
	text, err := os.ReadFile("testdata/calibration-format-1.json")
	check(t, err)
	check(t, os.WriteFile(filepath.Join(c.stateDir, calibrationFile), text, 0o644))
	check(t, c.readCalibration())
	for _, node := range []string{"n1", "n2"} {
		r := reportOf(node, 0, 2600, noon)
		r.Hardware.CPU.Model, r.Hardware.Cores = "AMD EPYC", 2
		send(t, c, r)
	}
	listing, err := c.List(Query{}, noon)
	check(t, err)
	n1, n2 := listing.Nodes[0].Scores, listing.Nodes[1].Scores
	if cpu, memory := *n1.CPU / *n2.CPU, *n1.Memory / *n2.Memory; math.Abs(cpu-1326.76/1322.66) > 1e-4 || math.Abs(memory-66.545/42.717) > 1e-4 {
		t.Errorf("n1 has %v times the CPU score of n2, and %v times its memory score", cpu, memory)
	}
}
