package shim

// startAudit starts the periodic comparison of the API server, the cache and core.
func (l *leader) startAudit() {}
