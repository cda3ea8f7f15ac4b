//go:build !linux

package duck

import (
	"os"
	"syscall"
)

// pinLock makes a reader's lock on a file last until unpinLock. See pin_linux.go for why.
// On macOS and the BSDs, flock belongs to the open file description and excludes POSIX locks.
func pinLock(path string, mode Mode) *os.File {
	if mode == ReadWrite {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	renewReadLock(file)
	return file
}

func renewReadLock(file *os.File) { _ = syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) }

func unpinLock(file *os.File) { _ = file.Close() }
