package sim_test

import (
	"cmp"
	"crypto/x509"
	"encoding/json"
	"strings"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
)

// issuerKind is what the leaves of a history are under.
type issuerKind struct {
	name string
	// add creates the issuer and all above it.
	add func(*history) cmmeta.IssuerReference
	// change replaces a CA as its owner would. It is nil if there is no CA.
	change func(*rapid.T, *history)
	// distrust asks for all present roots to be dropped.
	distrust func(*rapid.T, *history)
}

// The names of the CAs that are Certificates, and of the certlet issuer.
const (
	root          = "root"
	intermediate  = "intermediate"
	certletIssuer = "own"
)

var anyKey = rapid.SampledFrom([]keyChoice{newKey, sameKey})

// The CAs' lifetimes are short enough for them to come due within a history.
var issuerKinds = []issuerKind{
	{
		name:     "selfSigned",
		add:      func(h *history) cmmeta.IssuerReference { return h.addSelfSignedIssuer() },
		distrust: func(t *rapid.T, h *history) { h.distrustSelfSigned(anyLeaf.Draw(t, "leaf")) },
	},
	{
		name: "hand-kept",
		add: func(h *history) cmmeta.IssuerReference {
			h.handKeptRoot = h.swapCA(3*365*day, newKey)
			return h.addCAIssuer(handKept)
		},
		change: func(t *rapid.T, h *history) {
			lifetime := rapid.SampledFrom([]time.Duration{35 * time.Second, time.Hour, 100 * day, 3650 * day}).Draw(t, "lifetime")
			h.caRunsOut = h.caRunsOut || lifetime <= 100*day
			choice := anyKey.Draw(t, "key")
			h.handKeptRoot = h.swapCA(lifetime, choice)
			if choice == newKey {
				h.addCause(leaves...)
			}
		},
		distrust: func(_ *rapid.T, h *history) {
			old := pki.Fingerprint(h.handKeptRoot)
			h.handKeptRoot = h.swapCA(3650*day, newKey)
			for _, name := range leaves {
				h.distrust(h.certificate(name), []string{old})
			}
		},
	},
	{
		name:     "root",
		add:      func(h *history) cmmeta.IssuerReference { return h.addRoot() },
		change:   renewAnyCA,
		distrust: func(_ *rapid.T, h *history) { h.distrustSelfSigned(root) },
	},
	{
		name: "intermediate",
		add: func(h *history) cmmeta.IssuerReference {
			h.certificates = append(h.certificates, intermediate)
			return h.addCA(intermediate, h.addRoot(), 200*day)
		},
		change:   renewAnyCA,
		distrust: func(_ *rapid.T, h *history) { h.distrustSelfSigned(root) },
	},
	{
		name:     "certlet",
		add:      func(h *history) cmmeta.IssuerReference { return h.addCertletIssuer() },
		change:   func(_ *rapid.T, h *history) { h.rotate() },
		distrust: func(_ *rapid.T, h *history) { h.distrustCertletRoots() },
	},
}

func (h *history) addRoot() cmmeta.IssuerReference {
	h.certificates = append(h.certificates, root)
	return h.addCA(root, h.addSelfSignedIssuer(), 500*day)
}

// renewAnyCA also settles whether that CA's scheduled renewals keep its key.
func renewAnyCA(t *rapid.T, h *history) {
	name := rapid.SampledFrom(h.certificates[len(leaves):]).Draw(t, "CA")
	policy := cmapi.RotationPolicyAlways
	if anyKey.Draw(t, "key") == sameKey {
		policy = cmapi.RotationPolicyNever
	}
	h.editCertificate(name, func(crt *cmapi.Certificate) { crt.Spec.PrivateKey.RotationPolicy = policy })
	h.askForRenewal(name)
}

// rotate does what `certlet rotate` does.
func (h *history) rotate() {
	issuer := &certletv1.CertletIssuer{ObjectMeta: named(certletIssuer)}
	h.Edit(issuer, func() {
		if signing := signingRoot(issuer); signing != "" {
			metav1.SetMetaDataAnnotation(&issuer.ObjectMeta, certletv1.RotateAnnotation, signing)
			h.addCause(certletIssuer)
		}
	})
}

// distrustCertletRoots does what `certlet rotate --distrust` does.
func (h *history) distrustCertletRoots() {
	issuer := &certletv1.CertletIssuer{ObjectMeta: named(certletIssuer)}
	h.Read(issuer)
	var fingerprints []string
	for _, root := range issuer.Status.Roots {
		fingerprints = append(fingerprints, root.Fingerprint)
	}
	h.distrust(issuer, fingerprints)
}

// distrustSelfSigned does what `certlet renew --distrust` does.
func (h *history) distrustSelfSigned(name string) {
	var stored struct{ Previous []struct{ Root []byte } }
	h.must(json.Unmarshal([]byte(cmp.Or(h.secret(name).Annotations[certletv1.RootsAnnotation], "{}")), &stored))
	var fingerprints []string
	for _, previous := range stored.Previous {
		fingerprints = append(fingerprints, pki.Fingerprint(&x509.Certificate{Raw: previous.Root}))
	}
	for _, own := range h.parse(h.secret(name).Data[corev1.TLSCertKey]) {
		fingerprints = append(fingerprints, pki.Fingerprint(own))
	}
	h.distrust(h.certificate(name), fingerprints)
}

func (h *history) distrust(owner client.Object, fingerprints []string) {
	if len(fingerprints) == 0 {
		return // the command would refuse
	}
	h.Edit(owner, func() {
		asked := owner.GetAnnotations()[certletv1.DistrustAnnotation] + "," + strings.Join(fingerprints, ",")
		owner.SetAnnotations(labels.Merge(owner.GetAnnotations(), labels.Set{certletv1.DistrustAnnotation: asked}))
	})
	h.distrusted = append(h.distrusted, fingerprints...)
	h.addCause(owner.GetName())
}

// signingRoot is a fingerprint, or empty if the status shows none.
func signingRoot(issuer *certletv1.CertletIssuer) string {
	for _, root := range issuer.Status.Roots {
		if root.State == certletv1.RootSigning {
			return root.Fingerprint
		}
	}
	return ""
}
