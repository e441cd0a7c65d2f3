package cycle

// HoldNothing lets the simulated day show what holds are for. No setting turns them off.
func (c *Cycle) HoldNothing() { c.holdAfter = maxPatience }
