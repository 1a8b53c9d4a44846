// Command batchbench times sfabric batch beside a hand-written sbatch --array,
// on real daemons, from the command to the end of the last subtask.
package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"sfabric/tests/cluster"
)

func main() {
	sizes := flag.String("subtasks", "100,10000", "sizes to time")
	rounds := flag.Int("rounds", 3, "runs of each, taken in turns; the median is shown")
	selectType := flag.String("select", cluster.Sfabric, "SelectType")
	flag.Parse()
	cluster.Main(func(t cluster.T) {
		c := cluster.Start(t, cluster.Options{Select: *selectType, Nodes: []string{"n[1-4]"},
			Conf: "MaxArraySize=1000001\nMinJobAge=2\nSlurmctldDebug=error\nSlurmdDebug=error"})
		// It does the least that a subtask must: find its range, and run the command.
		c.WriteFile("array.sh", "#!/bin/bash\nexport FIRST=$((SLURM_ARRAY_TASK_ID * 10 - 9)) LAST=$((SLURM_ARRAY_TASK_ID * 10))\n/bin/true\n")
		fmt.Println("subtasks  sbatch --array  sfabric batch  throughput ratio")
		for size := range strings.SplitSeq(*sizes, ",") {
			subtasks, err := strconv.Atoi(size)
			if err != nil {
				t.Fatalf("%v", err)
			}
			commands := [2][]string{
				{"sbatch", "--array=1-" + size, c.Path("array.sh")},
				{"sfabric", "batch", "--items=" + size + "0", "--unit=10", "--", "/bin/true"},
			}
			var seconds [2][]float64
			for round := range *rounds {
				for turn := range commands {
					which := (round + turn) % len(commands)
					seconds[which] = append(seconds[which], timeRun(t, c, commands[which], subtasks))
				}
			}
			byHand, ours := median(seconds[0]), median(seconds[1])
			fmt.Printf("%8d  %12.1f s  %11.1f s  %16.2f\n", subtasks, byHand, ours, byHand/ours)
		}
	})
}

func timeRun(t cluster.T, c *cluster.Cluster, command []string, subtasks int) float64 {
	dir, err := os.MkdirTemp(c.Dir, "run")
	if err != nil {
		t.Fatalf("%v", err)
	}
	cmd := c.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env = dir, append(cmd.Env, "XDG_STATE_HOME="+dir)
	began := time.Now()
	c.Output(cmd)
	for c.Run("squeue", "--noheader", "--format=%i") != "" {
		time.Sleep(time.Since(began) / 200)
	}
	took := time.Since(began)
	if files, _ := os.ReadDir(dir); len(files) < subtasks {
		t.Fatalf("%s left %d output files for %d subtasks", command[0], len(files), subtasks)
	}
	return took.Seconds()
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
