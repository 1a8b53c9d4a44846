package tests

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"sfabric/gocore/submit/batch"
	"sfabric/tests/cluster"
)

// fillBatchForm makes each item a subtask.
func (b browser) fillBatchForm(items, command, options string) {
	b.tab("batches")
	b.enter("#items", items)
	b.enter("#unit", "1")
	b.enter("#command", command)
	b.enter("#options", options)
}

func TestWebSubmitsOnceOnADoubleClick(t *testing.T) {
	u := startBatchCluster(t, cluster.Options{Select: cluster.Stock, Nodes: []string{"n1"}, Emulated: true})
	b := openPage(t, startWeb(t, u.Command("sfabric", "web")))
	b.fillBatchForm("2", "true", "--hold")
	b.click("#again")
	at := evaluate[[]float64](b, `((r) => [r.x + 5, r.y + 5])(document.getElementById('submit').getBoundingClientRect())`)
	// The first submission is over before the second click, as on a quick cluster.
	for clicks := 1; clicks <= 2; clicks++ {
		b.do(chromedp.MouseClickXY(at[0], at[1], chromedp.ClickCount(clicks)))
		b.sees("#receipt", "submitted 2 subtasks")
		b.sees("#submit:enabled")
	}
	b.click("#submit")
	b.sees("#receipt", "already submitted", "Run what is missing")
	var batches []batch.Batch
	if u.decode(&batches, "batch", "list"); len(batches) != 1 {
		t.Errorf("there are %d batches", len(batches))
	}
}

func TestWebLeadsFromAFailureToItsRetry(t *testing.T) {
	u := startBatchCluster(t, cluster.Options{Nodes: []string{"n1"}})
	b := openPage(t, startWeb(t, u.Command("sfabric", "web")))
	command := `[ -e mended ] || { echo "` + markup + ` broke $SFABRIC_SUBTASK" >&2; exit 3; }; exec sleep 600`
	b.fillBatchForm("3", command, "--time=5")
	b.enter("#slots", "2")
	b.click("#submit")
	b.sees("#progress", "3 failed", command, u.Dir, "--time=5")
	b.sees("#batches .pill", "failed")
	b.click("#progress tr:nth-child(2) button")
	b.sees("#output", u.Path("slurm-1_2.out"), markup+" broke 2")
	b.shoot("failure")
	b.fitsAPhone("failure")

	u.WriteFile("mended", "")
	b.enter("#options", "--time=9")
	b.click("#retry")
	b.sees("#outcome", "submitted 3 subtasks with --time=9")
	b.sees("#progress", "2 running", "sfabric holds back 1: ")
	b.sees("#batches .pill", "running")
	if limits := u.Run("squeue", "-h", "-o", "%l"); limits != "9:00\n9:00\n9:00" {
		t.Errorf("the retry has the limits %q", limits)
	}
	if said := u.Output(u.sfabric("batch", "status")); !strings.Contains(said, "sfabric holds back 1") {
		t.Error(said)
	}
	b.shoot("pending")
}

func TestWebCancelsABatchOnAFullQueue(t *testing.T) {
	u := startBatchCluster(t, cluster.Options{Select: cluster.Stock, Nodes: []string{"n1"}, Accounting: true,
		Conf: "AccountingStorageEnforce=limits", Files: map[string]string{"work": slowWork}})
	limitQueue(u.Cluster, 3)
	b := openPage(t, startWeb(t, u.Command("sfabric", "web")))
	b.fillBatchForm("7", "./work", "")
	b.click("#submit")
	b.sees("#receipt", "the queue is full")
	u.awaitStarts(3)
	b.click("#cancel")
	b.sees("#outcome", "cancelled 3 subtasks")
	b.sees("#progress", "cancelled", "3 failed", "4 unsubmitted")

	// Opening the page afresh gives the list its states with no batch chosen by hand.
	b.do(chromedp.Reload())
	b.sees("#batches .pill", "cancelled")

	// The room that scancel makes is not filled with more of the batch either.
	b.click("#retry")
	u.awaitStarts(6)
	b.sees("#outcome", "the queue is full")
	u.Run("scancel", "--me")
	if b.sees("#progress", "no more of it is submitted", "3 failed", "4 unsubmitted"); len(u.ReadFile("started")) != 6 {
		t.Error("more subtasks started after scancel")
	}

	u.WriteFile("go", "")
	b.click("#retry")
	b.sees("#progress", "7 of 7 items done")
	u.expectEachItem(7, 1)
}
