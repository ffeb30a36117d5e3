package certificate

import (
	"crypto"
	"crypto/x509"
	"errors"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/rotation"
)

// temporaryIssuer is the common name of the CA of a temporary certificate.
const temporaryIssuer = "cert-manager.local"

// content is what a leaf Secret holds, or is about to.
type content struct {
	keyPEM, certPEM, caPEM []byte

	// unreadable says why the files are no key pair. If it is set, chain is nil.
	unreadable *problem.Problem
	chain      pki.Chain
	key        crypto.Signer
	selfSigned bool
	// cas is ca.crt. root is the one of them that counts as the Secret's own, or
	// nil, and anchored tells whether the chain really leads to it.
	cas      pki.Certificates
	root     *x509.Certificate
	anchored bool

	owner   string // the Certificate that it was issued for
	issuer  cmmeta.IssuerReference
	record  *record
	history rotation.RootHistory
}

// readSecret takes nil for a Secret that does not exist.
func readSecret(secret *corev1.Secret) content {
	if secret == nil {
		return content{unreadable: problem.New("DoesNotExist", "Issuing certificate as Secret does not exist")}
	}
	c := newContent(secret.Data[corev1.TLSPrivateKeyKey], secret.Data[corev1.TLSCertKey], secret.Data[cmmeta.TLSCAKey])
	c.owner, c.issuer = secret.Annotations[cmapi.CertificateNameKey], kube.IssuerOf(secret)
	c.record, c.history = readRecord(secret.Annotations), rotation.ReadHistory(secret.Annotations)
	return c
}

func newContent(keyPEM, certPEM, caPEM []byte) content {
	c := content{keyPEM: keyPEM, certPEM: certPEM, caPEM: caPEM}
	pair, err := pki.ParseKeyPair(keyPEM, certPEM, caPEM)
	if err != nil {
		reason := "InvalidKeyPair"
		if errors.Is(err, pki.ErrEmpty) {
			reason = "MissingData"
		}
		c.unreadable = problem.New(reason, "The Secret holds no usable key pair: %v", err)
		c.key, _ = pki.ParseKey(keyPEM) // rotationPolicy Never still wants it
		return c
	}
	c.key, c.chain = pair.Key, pair.Chain
	// Ready must mean that a server can load the files, and servers forgive less.
	c.keyPEM, c.certPEM, c.caPEM = pki.MendKey(keyPEM), pair.Chain.Mend(certPEM), pki.MendBundle(caPEM)
	c.selfSigned = len(c.chain) == 1 && pki.SelfSigned(c.chain.Leaf())
	c.cas, _ = pki.ParseCertificates(caPEM)
	if top := c.chain.Root(); c.selfSigned || c.cas.Contains(top) {
		c.root, c.anchored = top, true
	} else if len(c.cas) > 0 {
		c.root = c.cas[0]
	}
	return c
}

func (c content) temporary() bool {
	return c.chain != nil && c.issuer.Name == "" && c.chain.Leaf().Issuer.CommonName == temporaryIssuer
}

// recorded returns the record if it is of the certificate that is there.
func (c content) recorded() *record {
	if c.record == nil || c.chain == nil || c.record.Serial != pki.Serial(c.chain.Leaf()) {
		return nil
	}
	return c.record
}

// revision counts the issuances so far. The Secret is written before the
// status, and outlives it in a restore, so it can be ahead.
func (c content) revision(crt *cmapi.Certificate) int {
	revision := statusRevision(crt)
	if c.record != nil {
		return max(revision, c.record.Revision)
	}
	return revision
}

func statusRevision(crt *cmapi.Certificate) int {
	return ptr.Deref(crt.Status.Revision, 0)
}

// overwritten reports whether something other than an issuer replaced the
// certificate. cert-manager would have counted a revision.
func (c content) overwritten(crt *cmapi.Certificate) bool {
	return c.record != nil && c.recorded() == nil && c.record.Revision >= statusRevision(crt)
}

// under reports whether the chain is the one that ca gives its leaves.
func (c content) under(ca pki.Chain) bool {
	return c.anchored && len(c.chain) > len(ca) && pki.Certificates(c.chain[1:1+len(ca)]).Equal(pki.Certificates(ca))
}

// withHistory also brings ca.crt into line. A third party's is left as it came.
func (c content) withHistory(history rotation.RootHistory, underCA bool) content {
	c.history = history
	switch {
	case c.selfSigned:
		c.cas = pki.Certificates{c.root}
	case underCA && c.root != nil:
		c.cas = history.CA(c.root)
	default:
		return c
	}
	c.caPEM = c.cas.PEM()
	return c
}
