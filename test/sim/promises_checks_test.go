package sim_test

import (
	"bytes"
	"slices"
	"strings"
	"time"

	apiutil "github.com/cert-manager/cert-manager/pkg/api/util"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/test/sim"
)

const (
	// loadTime is what docs/reference/rotation.md gives an API server to load a bundle.
	loadTime = 2 * time.Second
	// longestRotation is more than any takes in which nothing is stuck.
	longestRotation = 30 * time.Minute
	// longestRetire is more than a Retire step takes whose deadline moves by the full hour.
	longestRetire = time.Hour + longestRotation
	// certletRootHalfLife is when a certlet issuer rotates by default.
	certletRootHalfLife = 365 * day
)

func (h *history) checkWrite(write sim.Change) {
	switch after := write.After.(type) {
	case *corev1.Secret:
		if slices.Contains(h.certificates, after.Name) {
			before, _ := write.Before.(*corev1.Secret)
			h.secretWrites++
			h.checkSecret(before, after)
		}
	case *admissionv1.ValidatingWebhookConfiguration:
		if roots := h.bundle(after.Name); len(roots) > rotation.MaxRoots {
			h.t.Fatalf("target %s has %d roots", after.Name, len(roots))
		}
	case *certletv1.CertletIssuer:
		if signing := signingRoot(after); signing != "" && signing != h.certletRoot {
			h.certletRoot = signing
			h.issued[certletIssuer]++
			h.addCause(leaves...)
		}
	}
}

// checkSecret judges a write of a Certificate's Secret. before may be nil.
func (h *history) checkSecret(before, after *corev1.Secret) {
	// Promise 3: what replaces a certificate is good.
	name := after.Name
	chain, err := chainIn(after)
	if err != nil {
		h.t.Fatalf("wrote a broken Secret %s: %v", name, err)
	}
	var old pki.Chain
	if before != nil {
		if bytes.Equal(before.Data[corev1.TLSCertKey], after.Data[corev1.TLSCertKey]) {
			return
		}
		old, err = chainIn(before)
		h.must(err)
	}
	h.roots[name] = chain.Root()
	isLeaf, host := slices.Contains(leaves, name), ""
	if isLeaf {
		host = dnsName(name)
	}
	if err := h.verify(chain, h.caCrt(name)[:1], host); err != nil {
		h.t.Fatalf("wrote a certificate for %s that its own first root rejects: %v", name, err)
	}
	if old == nil || !old.Leaf().Equal(chain.Leaf()) {
		h.issued[name]++
	}
	if old != nil && !bytes.Equal(old.Leaf().RawSubjectPublicKeyInfo, chain.Leaf().RawSubjectPublicKeyInfo) {
		h.addCause(h.signedBy(name)...)
	}
	if isLeaf {
		h.served[name] = append(h.served[name], chain)
		h.checkTrustCameFirst(name, old, chain)
	}
}

// checkTrustCameFirst is promise 1, for a leaf that has gone from old, which may
// be nil, to next.
func (h *history) checkTrustCameFirst(name string, old, next pki.Chain) {
	replacesWorking := h.hasTimeForTrust(name, old)
	if replacesWorking {
		if err := h.verify(next, h.bundle(name), dnsName(name)); err != nil {
			h.t.Fatalf("replaced the working certificate of %s with one that its target rejects: %v", name, err)
		}
	}
	// The leaves of one CA also verify each other, by their ca.crt. Only a certlet
	// issuer can still sign with the old root for a leaf that has no certificate.
	if h.issuer.change == nil || h.stuck || !replacesWorking && h.certletRoot == "" {
		return
	}
	for _, peer := range leaves {
		held, _ := chainIn(h.secret(peer))
		if peer == name || !h.hasTimeForTrust(peer, held) || old != nil && !held.Root().Equal(old.Root()) {
			continue
		}
		if err := h.verify(next, h.caCrt(peer), dnsName(name)); err != nil {
			h.t.Fatalf("gave %s a certificate that the ca.crt of %s rejects: %v", name, peer, err)
		}
	}
}

// hasTimeForTrust reports whether a leaf's chain, which may be nil, works now and
// for long enough that a Trust step would cause no outage.
func (h *history) hasTimeForTrust(name string, chain pki.Chain) bool {
	return chain != nil && chain.End().Sub(h.Now()) > loadTime && h.verify(chain, h.bundle(name), dnsName(name)) == nil
}

