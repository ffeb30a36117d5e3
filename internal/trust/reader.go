// Package trust finds out who holds which root, so that a rotation knows whom
// to wait for.
//
// A new kind of reader implements Reader in its own package, and is passed to
// NewSurveyor. Every rotation then waits for it, within the same deadlines.
package trust

import (
	"context"
	"crypto/x509"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
)

// Reader is one kind of thing that holds roots, such as the injector's targets, and may
// present certificates too. Its methods answer from memory, and name each member as
// KIND/NAME or KIND/NAMESPACE/NAME. A Reader that cannot list its members returns a
// phrase that says so as a straggler, so that the rotation waits for it. The
// controller survey asks again after other controllers' passes, so a Reader need not tell of changes.
type Reader interface {
	// Lacking looks for members that get their roots from the scope's origins,
	// and do not hold root yet.
	Lacking(ctx context.Context, scope Scope, root *x509.Certificate) Lag
	// Using looks for members that still present a chain under root.
	Using(ctx context.Context, root *x509.Certificate) Lag
	// Holding lists the roots of the members that get theirs from the scope's origins.
	Holding(ctx context.Context, scope Scope) pki.Certificates
}

// Lag is a Reader's answer. The zero value holds no step back.
type Lag struct {
	// Concerned is false if the question concerns no member at all.
	Concerned  bool
	Stragglers []string
	// LoadTime is how long a member takes to act on a change once it has it.
	LoadTime time.Duration
	// Mounted tells that pods read a member as a file. Trust then gives it as long to load a
	// root as it gives the ca.crt of a CA's leaves.
	Mounted bool
	// Backlogged tells that a straggler waits for nothing but certlet, or a rollout that certlet has started.
	Backlogged bool
	// Refusing tells that a straggler calls the scope's own server, and that certlet is to
	// give it the root. A Switch would fail every one of those calls.
	Refusing bool
}

// add makes l wait for another kind of reader too.
func (l *Lag) add(other Lag) {
	if other.Concerned {
		l.Stragglers, l.LoadTime = append(l.Stragglers, other.Stragglers...), max(l.LoadTime, other.LoadTime)
		l.Backlogged = l.Backlogged || other.Backlogged
	}
}

// Origin is a Certificate or a Secret that a reader gets its roots from.
type Origin kube.Key

// FromCertificate is a Certificate as an Origin.
func FromCertificate(key client.ObjectKey) Origin {
	return Origin{Kind: cmapi.CertificateKind, ObjectKey: key}
}

// FromSecret is a leaf or CA Secret as an Origin.
func FromSecret(key client.ObjectKey) Origin { return Origin{Kind: "Secret", ObjectKey: key} }

// Scope is where a rotation publishes its next root.
type Scope struct {
	// Origins starts with the Secret that is rotating.
	Origins []Origin
	// InCACrt tells that the root is published in ca.crt, and not only in the root
	// history. If it is false, a reader that sees only ca.crt will not get the root before
	// the Switch, so Trust must not wait for that reader.
	InCACrt bool
	// Serverless tells that the origins are not one server's: they are a certlet issuer's
	// CA, or all Secrets under a root. No reader is Refusing then, or one namespace could
	// hold up all others. Each leaf waits for its own readers before it is reissued.
	Serverless bool
	// OfIssuer tells that the scope is a certlet issuer's own. A reader that may call any of its pod
	// certificates is Refusing even so, as those wait for nobody, but only if no tenant can write it.
	OfIssuer bool
}

// OfCA is the scope of a certlet issuer, given its CA Secret.
func OfCA(secret client.ObjectKey) Scope {
	return Scope{Origins: []Origin{FromSecret(secret)}, InCACrt: true, Serverless: true, OfIssuer: true}
}

// OfCertificate is the scope of a Certificate, given the CA Secrets above it.
func OfCertificate(crt *cmapi.Certificate, lineage []client.ObjectKey, inCACrt bool) Scope {
	origins := []Origin{
		FromSecret(client.ObjectKey{Namespace: crt.Namespace, Name: crt.Spec.SecretName}),
		FromCertificate(client.ObjectKeyFromObject(crt)),
	}
	for _, ancestor := range lineage {
		origins = append(origins, FromSecret(ancestor))
	}
	return Scope{Origins: origins, InCACrt: inCACrt}
}
