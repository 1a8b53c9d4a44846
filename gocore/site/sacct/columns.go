package sacct

import (
	"regexp"
	"strings"
)

// column says what the cells under one name can hold.
type column struct {
	name string // in lower case
	// free is set if the cell can hold anything, the delimiter and newlines too.
	free bool
	// shape matches every cell, for a column that sacct formats itself.
	shape *regexp.Regexp
	// named is set if the cell is one of a few names that the site has chosen.
	named bool
	// list is set if the cell can hold commas.
	list bool
}

// columns has those of Slurm 22.05 to 26.05 that help to find a row's cells.
var columns = func() map[string]column {
	all := map[string]column{}
	add := func(c column, names string) {
		for name := range strings.FieldsSeq(strings.ToLower(names)) {
			c.name = name
			all[name] = c
		}
	}
	shaped := func(pattern string) column { return column{shape: regexp.MustCompile(`^(?i:` + pattern + `)$`)} }
	add(column{free: true}, `AdminComment Comment Constraints Container Extra JobName Licenses
		StdErr StdIn StdOut SubmitLine SystemComment WCKey WorkDir`)
	add(column{named: true}, `Account Cluster Group Partition QOS User`)
	add(column{list: true}, `AllocTRES Flags NodeList ReqTRES TRESUsageInAve TRESUsageInMax TRESUsageInMin TRESUsageInTot
		TRESUsageOutAve TRESUsageOutMax TRESUsageOutMin TRESUsageOutTot`)
	add(shaped(`\d+([_+.].*)?`), `JobID JobIDRaw`)
	add(shaped(`[\d.]+K?`), `NNodes`)
	add(shaped(`([\d.]+[KMGTP]?)?`), `AllocCPUS AllocNodes AssocID ConsumedEnergy ConsumedEnergyRaw CPUTimeRAW DBIndex
		ElapsedRaw GID NCPUS NTasks Priority QOSRAW ReqCPUS ReqNodes Restarts UID WCKeyID`)
	add(shaped(`.*\d.*\d:\d\d.*|\d{9,}|Unknown|None`), `Eligible End Start Submit`)
	add(shaped(`((\d+-)?\d+(:\d+)+(\.\d+)?|INVALID)?`), `AveCPU CPUTime Elapsed MinCPU Planned Reserved Suspended SystemCPU TotalCPU UserCPU`)
	add(shaped(`[\d:.-]*|UNLIMITED|INVALID|Partition_Limit`), `Timelimit TimelimitRaw`)
	add(shaped(`(\d+:\d+)?`), `DerivedExitCode ExitCode`)
	add(shaped(`(?-i:[A-Z_]+)( by \d+)?`), `State`)
	add(shaped(`((Cyclic|Block|Plane|Arbitrary|Unknown|[BC](Block|Cyclic|FCyclic)).*)?`), `Layout`)
	return all
}()

// fits reports whether text can be the whole of a cell that is not free.
func (c column) fits(text string) bool {
	return !strings.Contains(text, "\n") && (c.shape == nil || c.shape.MatchString(strings.TrimSpace(text)))
}

// maxKnownNames is far above the accounts, users and QoS of any site.
const maxKnownNames = 100_000

// knownNames holds pairs of a named column and a name that is known to belong in it.
type knownNames map[[2]string]bool

func (k knownNames) has(column, name string) bool { return k[[2]string{column, name}] }

func (k knownNames) add(column, name string) {
	if name != "" && len(name) <= 128 && len(k) < maxKnownNames && !k.has(column, name) {
		k[[2]string{column, strings.Clone(name)}] = true
	}
}
