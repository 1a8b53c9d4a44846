package config

import (
	"os"
	"reflect"
	"regexp"
	"testing"
)

// keysOf lists the last word of every key in a table and in the tables below it.
func keysOf(table reflect.Type) (keys []string) {
	switch table.Kind() {
	case reflect.Map, reflect.Slice:
		return keysOf(table.Elem())
	case reflect.Struct:
		for field := range table.Fields() {
			if key := field.Tag.Get("toml"); key != "" {
				keys = append(keys, key)
			} else if !field.Anonymous {
				continue
			}
			keys = append(keys, keysOf(field.Type)...)
		}
	}
	return keys
}

func TestTheReferenceAndTheExampleHaveEveryKey(t *testing.T) {
	for path, pattern := range map[string][2]string{
		"../../../docs/configuration.md": {"`[^` ]*\\b", "\\b[^` ]*`"},
		"../../../etc/fabric.toml":       {`(^|[\s#.\[])`, `( =|[.\]])`},
	} {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, key := range keysOf(reflect.TypeFor[Config]()) {
			if isLevel := len(key) == 1; !isLevel && !regexp.MustCompile(pattern[0]+key+pattern[1]).Match(text) {
				t.Errorf("%s lacks the key %s", path, key)
			}
		}
	}
}
