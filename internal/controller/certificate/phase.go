package certificate

import "github.com/certlet/certlet/internal/rotation"

// phase is where a pass leaves a Certificate. It is worked out afresh each time,
// and is not stored.
type phase int

const (
	// phaseBlocked: the spec is at fault, or the Secret is another object's. A certificate
	// that is there is left alone.
	phaseBlocked phase = iota
	// phaseWaiting: the issuer is absent or cannot sign, as while a chart is being applied. A
	// certificate that is there is left alone.
	phaseWaiting
	// phaseCurrent: there is no reason to replace the certificate.
	phaseCurrent
	// phaseTrusting: the next root is known and published, and its readers have yet to load it.
	phaseTrusting
	// phaseQueued: the CA has changed and its root is trusted, but other leaves are reissued first.
	phaseQueued
	// phaseIssuing: a certificate is due, and waits for its key, its request or its write.
	phaseIssuing
	// phaseFailed: the attempt to get a certificate failed, and is tried again after a
	// backoff if a certificate is still due.
	phaseFailed
	// phaseSwitching: the new chain is signed and its root is trusted, and is written in
	// this pass.
	phaseSwitching
)

// withoutIssuer reports whether the pass ended before it had an issuer that can sign.
func (p phase) withoutIssuer() bool { return p == phaseBlocked || p == phaseWaiting }

func phaseOf(in inputs, a attempt, step rotation.Result) phase {
	switch {
	case step.Switched:
		return phaseSwitching
	case step.InTrust():
		return phaseTrusting
	case in.trigger == nil:
		return phaseCurrent
	case a.queuedUntil.After(in.now):
		return phaseQueued
	case a.issuanceErr != nil:
		return phaseFailed
	default:
		return phaseIssuing
	}
}
