package tests

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"sfabric/gocore/scheduler/history"
	"sfabric/tests/agents"
	"sfabric/tests/cluster"
	"sfabric/topology/synthetic"
)

const markup = `<img/src=x/onerror=alert(1)>`

func TestWebRunsABatchOnRealDaemons(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Nodes: []string{"n[1-4]"},
		Fabric: drawnFabric(t, "leaf1: n1 n2\nleaf2: n3 n4\nspine: leaf1 leaf2")})
	rig := agents.Start(t, c, "5s")
	rig.Serve.Stop()
	b := openPage(t, startWeb(t, c.Command("sfabric", "web")))
	b.sees("#figures", "3 switches", "4 nodes", "4 free")

	b.tab("bandwidth")
	b.sees("#history-problem", "placed no job")
	b.tab("nodes")
	b.sees("#nodes-problem", "sfabric serve does not answer", "start it")
	rig.Serve.Start()
	b.sees("#nodes-problem", "no agent is reporting")
	rig.StartAgents(func(string) []string { return nil })
	b.sees("#nodes", "4 in the queue", "n3", "ok")
	b.shoot("nodes")
	b.tab("clusters")
	b.sees("#clusters", "test (this one)", "0 of 16", "No other cluster")
	b.shoot("clusters")
	b.fitsAPhone("clusters")

	b.tab("batches")
	b.enter("#items", "25")
	b.enter("#unit", "10")
	b.enter("#policy", "spread")
	b.enter("#command", `[ $SFABRIC_FIRST != 11 -o -e mended ] && seq $SFABRIC_FIRST $SFABRIC_LAST >>items.log # `+markup)
	b.enter("#options", "--partition=none")
	b.sees("#split", "3 subtasks")
	b.click("#submit")
	b.sees("#receipt", "nothing was submitted", "partition")
	b.enter("#options", "-t 5")
	b.click("#submit")
	b.sees("#receipt", "submitted 3 subtasks")
	b.sees("#progress", "15 of 25 items done", "1 failed", "11–20")
	b.sees("#batches", markup)
	b.shoot("batches")
	if job := c.Jobs()[0]; job["TimeLimit"] != "00:05:00" || !strings.Contains(c.Run("sfabric", "batch", "list", "--json"), `"policy": "spread"`) {
		t.Errorf("the batch lacks the form's options or policy: %v", job)
	}
	c.WriteFile("mended", "")
	b.click("#retry")
	b.sees("#progress", "100%", "3 done")
	b.click("#submit")
	b.sees("#receipt", "already submitted")
	batchUser{c, t}.expectEachItem(25, 1)
}

// startBusyCluster has jobs of several levels on three generations, the first in shadow mode.
func startBusyCluster(t *testing.T) (c *cluster.Cluster, wide cluster.Job) {
	islands, _ := synthetic.ParseIslands("FDR:6:16:4:1,EDR:6:16:4:1,HDR:6:16:4:1")
	c = cluster.Start(t, cluster.Options{
		Name: "demo", Nodes: []string{"n[001-288]"}, Emulated: true,
		Conf:   showEmulated + "PartitionName=all Nodes=ALL Default=YES\nPartitionName=fast Nodes=ALL\nPartitionName=bulk Nodes=ALL\nPartitionName=trial Nodes=ALL",
		Fabric: synthetic.Spec{Islands: islands, HostFormat: "n%03d", Degraded: 0.012, Seed: 3}.Text(),
		Prepare: func(c *cluster.Cluster) {
			c.WriteFile("fabric.toml", fmt.Sprintln(busyPolicy+"serve.port =", c.FreePort()))
		},
	})
	c.Run("scontrol", "update", "nodename=n[077-078]", "state=drain", "reason=repair")
	launch := func(name, partition string, nodes int) cluster.Job {
		return c.Launch("--exclusive", "-J", name, "-p", partition, fmt.Sprint("-N", nodes))
	}
	launch("mesh", "trial", 8)
	c.Launch("-n2", "-J", "notebook", "-w", "n288")
	launch("train", "fast", 16)
	wide = launch("climate", "fast", 52)
	launch("cfd", "all", 40)
	launch("lattice", "all", 20)
	launch("render", "bulk", 30)
	return c, wide
}

// Slurm 22.05 hides emulated nodes without this.
const showEmulated = "PrivateData=cloud\n"

