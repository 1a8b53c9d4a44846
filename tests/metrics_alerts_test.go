package tests

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const alertRules = "../etc/sfabric-alerts.yml"

func promtool(t *testing.T, stdin string, args ...string) {
	t.Helper()
	cmd := exec.Command("promtool", args...)
	cmd.Stdin = strings.NewReader(stdin)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v: %v\n%s", cmd, err, out)
	}
}

func readAlertRules(t *testing.T) string {
	text, err := os.ReadFile(alertRules)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// alertCases give series as START+STEP a minute: sound ones, and the one that sets the alert off.
var alertCases = []struct{ alert, series, sound, faulty string }{
	{"SfabricServeDown", `up{job="sfabric"}`, "1+0", "0+0"},
	{"SfabricNoFabric", `sfabric_fabric_readable`, "1+0", "0+0"},
	{"SfabricNoFabric", `sfabric_plugin_hosts`, "24+0", "0+0"},
	{"SfabricPluginSilent", `sfabric_plugin_status_readable`, "1+0", "0+0"},
	{"SfabricSuspended", `sfabric_plugin_suspended`, "0+0", "1+0"},
	{"SfabricFaults", `sfabric_faults_total`, "3+0", "0+1"},
	{"SfabricConfigRefused", `sfabric_config_refused`, "0+0", "1+0"},
	{"SfabricManyFallbacks", `sfabric_fallbacks_total{cause="refused"}`, "0+1", "0+3"},
	{"", `sfabric_fallbacks_total{cause="shadow"}`, "0+5", "0+10"},
	{"", `sfabric_started_jobs_total{level="1"}`, "0+10", ""},
	{"SfabricSlowDecisions", `sfabric_decision_duration_seconds_bucket{le="0.1"}`, "0+100", "0+90"},
	{"", `sfabric_decision_duration_seconds_bucket{le="1"}`, "0+100", ""},
	{"", `sfabric_decision_duration_seconds_bucket{le="+Inf"}`, "0+100", ""},
	{"SfabricShortfall", `sfabric_shortfall_gbps_count{level="1"}`, "0+2", "0+3"},
	{"", `sfabric_bandwidth_gbps_count{level="1"}`, "0+10", ""},
	{"SfabricUplinkSaturated", `sfabric_uplink_load_ratio{group="leaf1"}`, "0.9+0", "1.2+0"},
	{"SfabricDegradedCables", `sfabric_degraded_cables{kind="narrow"}`, "0+0", "1+0"},
	{"SfabricBrokenHardware", `sfabric_hardware_faults{kind="flapping"}`, "0+0", "1+0"},
	{"", `sfabric_hardware_faults{kind="narrow-cable"}`, "0+0", "1+0"},
	{"SfabricFabricStale", `sfabric_fabric_stale_after_seconds`, "86400+0", "3600+0"},
	{"", `sfabric_fabric_stale_after_seconds`, "86400+0", "0+0"},
	{"", `sfabric_fabric_age_seconds`, "0+60", ""},
	{"SfabricSilentAgents", `sfabric_silent_agents`, "2+0", "10+0"},
	{"", `sfabric_reporting_agents`, "100+0", "0+0"},
}

// Each case changes one series of a sound site, and that alert alone must fire.
func TestAlertsFireOnlyOnTheirFault(t *testing.T) {
	t.Parallel()
	promtool(t, "", "check", "rules", alertRules)
	type object = map[string]any
	var tests []object
	tested := map[string]bool{}
	for _, c := range alertCases {
		values := map[string]string{}
		for _, other := range alertCases {
			values[other.series] = other.sound
		}
		if c.faulty != "" {
			values[c.series] = c.faulty
		}
		input, firing := []object{}, []object{}
		for series, value := range values {
			input = append(input, object{"series": series, "values": value + "x180"})
		}
		if tested[c.alert] = true; c.alert != "" {
			firing = append(firing, object{"labels": fmt.Sprintf("{alertname=%q}", c.alert), "value": 1})
		}
		check := object{"expr": `count by (alertname) (ALERTS{alertstate="firing"})`, "eval_time": "150m", "exp_samples": firing}
		tests = append(tests, object{"name": c.series, "interval": "1m", "input_series": input, "promql_expr_test": []object{check}})
	}
	for _, rule := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(readAlertRules(t), -1) {
		if !tested[rule[1]] {
			t.Errorf("no case sets off %s", rule[1])
		}
	}
	rules, _ := filepath.Abs(alertRules)
	text, _ := json.Marshal(object{"rule_files": []string{rules}, "evaluation_interval": "5m", "tests": tests}) // JSON is YAML
	path := filepath.Join(t.TempDir(), "cases.yml")
	if err := os.WriteFile(path, text, 0o644); err != nil {
		t.Fatal(err)
	}
	promtool(t, "", "test", "rules", path)
}
