package discover

import (
	"strings"
	"testing"
)

func TestDumpFtsIsRunAsIbnetdiscoverIs(t *testing.T) {
	for discover, want := range map[string]string{
		"ibnetdiscover": "dump_fts",
		"/opt/ofed/ibnetdiscover|-p|-C|mlx5_1|-P2|-o|8|--m_key=7|--ports|out.txt": "/opt/ofed/dump_fts|-C|mlx5_1|-P2|--m_key=7",
		"ssh|-C|login1|sudo|ibnetdiscover|--Ca|mlx5_0|--node-name-map|names":      "ssh|-C|login1|sudo|dump_fts|--Ca|mlx5_0",
		"ssh|login1|sudo /usr/sbin/ibnetdiscover -P 2":                            "ssh|login1|sudo|/usr/sbin/dump_fts|-P|2",
		"sh|-c|cat /saved/ibnetdiscover":                                          "",
		"discover.sh":                                                             "",
	} {
		got := ""
		for _, command := range DumpCommands([][]string{strings.Split(discover, "|")}) {
			got += strings.Join(command, "|")
		}
		if got != want {
			t.Errorf("%s: got %s", discover, got)
		}
	}
}
