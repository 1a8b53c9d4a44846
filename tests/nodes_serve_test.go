package tests

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"sfabric/gocore/node/calibrate"
	"sfabric/gocore/node/collector"
	"sfabric/gocore/node/telemetry"
	"sfabric/gocore/site/munge"
	"sfabric/gocore/site/serve"
	"sfabric/tests/agents"
	"sfabric/tests/cluster"
)

const credentialHeader = "Munge-Credential"

// signedCall returns what the client sends for a request, caught on its way.
func signedCall(t *testing.T, site serve.Site, path string, request any) (credential string, body []byte) {
	t.Helper()
	catcher := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		credential = r.Header.Get(credentialHeader)
		body, _ = io.ReadAll(r.Body)
	}))
	err := site.Call(t.Context(), catcher.Listener.Addr().String(), path, request, nil)
	if catcher.Close(); err != nil {
		t.Fatal(err)
	}
	return credential, body
}

func postCall(t *testing.T, url, credential string, body []byte) (*http.Response, string) {
	t.Helper()
	request, _ := http.NewRequest(http.MethodPost, url, bytes.NewReader(body))
	request.Header.Set(credentialHeader, credential)
	reply, err := new(http.Transport).RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = reply.Body.Close() }()
	text, _ := io.ReadAll(reply.Body)
	return reply, string(text)
}

func TestServeTakesOnlyGenuineReports(t *testing.T) {
	t.Parallel()
	options := cluster.Options{Select: cluster.Stock, Nodes: []string{"n[1-2]"}, Emulated: true, Conf: "PrivateData=nodes"}
	rig := agents.Start(t, cluster.Start(t, options), "1h")
	site := serve.Site{Munge: munge.Socket(rig.MungeSocket())}
	from := func(node string) telemetry.Report {
		return telemetry.Report{Version: telemetry.Version, Node: node, Taken: time.Now(), Load: telemetry.Load{CPU: new(0.75)}}
	}
	expect := func(what string, status int, words, credential string, body []byte) {
		t.Helper()
		if reply, text := postCall(t, "http://"+rig.Address+telemetry.Path, credential, body); reply.StatusCode != status || !strings.Contains(text, words) {
			t.Errorf("%s: %s: %s", what, reply.Status, text)
		}
	}
	expectSigned := func(what string, status int, words string, site serve.Site, path string, request any) {
		t.Helper()
		credential, body := signedCall(t, site, path, request)
		expect(what, status, words, credential, body)
	}

	credential, body := signedCall(t, site, telemetry.Path, from("n1"))
	expect("genuine", 200, "3600", credential, body)
	expect("replayed", 401, "Replayed", credential, body)
	credential, body = signedCall(t, site, telemetry.Path, from("n2"))
	expect("unsigned", 401, "no MUNGE credential", "", body)
	expect("made up", 401, "MUNGE", "MUNGE:AAAA:", body)
	expect("altered", 401, "another message", credential, bytes.Replace(body, []byte("0.75"), []byte("0.01"), 1))
	expectSigned("signed for another path", 401, "another message", site, collector.ListPath, from("n2"))
	otherKey := serve.Site{Munge: munge.Socket(cluster.Start(t, options).MungeSocket())}
	expectSigned("signed with another key", 401, "munge.key", otherKey, telemetry.Path, from("n2"))
	expectSigned("oversized", 413, "128 KiB", site, telemetry.Path, from(strings.Repeat("n", 130<<10)))
	expectSigned("malformed", 400, "malformed", site, telemetry.Path, []int{1})
	expectSigned("from no node of ours", 422, "--name", site, telemetry.Path, from("n3"))
	if os.Geteuid() == 0 {
		credential := rig.Output(rig.CommandAs("nobody", "munge", "--no-input", "--socket", rig.MungeSocket()))
		expect("from a user", 403, "root or SlurmUser", credential, body)
		if out, err := rig.CommandAs("nobody", "sfabric", "nodes").CombinedOutput(); err == nil || !bytes.Contains(out, []byte("PrivateData")) {
			t.Errorf("a user lists private nodes: %s", out)
		}
	}
	if queue := rig.Queue(); *queue[0].Load.CPU != 0.75 || queue[1].Alive {
		t.Errorf("a refused report was kept: %+v", queue)
	}

	// A genuine reply to one call is no reply to another.
	credential, body = signedCall(t, site, collector.ListPath, collector.Query{})
	reply, text := postCall(t, "http://"+rig.Address+collector.ListPath, credential, body)
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(credentialHeader, reply.Header.Get(credentialHeader))
		_, _ = io.WriteString(w, text)
	}))
	defer echo.Close()
	err := site.Call(t.Context(), echo.Listener.Addr().String(), collector.ListPath, collector.Query{}, &collector.Listing{})
	if err == nil || !strings.Contains(err.Error(), "another message") {
		t.Errorf("a borrowed reply: %v", err)
	}
}

