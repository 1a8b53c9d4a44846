package tests

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"sfabric/tests/agents"
	"sfabric/tests/cluster"
)

func TestWebShowsWhoWaitsAndForWhat(t *testing.T) {
	t.Parallel()
	const name = "<b>cfd</b>"
	m := startFull(t, "", "-J "+name)
	m.Cancel(m.onFDR)
	waitComment(m.Cluster, m.talker, "waits for better-suited nodes")
	b := openPage(t, startWeb(t, m.Command("sfabric", "web")))
	row := fmt.Sprintf(`#waiting button[value="%s"]`, m.talker)
	b.sees(row, name, m.Run("id", "-un"), "level 1 waits for better-suited nodes: 4 of 200 Gb/s", "until ", " at most")
	b.click(row)
	b.sees("#job-card", "Job "+m.talker, "pending", "waits for better-suited nodes")
	b.shoot("waiting")
	b.fitsAPhone("waiting")

	m.Cancel(m.onHDR)
	m.WaitStarted(m.talker)
	b.enter("#job-filter", m.talker+"\r")
	b.sees("#job-card", "Waited", "longer than under Slurm alone")
	b.enter("#job-filter", "cfd")
	b.sees("#waiting-card", "(0)", "None of the jobs above")
}

func TestWaitingJobsAreCountedForAllAndListedWithinPrivateData(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("acting as other users needs root")
	}
	t.Parallel()
	c := startTwelve(t, cluster.Options{Emulated: true, Conf: "PrivateData=jobs"})
	rig := agents.Start(t, c, "1h")
	waitLogged(c, "reloaded", func() { rig.Set(floorForAll) })
	launch(c, "--exclusive -t600 -w n9")
	const options = "-N4 --exclusive -t5 -J"
	onHold, own, other := submitAs(c, "nobody", options+"paused", 1), submitAs(c, "nobody", options+"own", 1), submitAs(c, "daemon", options+"secret", 1)
	for _, id := range []string{onHold, own, other} {
		waitComment(c, id, "waits for 200 Gb/s")
	}
	c.Run("scontrol", "hold", onHold)

	b := openPage(t, startWeb(t, c.CommandAs("nobody", "sfabric", "web")))
	b.sees("#waiting-card", "(1)", "own", "waits for 200 Gb/s on 4 nodes")
	if text := evaluate[string](b, "document.body.innerText"); strings.Contains(text, "secret") {
		t.Errorf("the page shows another user's job:\n%s", text)
	}
	c.Wait("the metrics to count both users' jobs", func() bool {
		_, scrape := plainRequest(t, "GET", "http://"+rig.Address+"/metrics", "")
		return strings.Contains(scrape, "\nsfabric_waiting_jobs 2\n")
	})
}
