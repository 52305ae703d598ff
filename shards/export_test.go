package shards

import (
	"os"
	"testing"
)

// SkipSyncs spares a test the waits for the disk. Each sync can still be made to fail.
func SkipSyncs(t *testing.T) {
	syncToDisk = func(*os.File) error { return nil }
	t.Cleanup(func() { syncToDisk = (*os.File).Sync })
}

// InjectFault lets tests in other packages fail changes to the disk.
func InjectFault(fault func(operation, name string) error) { injectFault = fault }
