package sim_test

import (
	"crypto/x509"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/certlet/certlet/internal/pki"
)

var leaves = []string{"leaf-0", "leaf-1"}

// history is a world that checks the promises as things happen in it.
type history struct {
	*world
	issuer issuerKind
	began  time.Time
	// certificates lists the leaves, and then the CAs above them, nearest first.
	certificates []string
	handKeptRoot *x509.Certificate
	// certletRoot is the fingerprint that the certlet issuer last signed with.
	certletRoot string

	// roots has the root of each Certificate's present chain, which its ca.crt loses in a distrust.
	roots map[string]*x509.Certificate
	// served lists the chains that a server of each leaf may still hold.
	served map[string][]pki.Chain
	// distrusted lists the fingerprints of the roots that a user has asked to drop.
	distrusted []string
	// overdue lists those of them whose Retire deadline a jump of the clock has passed.
	overdue pki.Certificates
	// stuck is set while a Certificate is jammed, and until all has had time to recover.
	stuck bool
	// caRunsOut tells that a hand-kept CA has been given so short a life that leaves may get stuck.
	caRunsOut bool
	// issued counts the certificates of each Certificate, and the roots of the
	// certlet issuer. causes counts the events that are each worth one.
	issued, causes map[string]int
	secretWrites   int
}

func newHistory(t *rapid.T, issuer issuerKind, p path) *history {
	h := &history{
		world: newWorld(t, p), issuer: issuer, certificates: slices.Clone(leaves),
		roots: map[string]*x509.Certificate{}, served: map[string][]pki.Chain{}, issued: map[string]int{}, causes: map[string]int{},
	}
	h.began, h.OnWrite, h.ThinOutPolls = h.Now(), h.checkWrite, true
	ref := issuer.add(h)
	h.addLeaf(leaves[0], ref, leaves[0])
	// Operators point a target at the leaf's Certificate or at the root's.
	if slices.Contains(h.certificates, root) {
		h.addLeaf(leaves[1], ref, root)
	} else {
		h.addLeaf(leaves[1], ref, leaves[1])
	}
	return h
}

func (h *history) addCause(names ...string) {
	for _, name := range names {
		h.causes[name]++
	}
}

func (h *history) askForRenewal(name string) {
	h.renew(name)
	h.addCause(name)
}

func (h *history) isDistrusted(root *x509.Certificate) bool {
	return slices.Contains(h.distrusted, pki.Fingerprint(root))
}

// caHasLeft reports whether the root Certificate or the certlet issuer has switched away
// from old. That starts the deadline of a distrust, wherever the leaves are.
func (h *history) caHasLeft(old *x509.Certificate) bool {
	if present := h.roots[root]; present != nil {
		return !present.Equal(old)
	}
	return h.certletRoot != "" && h.certletRoot != pki.Fingerprint(old)
}

// signedBy lists the Certificates directly under one.
func (h *history) signedBy(name string) []string {
	switch i := slices.Index(h.certificates, name); {
	case i < len(leaves):
		return nil
	case i == len(leaves):
		return leaves
	default:
		return h.certificates[i-1 : i]
	}
}