func TestCalibrateRunsJobsAndCorrectsScores(t *testing.T) {
	t.Parallel()
	rig := agents.Start(t, cluster.Start(t, cluster.Options{Select: cluster.Stock, Nodes: []string{"n[1-2]"}}), "1s")
	rig.StartAgents(func(string) []string { return nil })
	calibrated := func(flags ...string) (results []calibrate.Result) {
		if err := json.Unmarshal([]byte(rig.Run("sfabric", append([]string{"calibrate", "--json"}, flags...)...)), &results); err != nil {
			t.Fatal(err)
		}
		return results
	}
	if one := calibrated(); len(one) != 1 || one[0].Measured.CPU <= 0 || one[0].After.Memory == nil {
		t.Errorf("one kind of node gives %+v", one)
	}
	both := calibrated("--nodes", "n[1-2]")
	scored, measured := *both[0].After.Memory / *both[1].After.Memory, both[0].Measured.Memory/both[1].Measured.Memory
	if scored/measured < 0.999 || scored/measured > 1.001 {
		t.Errorf("the scores are as %v, and the measurements as %v", scored, measured)
	}
	if jobs := rig.Jobs(); len(jobs) != 3 || jobs[0]["JobName"] != "sfabric-calibrate" {
		t.Errorf("jobs %v", jobs)
	}
	rig.Launch("-w", "n2")
	if out, err := rig.Try("sfabric", "calibrate", "--nodes", "n2", "--wait", "1s"); err == nil || !strings.Contains(out, "n2: salloc") {
		t.Errorf("on a busy node: %s", out)
	}
}

func TestAgentsReportToEveryCollectorAndOutliveThem(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Select: cluster.Stock, Nodes: []string{"n1"}, Emulated: true})
	rig, port := agents.Start(t, c, "500ms"), c.FreePort()
	c.WriteFile("second/slurm.conf", "Include {dir}/slurm.conf\n")
	c.WriteFile("second/fabric.toml", fmt.Sprintf("serve.port = %d\nnodes.interval = '500ms'\n", port))
	rig.StartAgents(func(string) []string { return []string{"--server", fmt.Sprint(rig.Address, ",127.0.0.1:", port)} })
	rig.Agents["n1"].WaitLog("does not answer")

	c.Spawn("second-serve", []string{"SLURM_CONF=" + c.Path("second/slurm.conf")}, "sfabric", "serve")
	rig.Serve.Kill()
	both := serve.Site{Munge: munge.Socket(c.MungeSocket()), Addresses: []string{rig.Address, fmt.Sprint("127.0.0.1:", port)}}
	c.Wait("the second collector to answer for the node", func() bool {
		var listing collector.Listing
		err := both.Ask(t.Context(), collector.ListPath, collector.Query{Only: "n1"}, &listing)
		return err == nil && listing.Nodes[0].Alive && listing.Nodes[0].Hardware.Threads > 0
	})
}
