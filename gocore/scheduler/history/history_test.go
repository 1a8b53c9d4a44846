package history

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sfabric/gocore/scheduler/place"
)

func start(job uint32, nodes int, gbps float64) Record {
	return Record{Job: job, Level: 1, NodeCount: nodes, Started: time.Unix(int64(job)*100, 0), Chosen: &place.Candidate{Gbps: gbps}}
}

func mustAppend(t *testing.T, path string, keep int, records ...Record) {
	t.Helper()
	if err := Append(path, records, keep); err != nil {
		t.Fatal(err)
	}
}

func TestItKeepsTheNewestStartsPrivately(t *testing.T) {
	path := filepath.Join(t.TempDir(), "odd ?#% name.db")
	task := start(3, 2, 50)
	task.ArrayJob, task.ArrayTask = 9, 0
	mustAppend(t, path, 3, start(1, 2, 50), start(2, 2, 50), task)
	mustAppend(t, path, 3, start(2, 2, 100))
	for text, want := range map[string]float64{"1": 0, "2": 100, "9_0": 50, "9_1": 0} {
		id, _ := ParseJobID(text)
		if r, err := Find(path, id); err != nil || (r == nil) != (want == 0) || r != nil && r.Chosen.Gbps != want {
			t.Errorf("job %s: %+v, %v; want %v Gb/s", text, r, err, want)
		}
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("others may read it: %v, %v", info, err)
	}
}

func TestSumWeighsByNodes(t *testing.T) {
	path := filepath.Join(t.TempDir(), FileName)
	shadowed := start(2, 6, 200)
	shadowed.Shadow, shadowed.AskedGbps, shadowed.ShortfallGbps = &Alternative{Candidate: place.Candidate{Gbps: 400}}, 400, 200
	mustAppend(t, path, 9, start(1, 2, 100), shadowed, start(3, 1, 10))
	want := Totals{From: time.Unix(100, 0), Level: 1, Jobs: 2, Gbps: 175, AskedGbps: 400, Short: 1, ShadowJobs: 1, StockGbps: 200, ShadowGbps: 400}
	if got, err := Sum(path, time.Time{}, 0); err != nil || len(got) != 1 || got[0] != want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	if got, err := Sum(path, time.Time{}, time.Minute); err != nil || len(got) != 2 || got[1].From.Unix() != 180 {
		t.Errorf("by the minute: %+v, %v", got, err)
	}
}

func TestACorruptFileIsSetAsideAndANewerOneLeftAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), FileName)
	if err := os.WriteFile(path, []byte(strings.Repeat("noise", 999)), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := Append(path, nil, 1); err == nil || !strings.Contains(err.Error(), ".corrupt") {
		t.Fatalf("got %v", err)
	}
	mustAppend(t, path, 1, start(1, 2, 100))

	db, _ := open(path)
	if _, err := db.Exec("PRAGMA user_version = 2"); err != nil || db.Close() != nil {
		t.Fatal(err)
	}
	if err := Append(path, nil, 0); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("got %v", err)
	}
}
