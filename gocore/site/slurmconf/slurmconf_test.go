package slurmconf

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestRead(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"slurm.conf": "ClusterName=c1\r\n#StateSaveLocation=/old\nstatesavelocation = \"/s p\" # note\nInclude %c.conf\n",
		"c1.conf":    "NodeName=DEFAULT CPUs=2\nNodeName=n[1-2] \\\n NodeHostname=h[8-9]\nPartitionName=p Nodes=ALL\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	c, err := Read(filepath.Join(dir, "slurm.conf"))
	if err != nil {
		t.Fatal(err)
	}
	if c.StateDir() != "/s p" || !slices.Equal(c.Nodes, []string{"n1", "n2"}) || c.Hostnames["n2"] != "h9" {
		t.Errorf("got %+v", c)
	}
}
