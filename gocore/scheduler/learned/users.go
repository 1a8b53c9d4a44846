package learned

import (
	"os/user"
	"strconv"
)

// Users gives the system's ids for users' names, and asks once for each that exists.
type Users map[string]uint32

// UID may wait for a directory server. It takes a number too, which is what Slurm
// prints for a user with no name.
func (u Users) UID(name string) (uid uint32, known bool) {
	if uid, known = u[name]; known {
		return uid, true
	}
	id := name
	if account, err := user.Lookup(name); err == nil {
		id = account.Uid
	}
	number, err := strconv.ParseUint(id, 10, 32)
	if err != nil {
		return 0, false
	}
	u[name] = uint32(number)
	return u[name], true
}