const busyPolicy = `partition.fast.level = 1
partition.bulk.level = 5
partition.trial = {level = 2, mode = "shadow"}
level.1 = {floor = "150G", wait = "0s"}
`

func TestWebShowsABusyCluster(t *testing.T) {
	t.Parallel()
	c, wide := startBusyCluster(t)
	serve := c.Spawn("serve", nil, "sfabric", "serve")
	serve.WaitLog("listening")
	cmd := c.Command("sfabric", "web")
	if os.Geteuid() == 0 { // a user on a login node gets everything through sfabric serve
		c.Run("chmod", "700", "state")
		cmd = c.CommandAs("nobody", "sfabric", "web")
	}
	b := openPage(t, startWeb(t, cmd))
	b.sees("#figures", "288 nodes", "166 busy", "1 partly used", "2 unavailable", "119 free")
	b.sees("#legend", "FDR", "EDR", "HDR", "Uplink", "fault")
	b.sees("#faults", "runs at 1xFDR", "where 4xFDR")
	if len(b.find(0xe9, 0xbd, 0x27)) == 0 {
		t.Error("the map shows no lightly loaded uplink")
	}
	b.shoot("busy")

	const ink = 0x17
	b.click("#jobs button")
	b.sees("#job", "level 1", "bottleneck", wide["NodeList"], "(chosen)")
	var explained struct{ Placement history.Record }
	batchUser{c, t}.decode(&explained, "explain", wide["JobId"])
	b.sees("#job .set", fmt.Sprintf("%.3f", explained.Placement.Chosen.Cost.Total()))
	if len(b.find(ink, 0x20, 0x2e)) == 0 {
		t.Error("the map does not mark the job")
	}
	b.sees("#pick", "Bottleneck of job "+wide["JobId"])
	b.shoot("job")
	b.fitsAPhone("job")
	b.click("#job-close")
	busy := b.find(0x2a, 0x78, 0xdc) // HDR's colour ends in n288
	b.do(chromedp.MouseClickXY(busy[0], busy[1]-4))
	b.sees("#job-card", "Job 2", "n288")

	c.Submit("--hold", "-J", markup)
	b.enter("#job-filter", "onerror")
	b.sees("#jobs button", markup, "pending") // the first row, so the filter has been applied
	b.click("#jobs button")
	b.sees("#job", "JobHeld")
	b.enter("#job-filter", "999\r")
	b.sees("#job-problem", "job 999")
	b.enter("#job-filter", "1\r")
	b.sees("#job", "shadow mode", "sfabric's choice")
	b.shoot("shadow-job")

	b.tab("bandwidth")
	b.sees("#levels", "Level 1", "150 asked for", "Level 5")
	b.sees("#shadow", "×")
	b.shoot("bandwidth")
	b.fitsAPhone("bandwidth")

	if os.Geteuid() == 0 {
		b.tab("fabric")
		serve.Stop()
		b.sees("#map-problem", "sfabric serve does not answer")
		b.enter("#job-filter", wide["JobId"]+"\r")
		b.sees("#job", wide["NodeList"], "No details")
		c.Configure(cluster.Sfabric, "PrivateData=nodes")
		serve.Start()
		b.sees("#map-problem", "PrivateData=nodes")
	}
}

// webOfFile serves a fabric on a machine with no Slurm.
func webOfFile(t testing.TB, path string) string {
	w := newWorkstation(t, "none")
	w.env = append(w.env, "SLURM_CONF="+w.path("absent.conf"))
	return startWeb(t, w.command("sfabric", "web", "--from", path))
}

func fabricFile(t testing.TB, text string) string {
	w := newWorkstation(t, "none")
	w.write("fabric.txt", text)
	return w.path("fabric.txt")
}

