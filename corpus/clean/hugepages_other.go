//go:build !linux

package clean

func adviseHuge([]shortEntry) {}
