package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestFabricTable(t *testing.T) {
	dir := t.TempDir()
	_ = os.WriteFile(filepath.Join(dir, "guids"), []byte("0x10 n1\n"), 0o644)
	_ = os.WriteFile(filepath.Join(dir, FileName), []byte(`[fabric]
discover = [["ibnetdiscover", "-C", "mlx5_0"], ["ibnetdiscover", "-C", "mlx5_1"]]
keep_missing = "1.5d"
guid_map = "guids"
name_pattern = '^(\w+)-ib'
ignore_adapters = ""`), 0o644)
	c, err := Read(filepath.Join(dir, FileName))
	if err != nil {
		t.Fatal(err)
	}
	naming, err := c.Fabric.Naming(nil, nil)
	if err != nil || naming.GUIDs[16] != "n1" || !naming.Pattern.MatchString("n1-ib") || naming.IgnoreAdapters != nil {
		t.Errorf("%+v, %v", naming, err)
	}
	if len(c.Fabric.Discover) != 2 || time.Duration(c.Fabric.KeepMissing) != 36*time.Hour {
		t.Errorf("%+v", c.Fabric)
	}
}

func TestFabricTableErrorsGiveTheLineAndKey(t *testing.T) {
	for _, line := range []string{`discover = "ibnetdiscover -p"`, `discover = [[]]`, `keep_missing = 7`, `routing = "ftree"`, `stale_after = "-1h"`, `name_pattern = "("`} {
		key, _, _ := strings.Cut(line, " ")
		if _, err := Parse("[fabric]\n" + line); err == nil || !strings.Contains(err.Error(), "line 2") || !strings.Contains(err.Error(), key) {
			t.Errorf("%s: %v", line, err)
		}
	}
}
