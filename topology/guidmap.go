package topology

import (
	"fmt"
	"io"
	"strings"
)

// ReadGUIDMap reads lines of a GUID and a host name. That covers the files of
// ibnetdiscover's --node-name-map, in which a name's first word is the host.
func ReadGUIDMap(r io.Reader) (map[GUID]string, error) {
	names := map[GUID]string{}
	return names, EachLine(r, func(text string) error {
		words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t,;=\"", r) })
		if len(words) == 0 || words[0][0] == '#' || strings.EqualFold(words[0], "guid") {
			return nil
		}
		guid, err := ParseGUID(words[0])
		switch {
		case err != nil:
			return err
		case len(words) < 2 || words[1][0] == '#':
			return fmt.Errorf("%v has no host name", guid)
		case names[guid] != "" && names[guid] != words[1]:
			return fmt.Errorf("%v is both %s and %s", guid, names[guid], words[1])
		}
		names[guid] = words[1]
		return nil
	})
}