func TestWebDrawsAFileWithNoSlurm(t *testing.T) {
	t.Parallel()
	drawing := "leaf1: n1@4xEDR n2@4xEDR\nMARKUP: n3 n4 n5@1xHDR\nspine: leaf1@4xEDR MARKUP"
	b := openPage(t, webOfFile(t, fabricFile(t, strings.ReplaceAll(drawnFabric(t, drawing), "MARKUP", markup))))
	b.sees("#figures", "3 switches", "5 nodes")
	b.sees("#jobs-problem", "no Slurm", "SLURM_CONF")
	b.sees("#faults", markup, "1xHDR")
	red := b.find(0xe0, 0x31, 0x2d)
	if len(red) == 0 {
		t.Fatal("the map does not mark the degraded cable")
	}
	b.do(chromedp.MouseEvent("mouseMoved", red[0], red[1]))
	b.sees("#tip", "n5", "50 Gb/s", markup)
	b.shoot("small")
	b.do(chromedp.MouseClickXY(red[0], red[1]))
	b.sees("#trail", markup)
	if evaluate[int](b, `document.querySelectorAll('main img').length`) != 0 {
		t.Error("a switch's name became an element")
	}
	for _, tab := range []string{"bandwidth", "nodes", "clusters", "batches"} {
		b.tab(tab)
		b.sees("#"+tab+"-tab", "no Slurm")
	}

	for name, figure := range map[string]string{"selene-compute.txt.gz": "666 switches", "ufm-director.txt.gz": "400 switches", "psmn-x5.txt": "89 unnamed adapters"} {
		path, _ := filepath.Abs(filepath.Join("../../shared/fabrics", name))
		if _, err := os.Stat(path); err != nil {
			continue
		}
		b.do(chromedp.Navigate(webOfFile(t, path)))
		b.sees("#figures", figure)
		if !evaluate[bool](b, `document.getElementById('map').getBoundingClientRect().bottom < innerHeight`) {
			t.Errorf("the map of %s does not fit the window", name)
		}
		b.shoot(name)
	}
}

func TestWebAnswersOnlyItsOwnPage(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Select: cluster.Stock, Nodes: []string{"n1"}, Emulated: true})
	page := startWeb(t, c.Command("sfabric", "web"))
	root, query, _ := strings.Cut(page, "?")
	if !strings.HasPrefix(root, "http://127.0.0.1:") {
		t.Fatalf("it listens at %s", root)
	}
	submit, form := root+"api/batches?"+query, `{"items": 1, "unit": 1, "command": "true"}`
	for _, try := range []struct {
		method, url, body string
		header            []string
		status            int
		says              string
	}{
		{"GET", page, "", []string{"Host", "localhost:8400"}, 200, "<title>"},
		{"GET", root, "", nil, 403, "token"},
		{"GET", root + "api/jobs?token=old", "", nil, 403, "token"},
		{"POST", root + "api/batches", form, nil, 403, "token"},
		{"GET", page, "", []string{"Host", "other.example"}, 403, "own page"},
		{"POST", submit, form, []string{"Origin", "http://other.example"}, 403, "own page"},
		{"POST", submit, form, []string{"Origin", "null"}, 403, "own page"},
		{"POST", submit, `{"items": 1.5}`, nil, 422, "cannot be read"},
		{"POST", submit, `{"items": 1, "unit": 0, "command": "true"}`, nil, 422, "the unit is from 1"},
		{"POST", submit, `{"items": 1, "unit": 1, "command": " "}`, nil, 422, "no command"},
		{"POST", submit, `{"items": 1, "unit": 1, "command": "true", "options": "short"}`, nil, 422, "no option of sbatch"},
		{"POST", submit, `{"command": "` + strings.Repeat("x", 300<<10) + `"}`, nil, 422, "too large"},
		{"GET", root + "api/job?id=--help&" + query, "", nil, 422, "not a job id"},
		{"GET", root + "api/history?hours=0&" + query, "", nil, 422, "hours is from"},
	} {
		reply, text := plainRequest(t, try.method, try.url, try.body, try.header...)
		if reply.StatusCode != try.status || !strings.Contains(text, try.says) || !strings.Contains(reply.Header.Get("Content-Security-Policy"), "frame-ancestors 'none'") {
			t.Errorf("%s %s %v: %s %.200s; want %d and %q", try.method, try.url, try.header, reply.Status, text, try.status, try.says)
		}
	}

	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<p>another site")) }))
	defer other.Close()
	const post = `fetch(%s, {method: 'POST', mode: 'no-cors', body: %s}).then(() => true, () => false)`
	b := openPage(t, other.URL)
	if evaluate[bool](b, post, submit, form); c.Run("squeue", "--noheader") != "" {
		t.Error("another site's page submitted a job")
	}
	b.do(chromedp.Navigate(page))
	if evaluate[bool](b, post, submit, form); c.Run("squeue", "--noheader") == "" {
		t.Error("the same call from the page itself submitted nothing")
	}
}
