package topology

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"sfabric/topology/hostlist"
)

// Label names a device for people.
func (f *Fabric) Label(device int32) string {
	d := f.Devices[device]
	if d.Kind == Switch && switchName(d.Description) != "" {
		return switchName(d.Description)
	}
	if d.Kind == Switch || (Naming{}).nameIn(d.Description) == "" {
		return d.GUID.String()
	}
	return d.Description
}

// PortLabel names a port for people: "leaf0[3]".
func (f *Fabric) PortLabel(e End) string { return fmt.Sprintf("%s[%d]", f.Label(e.Device), e.Port) }

// CableLabel names a cable for people: "leaf0[3] to n3 HCA-1[1]".
func (f *Fabric) CableLabel(c Cable) string { return f.PortLabel(c.A) + " to " + f.PortLabel(c.B) }

// SwitchesLabel names some switches after the first of them: "leaf0 and 7 more switches".
func (f *Fabric) SwitchesLabel(switches []int) string {
	first := slices.MinFunc(switches, func(a, b int) int { return CompareNames(f.Label(int32(a)), f.Label(int32(b))) })
	if len(switches) == 1 {
		return f.Label(int32(first))
	}
	return fmt.Sprintf("%s and %d more switches", f.Label(int32(first)), len(switches)-1)
}

// SwitchNames gives each switch a short name that no other has, by device.
func (f *Fabric) SwitchNames() []string {
	var names []string
	uses := map[string]int{}
	for _, d := range f.Devices {
		if d.Kind == Switch {
			names = append(names, switchName(d.Description))
			uses[names[len(names)-1]]++
		}
	}
	for i, name := range names {
		if name == "" || uses[name] > 1 {
			names[i] = fmt.Sprintf("%s-%016x", cmp.Or(name, "S"), uint64(f.Devices[i].GUID))
		}
	}
	return names
}

// managedSwitch matches "MF0;name:MQM8700/U1", and a director's "MF0;name:MCS8500/L01/U1".
var managedSwitch = regexp.MustCompile(`^MF\d+;(.*):[^/]*(/.*)?/U\d+$`)

func switchName(description string) string {
	if m := managedSwitch.FindStringSubmatch(description); m != nil {
		return m[1] + m[2]
	}
	if strings.Contains(description, "Mellanox Technologies") {
		return ""
	}
	return description
}

// CompareNames orders names as people do: n9 before n10.
func CompareNames(a, b string) int {
	same := 0
	for same < len(a) && same < len(b) && a[same] == b[same] {
		same++
	}
	digits := func(name string) int { return len(name) - same - len(strings.TrimLeft(name[same:], "0123456789")) }
	if x, y := digits(a), digits(b); x != y && (x > 0 && y > 0 || same > 0 && isDigit(a[same-1])) {
		return cmp.Compare(x, y)
	}
	return strings.Compare(a[same:], b[same:])
}

// HostList writes each name once, in order, as a Slurm host list.
func HostList(names []string) string {
	return hostlist.Compress(slices.Compact(slices.SortedFunc(slices.Values(names), CompareNames)))
}

// serviceName matches the words that sites put in the names of their storage,
// login and management hosts.
var serviceName = regexp.MustCompile(`(?i)(^|[-_\d])(login|frontend|head|master|admin|mgmt|slurm|c?ufm|gateway|lnet|` +
	`storage|cache|nfs|nsd|gpfs|lustre|oss|mds|mgs|beegfs|gluster|swift|ai\d+x\d?)([-_\d]|$)`)

// GuessComputeNodes splits the hosts by their names, for when Slurm cannot say
// which are compute nodes. Names that most hosts have are those of compute nodes.
func (t *Tree) GuessComputeNodes() (compute, service []string) {
	serves := map[string]bool{} // the pattern is slow, and most names differ only in their digits
	for _, h := range t.Hosts {
		shape := strings.Map(zeroDigit, h.Name)
		if _, known := serves[shape]; !known {
			serves[shape] = serviceName.MatchString(shape)
		}
		if serves[shape] {
			service = append(service, h.Name)
		} else {
			compute = append(compute, h.Name)
		}
	}
	if len(service) >= len(compute) {
		return append(compute, service...), nil
	}
	return compute, service
}

func zeroDigit(r rune) rune {
	if '0' <= r && r <= '9' {
		return '0'
	}
	return r
}
