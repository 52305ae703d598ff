package disk_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Two containers on one host may each mount the same files, and then do not see each other's flocks.
func TestAHolderOnAnotherMountIsNotTakenForDead(t *testing.T) {
	elsewhere, err := os.MkdirTemp("/dev/shm", "")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(elsewhere)
	leaveLock(t, filepath.Join(elsewhere, "lock"))
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(elsewhere)); err != nil {
		t.Fatal(err)
	}
	brief, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := take(brief, filepath.Join(dir, "lock")); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("it did not wait: %v", err)
	}
}
