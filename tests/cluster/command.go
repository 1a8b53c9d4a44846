package cluster

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// patience bounds every wait. It is long because the machine may be loaded.
const patience = 3 * time.Minute

// Settings for the machine's own Slurm, or from a job that we run in.
var foreignSetting = regexp.MustCompile(`^(SLURMD?|SBATCH|SALLOC|SRUN|SQUEUE|SINFO|SACCT|SCANCEL|SCONTROL)_`)

// Export is the line that turns a shell to the cluster.
func (c *Cluster) Export() string {
	return fmt.Sprintf(`export SLURM_CONF="%s" PATH="%s/bin:%s/bin:$PATH"`, c.Path("slurm.conf"), Build(), slurmPrefix())
}

// Command prepares a program, Slurm's and sfabric's among them, to run in the
// cluster's folder and environment.
func (c *Cluster) Command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(findProgram(name), args...)
	cmd.Dir = c.Dir
	cmd.Env = slices.Concat(slices.DeleteFunc(os.Environ(), foreignSetting.MatchString),
		[]string{"SLURM_CONF=" + c.Path("slurm.conf"), "PATH=" + searchPath(), "LD_PRELOAD=" + c.Path("loopback.so")})
	return cmd
}

// CommandAs is Command for another user, such as nobody. Only root can run it.
func (c *Cluster) CommandAs(username, name string, args ...string) *exec.Cmd {
	c.t.Helper()
	other, err := user.Lookup(username)
	c.check(err)
	uid, _ := strconv.Atoi(other.Uid)
	gid, _ := strconv.Atoi(other.Gid)
	if path := findProgram(name); strings.HasPrefix(path, Build()) {
		name = c.Path("bin", name) // the checkout may be closed to that user
		c.Run("install", "-CD", path, name)
	}
	cmd := c.Command(name, args...)
	cmd.Env = append(cmd.Env, "USER="+username, "LOGNAME="+username, "HOME="+other.HomeDir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}
	return cmd
}

// Output runs a command that must succeed, and returns its trimmed standard output.
func (c *Cluster) Output(cmd *exec.Cmd) string {
	c.t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		c.t.Fatalf("%v: %v\n%s%s", cmd, err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout))
}

// Run is Output of Command.
func (c *Cluster) Run(name string, args ...string) string {
	c.t.Helper()
	return c.Output(c.Command(name, args...))
}

// Try runs a command that may fail, and returns all that it printed.
func (c *Cluster) Try(name string, args ...string) (string, error) {
	output, err := c.Command(name, args...).CombinedOutput()
	return strings.TrimSpace(string(output)), err
}

// Succeeds reports whether a command exits with status 0.
func (c *Cluster) Succeeds(name string, args ...string) bool {
	return c.Command(name, args...).Run() == nil
}

// Wait polls until done. It gives up at once if a daemon dies.
func (c *Cluster) Wait(what string, done func() bool) {
	c.t.Helper()
	for began := time.Now(); !done(); time.Sleep(min(10*time.Millisecond+time.Since(began)/10, 250*time.Millisecond)) {
		if d := c.crashed(); d != nil {
			c.t.Fatalf("%s died while we waited for %s", d.name, what)
		}
		if time.Since(began) > patience {
			c.t.Fatalf("waited %v for %s", patience, what)
		}
	}
}
