package tests

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"sfabric/tests/cluster"
	"sfabric/topology/synthetic"
)

const fourLeaves = `leaf1: n1 n2
leaf2: n3 n4
leaf3: n5 n6
leaf4: n7 n8
spine: leaf1*4 leaf2*4 leaf3*4 leaf4*4`

func (b browser) hasRing() bool { return len(b.find(0xff, 0x00, 0xc8)) > 0 }

func (b browser) press(keys ...string) {
	for _, key := range keys {
		b.do(chromedp.KeyEvent(key))
	}
}

// drawnTexts returns what is written on the map while an action runs.
func (b browser) drawnTexts(action func()) string {
	evaluate[bool](b, `((pen) => {
		window.written = [];
		pen.fillText = (...args) => { written.push(args[0]); CanvasRenderingContext2D.prototype.fillText.apply(pen, args); };
		return true;
	})(document.getElementById('map').getContext('2d'))`)
	action()
	return evaluate[string](b, `written.join('\n')`)
}

func TestWebMapAgreesWithCheckAndSinfo(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.Options{Nodes: []string{"n[1-9]"}, Emulated: true, Conf: showEmulated, Fabric: drawnFabric(t, fourLeaves)})
	b := openPage(t, startWeb(t, c.Command("sfabric", "web")))
	b.sees("#figures", "9 nodes", "9 free", "1 not on the map")
	if len(b.find(0xe0, 0x31, 0x2d)) > 0 {
		t.Error("a sound fabric has a mark")
	}

	// leaf4 dies, and leaf1 loses half of its uplinks.
	c.Rebuild(drawnFabric(t, strings.NewReplacer("leaf4: n7 n8\n", "", " leaf4*4", "", "leaf1*4", "leaf1*2").Replace(fourLeaves)), "--force")
	var checked struct {
		Findings []struct{ Severity, Subject, Problem string }
	}
	text, _ := c.Command("sfabric", "check", "--json").Output() // warnings make it exit 1
	if err := json.Unmarshal(text, &checked); err != nil {
		t.Fatal(err)
	}
	b.sees("#faults", "leaf4", "has 2 uplinks") // n9 is a CLOUD node, which need not be there
	for _, finding := range checked.Findings {
		if finding.Severity != "notice" {
			b.sees("#faults", finding.Subject, finding.Problem)
		}
	}
	if len(b.find(0xe0, 0x31, 0x2d)) == 0 {
		t.Error("the map marks no fault")
	}
	b.sees("#figures", "4 switches", "9 nodes", "9 free")
	b.shoot("faults")
	for name, says := range map[string]string{"leaf4": "missing since", "n8": "broken, so jobs avoid it", "n7": "leaf4: missing since", "leaf1": "has 2 uplinks", "n9": "not on the map"} {
		b.enter("#search", name+"\r")
		b.sees("#pick", name, says)
	}
}

func TestWebFindsThingsByNameAndByKeyboard(t *testing.T) {
	t.Parallel()
	const host, leaf = "gpu-row12-rack07-chassis3-n5", "hall2-row12-rack07-upper-leaf3"
	drawing := strings.NewReplacer("n5", host, "leaf3", leaf).Replace(fourLeaves)
	b := openPage(t, webOfFile(t, fabricFile(t, drawnFabric(t, drawing))))
	b.sees("#figures", "8 nodes")

	written := b.drawnTexts(func() {
		b.enter("#search", "CHASSIS3\r")
		b.sees("#pick", host, "200 Gb/s")
	})
	if b.sees("#trail", leaf); !strings.Contains(written, host) || !strings.Contains(written, leaf) || !b.hasRing() {
		t.Errorf("zoomed in on %s, the map reads:\n%s", host, written)
	}
	b.shoot("search")
	b.click("#pick-close")
	if b.hasRing() {
		t.Error("the ring outlasts Dismiss")
	}
	b.enter("#search", "leaf2[1]")
	b.sees("#matches", "leaf2[1] to n3")
	b.click("#matches button")
	b.sees("#trail", "leaf2")
	b.enter("#search", "nothing")
	b.sees("#matches", "No host, switch or cable")
	f := synthetic.Draw(drawing)
	b.enter("#search", f.Devices[0].GUID.String()+"\r")
	b.sees("#pick", f.Label(0))

	b.enter("#search", "spine\r")
	b.sees("#pick", "8 nodes under 1 switch")
	b.press(kb.ArrowDown, kb.ArrowRight, kb.ArrowRight, kb.ArrowRight, kb.ArrowRight, kb.ArrowLeft)
	b.sees("#pick", "leaf2")
	b.press(kb.Enter)
	b.sees("#trail", "leaf2")
	b.press(kb.ArrowDown, kb.ArrowRight)
	b.sees("#pick", "n4")
	if b.press(kb.Escape); b.hasRing() {
		t.Error("the ring outlasts Escape")
	}
}

func TestWebFollowsAStoreAndListsEveryFault(t *testing.T) {
	t.Parallel()
	w := newWorkstation(t, "none")
	w.env = append(w.env, "SLURM_CONF="+w.path("absent.conf"))
	store := func(drawing string) {
		w.write("fabric.txt", drawnFabric(t, drawing))
		w.expect("topo-rebuild --from fabric.txt --db my.db --force", 0)
	}
	store("leaf0: n0a n0b")
	b := openPage(t, startWeb(t, w.command("sfabric", "web", "--db", "my.db")))
	b.sees("#figures", "2 nodes")

	drawing := ""
	for leaf := range 210 {
		drawing += fmt.Sprintf("leaf%d: n%[1]da n%[1]db n%[1]dc@1xHDR\nspine: leaf%[1]d\n", leaf)
	}
	store(drawing)
	b.sees("#faults-card", "Faults (210)", "10 left")
	b.click("#faults .quiet")
	if rows := evaluate[int](b, `document.querySelectorAll('#faults .row').length`); rows != 210 {
		t.Errorf("the list has %d faults", rows)
	}
	b.click("#faults .row:last-child")
	if b.sees("#pick", "1xHDR", "Fix: reseat"); !b.hasRing() {
		t.Error("the map does not show the fault")
	}
}
