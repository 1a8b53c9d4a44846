package replay

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"strings"
	"testing"

	"sfabric/gocore/site/config"
)

const (
	swfLog = `; MaxNodes: 2000
; MaxProcs: 8000
2 160 0 93600 4096 -1 -1 4096 -1 -1 1 1 1 1 1 1 -1 -1
1 100 5 90 -1 -1 -1 7 600 -1 1 1 1 1 1 1 -1 -1
3 170 -1 -1 -1 -1 -1 4 600 -1 5 1 1 1 1 1 -1 -1
`
	sacctLog = `JobID|Submit|Elapsed|NNodes|Timelimit|QOS|JobName
1|2027-01-04T08:00:00|00:01:30|2|00:10:00|sl1|a|b
1.batch|2027-01-04T08:00:00|00:01:30|1|||batch
2_1|2027-01-04T08:01:00|1-02:00:00|1K|UNLIMITED|normal|"c
3|2027-01-04T08:02:00|00:00:00|1|Partition_Limit|normal|
`
	sacctTable = `$ sacct -o JobID,Submit,Start,End,AllocNodes,TimelimitRaw
JobID                     Submit               Start                 End AllocNodes TimelimitRaw
------------ ------------------- ------------------- ------------------- ---------- ------------
1            2027-01-04T08:00:00 2027-01-04T09:00:00 2027-01-04T09:01:30          2           10
2            2027-01-04T08:01:00 2027-01-04T09:00:00 2027-01-05T11:00:00       1024    UNLIMITED
3            2027-01-04T08:02:00             Unknown             Unknown          0           10
`
)

func TestReadLog(t *testing.T) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	must(w.Write([]byte(swfLog)))
	must(0, w.Close())
	for name, text := range map[string]string{
		"swf": swfLog, "gzipped": zipped.String(), "from Windows": "\ufeff" + strings.ReplaceAll(swfLog, "\n", "\r\n"),
		"sacct -P": sacctLog, "sacct -p": strings.ReplaceAll(sacctLog, "\n", "|\n"), "sacct": sacctTable,
	} {
		log, err := ReadLog(strings.NewReader(text), 0)
		got := fmt.Sprint(log.NeverRan)
		for _, job := range log.Jobs {
			got += fmt.Sprintf("; %v %v %v %v", job.Submit, job.Work, job.Nodes, job.Limit)
		}
		if want := "1; 0 90 2 10m0s; 60 93600 1024 0s"; err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, want)
		}
	}
}

func TestBadLogsSayWhy(t *testing.T) {
	for text, want := range map[string]string{
		"":                            "neither",
		"1|2027-01-04T08:00:00|90|2":  "header line",
		"JobID|Elapsed|NNodes\n1|2|3": "no column Submit",
		swfLog[:len(swfLog)-12]:       "line 5: an SWF record has 18 fields",
		"; MaxNodes: 4\n":             "no job that ran",
		strings.Replace(swfLog, "93600", "1e99", 1):                     "line 3: a job of",
		strings.Replace(sacctLog, "2027-01-04T08:01", "01/04 08:01", 1): `line 4: submit is "01/04 08:01:00"`,
		strings.Replace(sacctLog, "1K", "1.024", 1):                     "not a number of nodes",
	} {
		if _, err := ReadLog(strings.NewReader(text), 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestSacctJobsFollowTheConfiguration(t *testing.T) {
	jobs := must(ReadLog(strings.NewReader(sacctLog), 0)).Jobs
	Assume(jobs, must(config.Parse("[[rule]]\nname = 'a|b'\ntraffic = 'halo'")), nil, 1)
	if jobs[0].Level != 1 || jobs[0].Traffic != "halo" || jobs[1].Level != 3 {
		t.Errorf("by QoS and rule: %+v", jobs)
	}
	if Assume(jobs, config.Default(), &Mix{0, 0, 0, 1, 0}, 1); jobs[0].Level != 4 || jobs[1].Level != 4 {
		t.Errorf("by a mix: %+v", jobs)
	}
}
