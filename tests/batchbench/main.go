// Command batchbench times sfabric batch beside a hand-written sbatch --array,
// on real daemons, from the command to the end of the last subtask. The two run
// at once on twin clusters, so other load on the machine slows both alike.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"sfabric/tests/cluster"
)

// byHand does the least that a subtask must: find its range, and run the command.
const byHand = `#!/bin/bash
export FIRST=$((SLURM_ARRAY_TASK_ID * 10 - 9)) LAST=$((SLURM_ARRAY_TASK_ID * 10))
/bin/true
`

func main() {
	subtasks := flag.Int("subtasks", 100, "size of the batch")
	rounds := flag.Int("rounds", 11, "runs of each; the one with the median ratio is shown")
	flag.Parse()
	cluster.Main(func(t cluster.T) {
		options := cluster.Options{Nodes: []string{"n[1-4]"}, Files: map[string]string{"array.sh": byHand},
			Conf: "MaxArraySize=1000001\nMinJobAge=2\nSlurmctldDebug=error\nSlurmdDebug=error"}
		twins := [2]*cluster.Cluster{cluster.Start(t, options), cluster.Start(t, options)}
		results := make([][2]float64, max(1, *rounds))
		for round := range results {
			results[round] = race(t, twins, *subtasks)
			twins[0], twins[1] = twins[1], twins[0]
		}
		slices.SortFunc(results, func(a, b [2]float64) int { return cmp.Compare(a[0]/a[1], b[0]/b[1]) })
		r := results[len(results)/2]
		fmt.Printf("%d subtasks: sbatch --array %.1f s, sfabric batch %.1f s, throughput ratio %.2f\n", *subtasks, r[0], r[1], r[0]/r[1])
	})
}

// race returns the seconds that the hand-written array and the batch took.
func race(t cluster.T, twins [2]*cluster.Cluster, subtasks int) (seconds [2]float64) {
	size := strconv.Itoa(subtasks)
	var began [2]time.Time
	var dirs [2]string
	for i, command := range [][]string{
		{"sbatch", "--array=1-" + size, twins[0].Path("array.sh")},
		{"sfabric", "batch", "--items=" + size + "0", "--unit=10", "--", "/bin/true"},
	} {
		dirs[i] = twins[i].Run("mktemp", "-d", "-p", twins[i].Dir)
		cmd := twins[i].Command(command[0], command[1:]...)
		cmd.Dir, cmd.Env, began[i] = dirs[i], append(cmd.Env, "XDG_STATE_HOME="+dirs[i]), time.Now()
		twins[i].Output(cmd)
	}
	for seconds[0] == 0 || seconds[1] == 0 {
		time.Sleep(time.Since(began[0]) / 200)
		for i, c := range twins {
			if seconds[i] == 0 && c.Run("squeue", "--noheader", "--format=%i") == "" {
				seconds[i] = time.Since(began[i]).Seconds()
			}
		}
	}
	for _, dir := range dirs {
		if files, _ := os.ReadDir(dir); len(files) < subtasks {
			t.Fatalf("%s holds %d output files for %d subtasks", dir, len(files), subtasks)
		}
	}
	return seconds
}
