package tests

import (
	"bytes"
	"compress/gzip"
	"strings"
	"testing"
)

const twoLeaves = "- leaf1 SW - n1 - CA 1 HDR 200G\n- leaf2 SW - n2 - CA 1 HDR 200G\n- leaf1 SW - leaf2 - SW 2 HDR 200G\n"

// tenGigabytes is a gzip of about 10 to 30 MB that holds the first line, and then the other over and over.
func tenGigabytes(first, repeated string) string {
	member := func(text string) string {
		var packed bytes.Buffer
		zip := gzip.NewWriter(&packed)
		_, _ = zip.Write([]byte(text))
		_ = zip.Close()
		return packed.String()
	}
	return member(first) + strings.Repeat(member(strings.Repeat(repeated, 10_000_000/len(repeated))), 1000)
}

func TestAGzipWithNoEndIsRefusedUnderACap(t *testing.T) {
	t.Parallel()
	w := newWorkstation(t, "n[1-2]")
	w.write("fabric", twoLeaves)
	// A gibibyte of data and a minute of CPU are far more than a refusal takes, and far less than a reading would.
	w.write("capped", "#!/bin/sh\nulimit -d 1048576 && ulimit -t 60 && exec "+w.command("sfabric").Path+" \"$@\"\n")
	for _, c := range []struct{ command, first, repeated string }{
		{"topo show --from", twoLeaves, "- leaf1 SW - n1 - CA 1 HDR 200G\n"},
		{"topo show --from", `Switch 8 "S-0000000000000010" # "leaf1"` + "\n", "# a comment of some length\n"},
		{"topo show --from fabric --routes", "", "Dear all, this is no table\n"},
		{"simulate --from fabric --trace", "JobID|Submit|Elapsed|NNodes\n", "1|2027-01-31T08:00:00|01:00:00|2\n"},
		{"simulate --from fabric --trace", "", "1 0 0 3600 2 -1 -1 2 7200 -1 1 1 1 -1 1 1 -1 -1\n"},
	} {
		w.write("big.gz", tenGigabytes(c.first, c.repeated))
		w.expect("./capped "+c.command+" big.gz", 1, "unpacks to over 200 times its size")
	}
}

func TestCommandsSayWhyAFabricHasNoHosts(t *testing.T) {
	t.Parallel()
	w := newWorkstation(t, "n[1-2]")
	w.write("fabric", twoLeaves)
	w.write("fabric.toml", "[fabric]\nignore_fabrics = 'leaf2'")
	const cause = "ignore_fabrics leaves out every host"
	w.expect("sfabric place -N2 --from fabric", 1, cause)
	w.expect("sfabric topo export --from fabric", 1, cause)
	w.expect("sfabric check --from fabric", 2, cause)
}
