package config

import (
	"strings"
	"testing"
	"time"
)

func TestThresholdsAreSharesOrPercentages(t *testing.T) {
	c, err := Parse("[nodes]\ninterval = '15s'\n[nodes.thresholds]\ncpu = 0.5\nmemory = '80 %'\nnet = 1")
	if err != nil || c.Nodes.Thresholds != (Thresholds{CPU: 0.5, Memory: 0.8, Net: 1}) || c.Nodes.Lifetime() != time.Minute {
		t.Errorf("%v, %+v", err, c)
	}
}

func TestBadNodeSettingsNameTheirKey(t *testing.T) {
	for _, line := range []string{
		"nodes.thresholds.cpu = 50", "nodes.thresholds.cpu = 0", "nodes.thresholds.io = nan", "nodes.thresholds.gpu = 0.5",
		"nodes.interval = 15", "nodes.expiry = '1ms'", "nodes.profiles.x.cpu = -1", "nodes.profiles.x.cpus = 1",
		"nodes.scores.gpu.B300 = 'fast'", "serve.port = 70000",
	} {
		key, _, _ := strings.Cut(line, " ")
		if _, err := Parse(line); err == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("%s: %v", line, err)
		}
	}
}
