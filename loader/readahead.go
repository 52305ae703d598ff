package loader

// readAhead is what an order has asked to be downloaded.
type readAhead struct{}
