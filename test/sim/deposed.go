package sim

// Pause freezes the process, as SIGSTOP would, and starts a successor. The frozen
// one is now deposed: it keeps its queue, memory and caches, and the changes that
// it misses pile up. It takes the place of one that was deposed earlier.
//
// There is no Lease, so nothing fences a deposed process. That leaves the second
// line of defence to be tested: what a pass checks before it writes.
func (c *Cluster) Pause() {
	c.deposed = c.process
	c.process = c.startProcess()
}

// StepDeposed has the deposed process make its next pass that is due now, and
// reports whether there was one. Its caches stay as they are, even as to its own
// writes. Hold and HoldCaches apply only to the successor.
func (c *Cluster) StepDeposed() bool {
	return c.deposed != nil && c.step(c.deposed, nil, func() {})
}

// CatchUpDeposed shows the deposed process, if there is one, the changes that it
// has missed to objects of these kinds, such as "Secret", or to all if none is
// named. Each kind has its own watch, so one can be far ahead of another.
func (c *Cluster) CatchUpDeposed(kinds ...string) {
	if c.deposed != nil {
		c.deposed.catchUp(kinds...)
	}
}

// EndDeposed ends the deposed process, if there is one.
func (c *Cluster) EndDeposed() { c.deposed = nil }
