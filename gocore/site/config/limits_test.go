package config

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"pgregory.net/rapid"
)

// allocated counts all that f allocates, freed or not, so it bounds f's work too.
func allocated(f func()) (mebibytes uint64) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return (after.TotalAlloc - before.TotalAlloc) >> 20
}

func numberedKeys(count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "k%x=1\n", i)
	}
	return text.String()
}

func TestFilesPastTheLimitsAreRefusedCheaply(t *testing.T) {
	const tooDeep = "line 2: keys, tables and arrays nest more than 8 deep"
	for name, file := range map[string]struct{ text, want string }{
		"dotted key":       {strings.Repeat("a.", 30000) + "a = 1", tooDeep},
		"quoted key":       {strings.Repeat(`"" . `, 30000) + "a = 1", tooDeep},
		"table":            {"[" + strings.Repeat("a.", 30000) + "a]", tooDeep},
		"array of tables":  {"[[" + strings.Repeat("a.", 30000) + "a]]", tooDeep},
		"inline tables":    {"a=" + strings.Repeat("{a=", 4000) + "1" + strings.Repeat("}", 4000), tooDeep},
		"arrays":           {"a=" + strings.Repeat("[", 200000), tooDeep},
		"after a string":   {`a=["""\\"""", '#', ` + strings.Repeat("[", 200000), tooDeep},
		"long table name":  {"[" + strings.Repeat("a", 100000) + "]\n" + numberedKeys(15000), "line 2: a key, with the names of its tables, is longer than 256 bytes"},
		"one byte too big": {strings.Repeat("#", maxBytes), "larger than 256 KiB"},
	} {
		path := filepath.Join(t.TempDir(), FileName)
		write(t, path, "\n"+file.text)
		expectCheapRefusal(t, name, path, file.want)
	}

	huge := filepath.Join(t.TempDir(), FileName)
	write(t, huge, "")
	if err := os.Truncate(huge, 500<<20); err != nil {
		t.Fatal(err)
	}
	expectCheapRefusal(t, "500 MiB", huge, "larger than 256 KiB")
}

func expectCheapRefusal(t *testing.T, name, path, want string) {
	t.Helper()
	for _, read := range []func(string) (*Config, error){Read, ReadServe} {
		var err error
		if spent := allocated(func() { _, err = read(path) }); spent > 64 {
			t.Errorf("%s took %d MiB", name, spent)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %.200v, want %s", name, err, want)
		}
	}
}

// Strings and comments are full of what would be nesting outside them.
func TestTheDepthIsThatOfTheLibrarysKeys(t *testing.T) {
	word := rapid.SampledFrom([]string{`a`, `b-1`, `"a.b"`, `'[#'`, `"\"{"`, `'\'`})
	value := rapid.SampledFrom([]string{
		`1.5`, `"\\"`, `'[[[[[[[[[['`, "\"\"\"\n[a.a.a.a.a.a.a.a.a]\\\"\"\"\"\"", "'''\n{{{{{{{{{'''''", `""`, "1979-05-27T07:32:00.5Z",
	})
	rapid.Check(t, func(t *rapid.T) {
		key := func() string { return strings.Join(rapid.SliceOfN(word, 1, 4).Draw(t, "key"), " . ") }
		nested := value.Draw(t, "value")
		for range rapid.IntRange(0, 2).Draw(t, "inline tables") {
			nested = fmt.Sprintf("{x = %s, %s = %s}", value.Draw(t, "value"), key(), nested)
		}
		text := fmt.Sprintf("x = %s # it's [[[[[[[[[\r\n[%s]\n%s = %s\n", value.Draw(t, "value"), key(), key(), nested)
		meta, err := toml.Decode(text, new(any))
		if err != nil {
			t.Fatal(err)
		}
		depth := 0
		for _, key := range meta.Keys() {
			depth = max(depth, len(key))
		}
		if _, err := splitWithinLimits(text); (err != nil) != (depth > maxDepth) {
			t.Fatalf("%s\nis %d deep and gave %v", text, depth, err)
		}
	})
}

// rulesWith has 2,000 rules of four lines. The last line of rule 700 is line 2,800.
func rulesWith(line string) string {
	const rule = "[[rule]]\naccount = 'physics'\nname = 'traffic*'\n"
	return strings.Repeat(rule+"traffic = 'halo'\n", 699) + rule + line + "\n" + strings.Repeat(rule+"traffic = 'halo'\n", 1300)
}

func TestOneTypoAmongManyRulesIsFoundInAFewPasses(t *testing.T) {
	onePass := allocated(func() {
		if _, err := Parse(rulesWith("")); err != nil {
			t.Fatal(err)
		}
	})
	for _, typo := range []string{"a = 'halo'", "traffic = 'hallo'", "traffic = halo", "uses = ['io']", "profile = 'none'"} {
		var err error
		if spent := allocated(func() { _, err = Parse(rulesWith(typo)) }); spent > 20*onePass {
			t.Errorf("%s took %d MiB, and a good file %d", typo, spent, onePass)
		}
		if err == nil || !strings.Contains(err.Error(), "line 2800 ") {
			t.Errorf("%s gave %v, want line 2800", typo, err)
		}
	}
}

func BenchmarkParse(b *testing.B) {
	for name, text := range map[string]string{
		"2000 rules":         rulesWith(""),
		"2000 rules, a typo": rulesWith("a = 'halo'"),
		"at every limit":     "[" + strings.Repeat(strings.Repeat("a", 35)+".", 6) + "a]\n" + numberedKeys(32000),
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, _ = Parse(text)
			}
		})
	}
}
