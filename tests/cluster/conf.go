package cluster

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/user"
	"regexp"
	"strconv"
	"strings"

	"sfabric/topology/hostlist"
)

const backupHost, backupAddress = "backup", "127.0.0.2"

// Short intervals let a job start as soon as it can. The pid file is relative
// because each controller needs its own.
const fixedDefaults = `StateSaveLocation={dir}/state
SlurmctldPidFile=slurmctld.pid
SlurmdPidFile={dir}/slurmd-%n.pid
SlurmdLogFile={dir}/slurmd-%n.log
SlurmdSpoolDir={dir}/spool/%n
SlurmctldDebug=info
SlurmdParameters=config_overrides
DebugFlags=NO_CONF_HASH
ProctrackType=proctrack/linuxproc
MpiDefault=none
MailProg=/bin/true
ReturnToService=2
MessageTimeout=60
MaxJobCount=1000000
KillWait=1
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=10
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0,bf_interval=3
GresTypes=gpu
PartitionName=all Nodes=ALL Default=YES
`

func (c *Cluster) configure() {
	c.mungeSocket = c.Path("munge.sock")
	if other := c.options.Beside; other != nil {
		c.mungeSocket, c.dbdPort = other.mungeSocket, other.dbdPort
	} else if c.options.Accounting {
		c.dbdPort = c.FreePort()
	}
	c.ctldPort, c.slurmdPort = c.FreePort(), c.FreePort()
	c.nodeLines = "NodeName=DEFAULT RealMemory=4000\n"
	gres := ""
	for _, line := range c.options.Nodes {
		gres += c.addNodes(line)
	}
	c.WriteFile("gres.conf", gres)
	c.WriteFile("cgroup.conf", c.cgroupConf())
	c.Configure(c.options.Select, c.options.Conf)
	for name, text := range c.options.Files {
		c.WriteFile(name, text)
	}
}

// Configure rewrites slurm.conf with another Options.Select and Options.Conf.
// The daemons read it at their next start or Reconfigure.
func (c *Cluster) Configure(selectType, conf string) {
	var text strings.Builder
	for line := range strings.Lines("SelectType=" + selectType + "\n" + c.ownDefaults() + fixedDefaults) {
		key, _, _ := strings.Cut(line, "=")
		if !regexp.MustCompile(`(?im)^\s*` + key + `=`).MatchString(conf) {
			text.WriteString(line)
		}
	}
	c.WriteFile("slurm.conf", text.String()+c.nodeLines+conf+"\n")
}

func (c *Cluster) ownDefaults() string {
	host, err := os.Hostname()
	c.check(err)
	host, _, _ = strings.Cut(host, ".")
	text := fmt.Sprintf("ClusterName=%s\nSlurmctldHost=%s(127.0.0.1)\nSlurmctldPort=%d\nSlurmdUser=%s\nPluginDir={dir}/plugins:%s\n",
		c.options.Name, host, c.ctldPort, c.user(), c.stockPlugins()) + c.identity()
	if c.options.Backup {
		text += fmt.Sprintf("SlurmctldHost=%s(%s)\nSlurmctldTimeout=10\n", backupHost, backupAddress)
	}
	if c.options.Emulated {
		text += "SlurmdTimeout=0\n"
	}
	// Nodes with no port of their own must not reach the machine's slurmd.
	text += fmt.Sprintf("SlurmdPort=%d\n", c.slurmdPort)
	if c.dbdPort != 0 {
		text += fmt.Sprintf("AccountingStorageType=accounting_storage/slurmdbd\nAccountingStorageHost=127.0.0.1\n"+
			"AccountingStoragePort=%d\nAccountingStoragePass=%s\n", c.dbdPort, c.mungeSocket)
	}
	return text
}

// identity has the lines that slurm.conf and slurmdbd.conf share.
func (c *Cluster) identity() string {
	return fmt.Sprintf("SlurmUser=%s\nAuthInfo=socket=%s\n", c.user(), c.mungeSocket)
}

func (c *Cluster) user() string {
	me, err := user.Current()
	c.check(err)
	return me.Username
}

var (
	processorKey = regexp.MustCompile(`(?i)\b(CPUs|Sockets|CoresPerSocket)=`)
	gpuSpec      = regexp.MustCompile(`(?i)\bgpu:(?:([a-z]\w*):)?(\d+)`)
)

// addNodes takes one line of Options.Nodes and returns its lines of gres.conf.
func (c *Cluster) addNodes(line string) (gres string) {
	list, _, _ := strings.Cut(line, " ")
	names, err := hostlist.Expand(list)
	c.check(err)
	c.Nodes = append(c.Nodes, names...)
	if !processorKey.MatchString(line) {
		line += " Sockets=1 CoresPerSocket=4"
	}
	line += " NodeAddr=127.0.0.1" + strings.Repeat(",127.0.0.1", len(names)-1)
	if c.options.Emulated {
		line += " State=CLOUD"
	} else {
		ports := make([]string, len(names))
		for i := range ports {
			ports[i] = strconv.Itoa(c.FreePort())
		}
		line += " Port=" + strings.Join(ports, ",")
	}
	c.nodeLines += "NodeName=" + line + "\n"
	return c.fakeGPUs(list, line)
}

// fakeGPUs makes a file for each GPU, since slurmd ignores a GPU that has none.
func (c *Cluster) fakeGPUs(list, line string) (gres string) {
	for _, m := range gpuSpec.FindAllStringSubmatch(line, -1) {
		kind := ""
		if m[1] != "" {
			kind = " Type=" + m[1]
		}
		count, _ := strconv.Atoi(m[2])
		for i := range count {
			device := fmt.Sprintf("dev/%s-gpu%d", m[1], i)
			c.WriteFile(device, "")
			gres += fmt.Sprintf("NodeName=%s Name=gpu%s File={dir}/%s\n", list, kind, device)
		}
	}
	return gres
}

// cgroupConf keeps slurmd out of the machine's cgroups. Before there was
// "disabled", the v1 plugin did nothing until another plugin used it.
func (c *Cluster) cgroupConf() string {
	if c.Version < "24.05" {
		return "CgroupPlugin=cgroup/v1\n"
	}
	return "CgroupPlugin=disabled\n"
}

// FreePort returns a loopback port that no other cluster takes while this one
// lives, even while its daemon is down. It lies below the ports that the kernel
// hands to outgoing connections.
func (c *Cluster) FreePort() int {
	const first, end = 10000, 32000
	for range end - first {
		port := first + rand.IntN(end-first)
		claim, err := net.Listen("unix", fmt.Sprintf("@sfabric-cluster-port-%d", port))
		if err != nil {
			continue
		}
		c.t.Cleanup(func() { _ = claim.Close() })
		if probe, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port)); err == nil {
			c.check(probe.Close())
			return port
		}
	}
	c.t.Fatalf("no loopback port from %d to %d is free", first, end)
	return 0
}
