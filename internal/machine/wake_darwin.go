package machine

// WakeWhenOrphaned does nothing: macOS has no signal for a parent's death.
func WakeWhenOrphaned() {}
