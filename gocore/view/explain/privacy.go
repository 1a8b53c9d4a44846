package explain

import (
	"context"
	"os/user"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sfabric/gocore/site/slurm"
)

var privateJobs = regexp.MustCompile(`(?mi)^PrivateData\s*=.*\bjobs\b`)

// maySee reports whether Slurm shows a user the jobs of others in an account or,
// for "", in every account. The history holds running and ended jobs, so the
// PrivateData of slurmctld and of slurmdbd both count. In doubt it says no.
func maySee(ctx context.Context, uid uint32, account string) bool {
	var client slurm.Client
	settings, err := client.Run(ctx, "scontrol", "show", "config")
	if err != nil {
		return false
	}
	if !strings.Contains(settings, "accounting_storage/slurmdbd") {
		return !privateJobs.MatchString(settings)
	}
	// sacctmgr leaves out slurmdbd's part, and still succeeds, if that is down.
	accounting, err := client.Run(ctx, "sacctmgr", "show", "config")
	if err != nil || !strings.Contains(accounting, "DbdHost") {
		return false
	}
	return !privateJobs.MatchString(settings+accounting) || oversees(ctx, uid, account)
}

// oversees reports whether a user is an operator, or the account's coordinator.
func oversees(ctx context.Context, uid uint32, account string) bool {
	who, err := user.LookupId(strconv.FormatUint(uint64(uid), 10))
	if err != nil {
		return false
	}
	row, err := slurm.Client{}.Run(ctx, "sacctmgr", "--noheader", "--parsable2", "show", "user",
		"withcoord", "where", "name="+who.Username, "format=adminlevel,coordinators")
	level, coordinated, _ := strings.Cut(strings.TrimSpace(row), "|")
	return err == nil && (level == "Operator" || level == "Administrator" ||
		account != "" && slices.Contains(strings.Split(coordinated, ","), account))
}
