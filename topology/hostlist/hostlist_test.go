package hostlist

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestExpand(t *testing.T) {
	for list, want := range map[string]string{
		"n[08-10,3],login": "n08 n09 n10 n3 login",
		"r[1-2]n[1-2]-ib":  "r1n1-ib r1n2-ib r2n1-ib r2n2-ib",
		"a b\n":            "a b",
	} {
		if got, err := Expand(list); err != nil || strings.Join(got, " ") != want {
			t.Errorf("Expand(%q) = %v, %v; want %s", list, got, err, want)
		}
	}
	for _, list := range []string{"n[1", "n1]", "n[3-1]", "n[a]", "n[0-99999999999]"} {
		if _, err := Expand(list); err == nil {
			t.Errorf("Expand(%q) passed", list)
		}
	}
}

func TestAListPastTheLimitsIsRefusedBeforeItIsExpanded(t *testing.T) {
	long := strings.Repeat("n", 200)
	for list, want := range map[string]string{
		long + "[1-999999999]":                           "more than 524288 names",
		"a[1-999]b[1-999]c[1-999]":                       "more than 524288 names",
		"a[1-300000],b[1-300000]":                        "more than 524288 names",
		"n[0-9223372036854775807,0-9223372036854775807]": "more than 524288 names",
		long + "[1-200000]":                              "more than 32768 KiB",
		long + long + "[1-2]":                            "longer than 255 bytes",
		"n[" + strings.Repeat("0", 999) + "-9]":          "longer than 255 bytes",
		"n" + strings.Repeat("[1]", 40000):               "longer than 255 bytes",
	} {
		var err error
		if allocations := testing.AllocsPerRun(1, func() { _, err = Expand(list) }); allocations > 1000 {
			t.Errorf("%.40s took %v allocations", list, allocations)
		}
		if err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 200 {
			t.Errorf("%.40s gave %v, want %s", list, err, want)
		}
	}
	if names, err := Expand("rack[001-512]node[0001-1024]"); err != nil || len(names) != MaxHosts || names[1025] != "rack002node0002" {
		t.Errorf("a list at the limit gave %d names, %v", len(names), err)
	}
}

func TestCompress(t *testing.T) {
	const want = "n[9-11,013],login,m1"
	if got := Compress(strings.Fields("n9 n10 n11 n013 login m1")); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestCompressedListsExpandToTheSameNames(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOf(rapid.StringMatching(`(n|r1n)[019]{0,2}`)).Draw(t, "names")
		if got, err := Expand(Compress(names)); err != nil || !slices.Equal(got, names) {
			t.Fatalf("%s gave %v, %v", Compress(names), got, err)
		}
	})
}
