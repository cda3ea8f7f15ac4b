package duck

import (
	"os"

	"golang.org/x/sys/unix"
)

// pinLock makes DuckDB's lock on a file last until unpinLock.
//
// DuckDB takes a POSIX lock, which ends when the process closes any descriptor of the file.
// A lock on an open file description ends only with that description, and keeps other processes out just as well.
// On a file system that refuses such locks, DuckDB's own lock is all there is.
func pinLock(path string, mode Mode) *os.File {
	flag, kind := os.O_RDONLY, int16(unix.F_RDLCK)
	if mode == ReadWrite {
		flag, kind = os.O_RDWR, unix.F_WRLCK
	}
	file, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return nil
	}
	// The two kinds of lock exclude each other even within a process, so DuckDB's gives up the first byte.
	_ = unix.FcntlFlock(file.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_UNLCK, Len: 1})
	_ = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: kind, Len: 1})
	return file
}

// renewReadLock takes DuckDB's lock again after a reader has closed the file. Unlike the pin, it shows which process holds it.
func renewReadLock(file *os.File) {
	_ = unix.FcntlFlock(file.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_RDLCK})
}

// unpinLock unlocks before it closes, because a child process that is just starting has a copy of the descriptor.
func unpinLock(file *os.File) {
	_ = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK})
	_ = file.Close()
}
