package check

import (
	"os"
	"path/filepath"
	"testing"

	"sfabric/gocore/scheduler/place"
	"sfabric/gocore/scheduler/status"
	"sfabric/gocore/site/slurmconf"
	"sfabric/topology"
	"sfabric/topology/synthetic"
)

func confOf(t *testing.T, text string) *slurmconf.Conf {
	t.Helper()
	path := filepath.Join(t.TempDir(), "slurm.conf")
	if err := os.WriteFile(path, []byte("StateSaveLocation="+filepath.Dir(path)+"\n"+text), 0o600); err != nil {
		t.Fatal(err)
	}
	conf, err := slurmconf.Read(path)
	if err != nil {
		t.Fatal(err)
	}
	return conf
}

func TestAPluginThatIsOffIsAWarningOnlyOnceItHasRun(t *testing.T) {
	conf := confOf(t, "SelectType=select/linear\nSelectTypeParameters=CR_Memory")
	want(t, "installing", Slurm(conf), "notice...shadow", "notice...CR_Core")
	if err := os.WriteFile(filepath.Join(conf.StateDir(), status.FileName), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	want(t, "turned off", Slurm(conf), "warning...places no job", "warning...CR_Core")
}

func TestSlingshotRefusesHints(t *testing.T) {
	want(t, "slingshot", Slurm(confOf(t, "SelectType="+selectType+"\nSwitchType=switch/hpe_slingshot")), "warning network-hints...[[rule]]")
}

func TestWeights(t *testing.T) {
	tree := synthetic.Draw("a: f1@4xFDR f2@4xFDR\nb: e1@4xEDR e2@4xEDR\nc: h1 h2 h3 h4@1xHDR\ns: a b c").Tree(topology.Naming{})
	const all = "\nPartitionName=p Nodes=ALL"
	for text, findings := range map[string][]string{
		"NodeName=f[1-2],e[1-2],h[1-4]" + all:                    nil,
		"NodeName=h[1-4]\nNodeName=f[1-2],e[1-2] Weight=9" + all: nil,
		"NodeName=h[1-2,4]\nNodeName=h3,absent Weight=9" + all:   nil,
		"NodeName=f[1-2]\nNodeName=e[1-2] Weight=5\nNodeName=h[1-4] Weight=9" + all: {
			"warning node-weight partition p Weight=1 puts f[1-2], at 55 Gb/s, before h[1-3], at 200 Gb/s and Weight=9...node_weight",
		},
		"NodeName=e[1-2]\nNodeName=f[1-2],h1 Weight=9" + all:                                                        {"puts e[1-2]...before h1"},
		"NodeName=f[1-2]\nNodeName=h[1-4] Weight=9\nPartitionName=old Nodes=f[1-2]\nPartitionName=new Nodes=h[1-4]": nil,
	} {
		want(t, text, Weights(confOf(t, text), tree, place.WeightFirst), findings...)
		want(t, text, Weights(confOf(t, text), tree, place.IgnoreWeight))
	}
}
