package cluster

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"
)

// owner starts a cluster with a job, prints its folder and processes, and hangs.
func owner(t *testing.T) {
	c := Start(t, Options{Select: Stock, Nodes: []string{"n1"}})
	id := c.Submit("--export=NONE", "--wrap=echo $$ $PPID; exec sleep infinity")
	c.Wait("the job's output", func() bool { return c.ReadFile("slurm-"+id+".out") != "" })
	fmt.Print(c.Dir, " ", c.Slurmctld.Pid(), " ", c.Slurmd["n1"].Pid(), " ", c.ReadFile("slurm-"+id+".out"))
	time.Sleep(patience)
}

func TestNothingOutlivesAKilledOwner(t *testing.T) {
	if os.Getenv("CLUSTER_OWNER") != "" {
		owner(t)
		return
	}
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "CLUSTER_OWNER=1")
	c := &Cluster{t: t}
	stdout, err := cmd.StdoutPipe()
	c.check(err)
	c.check(cmd.Start())
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	c.check(cmd.Process.Kill())
	_ = cmd.Wait()

	fields := strings.Fields(line)
	if len(fields) != 5 {
		t.Fatalf("the owner printed %q", line)
	}
	c.Wait("the folder to go", func() bool { return os.IsNotExist(os.Chmod(fields[0], 0o755)) })
	for _, field := range fields[1:] {
		pid, err := strconv.Atoi(field)
		c.check(err)
		c.Wait("process "+field+" to end", func() bool { return !alive(pid) })
	}
}
