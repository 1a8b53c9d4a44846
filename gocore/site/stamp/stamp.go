// Package stamp tells whether a file has changed. Files are polled, because NFS
// tells no one of a change made on another machine.
package stamp

import (
	"os"
	"syscall"
)

// File tells one state of a file from another. It is zero for a missing file.
type File struct {
	inode            uint64
	size             int64
	modified, status syscall.Timespec
}

// Of returns the file's present stamp.
func Of(path string) File {
	info, err := os.Stat(path)
	if err != nil {
		return File{}
	}
	s := info.Sys().(*syscall.Stat_t)
	return File{s.Ino, s.Size, s.Mtim, s.Ctim}
}
