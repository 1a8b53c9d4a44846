package tests

import (
	"strings"
	"testing"

	"sfabric/tests/cluster"
)

func TestCheckFindsNamesThatSlurmLacks(t *testing.T) {
	t.Parallel()
	c := startTwelve(t, cluster.Options{Select: cluster.Stock, Emulated: true, Accounting: true})
	// This is the last step of installing, before the plugin is turned on.
	if out := c.Run("sfabric", "check"); !strings.HasPrefix(out, "OK") || !strings.Contains(out, `mode = "shadow"`) {
		t.Errorf("a sound site gave\n%s", out)
	}

	c.Run("scontrol", "create", "PartitionName=created", "Nodes=ALL", "Hidden=YES")
	c.Run("sacctmgr", "-i", "add", "qos", "Gold")
	c.WriteFile("fabric.toml", `
qos = { gold = 1, Gold = 1, sl1 = 1 }
partition = { fast.level = 1, created.level = 2, fsat.level = 1 }
rule = [{ partition = "s*", traffic = "halo" }, { partition = "gpu*", traffic = "halo" }, { name = "a", traffic = "halo" }]
`)
	out, _ := c.Try("sfabric", "check")
	for _, want := range []string{"WARNING: 0 critical, 3 warnings", "fsat: ", "gpu*: ", "Gold: "} {
		if !strings.Contains(out, want) {
			t.Errorf("want %q in\n%s", want, out)
		}
	}
}
