package tests

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"sfabric/gocore/site/slurmconf"
	"sfabric/tests/cluster"
	"sfabric/topology/hostlist"
)

// Without PrivateData=cloud, Slurm 22.05 hides cloud nodes that are powered down.
const assortedNodes = `
PrivateData=cloud
PartitionName=early Nodes=a1,c1 Default=YES
NodeName=DEFAULT State=CLOUD
NodeName=a1 NodeAddr=127.0.0.1
NodeName=a2 NodeAddr=127.0.0.1 Procs=12 Weight=0 Feature=old
NodeName=a3 NodeAddr=127.0.0.1 CPUs=32 CoresPerSocket=8 ThreadsPerCore=2 Weight=2k
NodeName=a4 NodeAddr=127.0.0.1 CPUs=16 Sockets=2 CoresPerSocket=8 ThreadsPerCore=2 Weight=010
NodeName=a5 NodeAddr=127.0.0.1 CPUs=30 Sockets=2 CoresPerSocket=8 Weight=INFINITE
NodeName=a6 NodeAddr=127.0.0.1 Boards=2 SocketsPerBoard=2 CoresPerSocket=3
NodeName=a7 NodeAddr=127.0.0.1 CPUs=7 CoresPerSocket=4
NodeName=DEFAULT Sockets=2 CoresPerSocket=4 Weight=7 Features=ib,hdr
NodeName=b1 NodeAddr=127.0.0.1
nodename=default weight=9
NodeName=b2 NodeAddr=127.0.0.1 ThreadsPerCore=2
NodeName=c1 NodeAddr=127.0.0.1 Sockets=1 Feature="edr,ib" # Weight=1
NodeSet=fast Feature=hdr
NodeSet=mixed Nodes=a[1-2] Feature=edr
PartitionName=sets Nodes=fast,mixed,a7,b1 Default=yes OverSubscribe=exclusive
PartitionName=DEFAULT Nodes=all OverSubscribe=FORCE:2
PartitionName=inherits
PartitionName=spaced Nodes="a[3-4] b2" OverSubscribe=YES:3 Default=NO
PartitionName=empty Nodes="" OverSubscribe=NO
`

func TestSlurmConfIsReadAsSlurmctldReadsIt(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Select: cluster.Stock, Emulated: true, Nodes: []string{"n[1-2]"}, Conf: assortedNodes})
	conf, err := slurmconf.Read(c.Path("slurm.conf"))
	must(t, err)
	expect := func(kind, name string, fields ...string) {
		shown := strings.Fields(c.Run("scontrol", "show", kind, name))
		for _, field := range fields {
			if !slices.Contains(shown, field) {
				t.Errorf("we read %s, and Slurm shows %s", field, shown)
			}
		}
	}
	if len(conf.Nodes) != 12 || len(conf.Partitions) != 5 {
		t.Fatalf("we read %v and %v", conf.Nodes, conf.Partitions)
	}
	for _, name := range conf.Nodes {
		node, _ := conf.Node(name)
		expect("node", name, fmt.Sprint("CPUTot=", node.CPUs), fmt.Sprint("Weight=", node.Weight),
			"AvailableFeatures="+cmp.Or(strings.Join(node.Features, ","), "(null)"))
	}
	for _, p := range conf.Partitions {
		fields := []string{"OverSubscribe=" + p.OverSubscribe, "Default=" + map[bool]string{true: "YES", false: "NO"}[p.Default], fmt.Sprint("TotalNodes=", len(p.Nodes))}
		if p.OverSubscribe == "EXCLUSIVE" && cluster.Version() >= "26.05" {
			fields[0] = "Exclusive=NODE"
		}
		if p.Nodes != nil {
			fields = append(fields, "Nodes="+hostlist.Compress(slices.Sorted(slices.Values(p.Nodes))))
		}
		expect("partition", p.Name, fields...)
	}
}