// checkTargets is the rest of promise 1: old roots stay until they expire or are
// distrusted. A target can be judged only when the injector has caught up.
func (h *history) checkTargets() {
	if !h.Idle(injectLoop) {
		return
	}
	for _, name := range leaves {
		h.served[name] = slices.DeleteFunc(h.served[name], func(chain pki.Chain) bool { return !h.Now().Before(chain.End()) })
		bundle := h.bundle(name)
		for _, chain := range h.served[name] {
			// Even a distrusted root stays until the leaf has left it, unless something is stuck or its time is up.
			if h.isDistrusted(chain.Root()) && (h.stuck || h.caRunsOut || h.overdue.Contains(chain.Root()) || !chain.Root().Equal(h.roots[name])) {
				continue
			}
			if err := h.verify(chain, bundle, dnsName(name)); err != nil {
				h.t.Fatalf("target %s rejects a certificate that a server may still hold: %v", name, err)
			}
		}
	}
}

// checkRestore is promise 2: with no status, no memory and new UIDs, no Secret is written.
func (h *history) checkRestore() {
	h.Run(0)
	for _, name := range h.certificates {
		if !h.busySince(name).IsZero() || h.certificate(name).Status.LastFailureTime != nil {
			return // an issuance is under way, or waits for its next attempt
		}
	}
	writes := h.secretWrites
	h.Restore()
	h.Run(0)
	for _, name := range h.certificates {
		if h.secretWrites != writes || !h.busySince(name).IsZero() {
			h.t.Fatalf("a restore led to %d writes, and %s is %+v", h.secretWrites-writes, name, h.certificate(name).Status.Conditions)
		}
	}
}

// checkAtRest is for when the loops have had an hour. Work that is left then was
// never woken.
func (h *history) checkAtRest() {
	h.checkTargets()
	h.checkIssuances()
	h.checkDistrusts()
	for _, name := range h.certificates {
		ready := h.condition(name, cmapi.CertificateConditionReady)
		if h.handKeptRoot != nil && !h.Now().Before(h.handKeptRoot.NotAfter) && strings.Contains(ready.Message, "Renew or replace the CA") {
			continue // the CA has expired, and the status says so
		}
		if ready.Reason != "Ready" {
			h.t.Fatalf("at rest %s is %s: %s", name, ready.Reason, ready.Message)
		}
		crt, since := h.certificate(name), h.busySince(name)
		if since.IsZero() && h.Now().After(crt.Status.RenewalTime.Time) || !since.IsZero() && h.Now().Sub(since) > longestRotation {
			h.t.Fatalf("at %s the renewal of %s is overdue: %+v", h.Now(), name, crt.Status)
		}
		if slices.Contains(leaves, name) {
			if err := h.verify(h.chain(name), h.bundle(name), dnsName(name)); err != nil {
				h.t.Fatalf("at rest target %s rejects its certificate: %v", name, err)
			}
		}
	}
}

// checkDistrusts is the promise on distrust, for when every distrust has had its time. The ca.crt of
// the Secrets named immutable cannot change.
func (h *history) checkDistrusts(immutable ...string) {
	for _, name := range h.certificates {
		if !slices.Contains(immutable, name) && slices.ContainsFunc(h.caCrt(name).Unexpired(h.Now()), h.isDistrusted) {
			h.t.Fatalf("the ca.crt of %s holds a distrusted root", name)
		}
		if slices.Contains(leaves, name) && slices.ContainsFunc(h.bundle(name).Unexpired(h.Now()), h.isDistrusted) {
			h.t.Fatalf("target %s holds a distrusted root", name)
		}
		// A twin of the root may keep a certificate working for as long as it cannot be reissued.
		if h.stuck && h.worksWithoutDistrustedRoots(name) {
			continue
		}
		if root := h.roots[name]; root != nil && h.isDistrusted(root) && h.condition(name, cmapi.CertificateConditionReady).Status != cmmeta.ConditionFalse {
			h.t.Fatalf("%s is Ready under a distrusted root", name)
		}
	}
}

// worksWithoutDistrustedRoots reports whether the other roots of a Secret's ca.crt accept its certificate.
func (h *history) worksWithoutDistrustedRoots(name string) bool {
	chain, err := chainIn(h.secret(name))
	return err == nil && h.verify(chain, h.caCrt(name).Without(h.isDistrusted), "") == nil
}

// checkIssuances is the rest of promise 2: nothing is issued without a cause.
func (h *history) checkIssuances() {
	check := func(name string, renewedEvery time.Duration) {
		if limit := 1 + h.causes[name] + int(h.Now().Sub(h.began)/renewedEvery); h.issued[name] > limit {
			h.t.Fatalf("%s had %d issuances, where %d have a cause", name, h.issued[name], limit)
		}
	}
	// A certlet issuer backdates what it signs, which brings each renewal forward.
	check(certletIssuer, certletRootHalfLife-pki.ClockSkew)
	for _, name := range h.certificates {
		check(name, apiutil.DefaultCertDuration(h.certificate(name).Spec.Duration)*2/3-pki.ClockSkew)
	}
}
