package tests

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sfabric/tests/agents"
	"sfabric/tests/cluster"
)

// asLoginNode runs a command in mounts of its own, where the cluster's folder has
// no slurm.conf, fabric.toml or state. Slurm fetches its configuration through
// MUNGE's default socket, so that leads to the cluster's.
const asLoginNode = `#!/bin/sh -e
mount -t tmpfs none /run
mkdir /run/munge /run/controller
mount --bind {dir} /run/controller
mount --bind {dir}/login-etc /etc/slurm
mount -t tmpfs none {dir}
ln -s /run/controller/munge.sock /run/munge/munge.socket.2
for name in munge.sock plugins loopback.so home; do ln -s /run/controller/$name {dir}; done
[ -z "$CACHED" ] || install -D /run/controller/slurm.conf /run/slurm/conf/slurm.conf
exec "$@"
`

func TestCommandsWorkOnAConfiglessLoginNode(t *testing.T) {
	t.Parallel()
	if out, err := exec.Command("unshare", "--mount", "mount", "-t", "tmpfs", "none", "/etc/slurm").CombinedOutput(); err != nil {
		t.Skipf("cannot make a login node of private mounts: %s", out)
	}
	c := startTwelve(t, cluster.Options{
		Nodes: []string{"n[1-4]"}, Fabric: drawnFabric(t, "a: n1 n3\nb: n2 n4\ns: a b"),
		Conf:  "SlurmctldParameters=enable_configless",
		Files: map[string]string{"login": asLoginNode, "home/.keep": ""},
	})
	rig := agents.Start(t, c, "1s")
	rig.Set("dispatch.weights.room = 7\nnodes.profiles.cfd.cpu = 1")
	_, servePort, _ := strings.Cut(rig.Address, ":")
	c.WriteFile("login-etc/fabric.toml", "serve.port = "+servePort)
	controller := "127.0.0.1:" + regexp.MustCompile(`SlurmctldPort=(\d+)`).FindStringSubmatch(c.ReadFile("slurm.conf"))[1]
	work := t.TempDir()
	onLogin := func(env string, args ...string) *exec.Cmd {
		cmd := c.Command("unshare", append([]string{"--mount", c.Path("login"), "sfabric"}, args...)...)
		cmd.Env = slices.DeleteFunc(cmd.Env, func(pair string) bool { return strings.HasPrefix(pair, "SLURM_CONF=") })
		// With SLURM_CONF_SERVER, Slurm's commands look up nothing in DNS.
		cmd.Dir, cmd.Env = work, append(cmd.Env, "SLURM_CONF_SERVER="+controller, "XDG_STATE_HOME="+work, env)
		return cmd
	}
	job := launch(c, "-N2")["JobId"]
	c.Wait("the job's record", func() bool { return explanation(t, c, job).Placement != nil })

	// A login node has nothing, or the copy that a configless slurmd keeps.
	for _, env := range []string{"CACHED=", "CACHED=yes"} {
		for command, want := range map[string]string{
			"nodes":                                           "n4",
			"clusters --profile cfd":                          "test ",
			"submit --dry-run --wrap=true":                    "7 × room",
			"explain " + job:                                  "Gb/s",
			"hostfile --nodes n[1-4]":                         "n1\nn3\nn2\nn4",
			"hostfile " + job:                                 "n",
			"submit --again --wait --wrap=id":                 "1 done",
			"batch --again --wait --items 2 --unit 1 -- true": "2 done",
		} {
			if out, err := onLogin(env, strings.Fields(command)...).CombinedOutput(); err != nil || !strings.Contains(string(out), want) {
				t.Errorf("%s %s gave %v, and want %q in:\n%s", env, command, err, want, out)
			}
		}
		address := startWeb(t, onLogin(env, "web"))
		for call, want := range map[string]string{"fabric?": `"n3"`, "clusters?": `"test"`, "jobs?": fmt.Sprintf("%q", job)} {
			if _, reply := plainRequest(t, "GET", webCall(address, call), ""); !strings.Contains(reply, want) {
				t.Errorf("%s web's %s gave %.300s", env, call, reply)
			}
		}
	}
}
