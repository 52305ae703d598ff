package shards

// InjectFault lets tests in other packages fail changes to the disk.
func InjectFault(fault func(operation, name string) error) { injectFault = fault }
