package audit

import (
	"context"
	"slices"

	apiutil "github.com/cert-manager/cert-manager/pkg/api/util"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/certlet/certlet/internal/kube"
)

// Ask is what objects of another kind want a Certificate to be.
type Ask struct {
	By   []Object
	Spec cmapi.CertificateSpec
}

// A Witness answers for a controller that makes Certificates. It reads the objects that would ask
// for crt, and returns nil if none does.
type Witness func(ctx context.Context, crt *cmapi.Certificate) (*Ask, error)

// Tracer finds what stands behind a Certificate or request. Their owner references, labels and
// annotations are a tenant's to write, so it believes only what the objects behind them ask for.
type Tracer []Witness

// Certificate is the Cause of an issuance for crt. A failed read holds up no issuance: crt is then its own cause.
func (t Tracer) Certificate(ctx context.Context, crt *cmapi.Certificate) Cause {
	var suspects []Object
	for _, witness := range t {
		switch ask, err := witness(kube.Untracked(ctx), crt); {
		case err != nil:
			log.FromContext(ctx).Error(err, "cannot tell what a Certificate was made for")
		case ask == nil:
		case covers(ask.Spec, crt.Spec):
			return Cause{Askers: ask.By, Via: []Object{ObjectOf(crt)}}
		default:
			suspects = append(suspects, ask.By...)
		}
	}
	return byItself(crt, suspects...)
}

// Request is the Cause of an answer to request. crt is the Certificate that it names as its controller, or nil.
func (t Tracer) Request(ctx context.Context, request *cmapi.CertificateRequest, crt *cmapi.Certificate) Cause {
	if crt == nil || !metav1.IsControlledBy(request, crt) {
		return byItself(request)
	}
	if differences, err := cmpki.RequestMatchesSpec(request, crt.Spec); err != nil || len(differences) > 0 {
		return byItself(request)
	}
	cause := t.Certificate(ctx, crt)
	cause.Via = append(cause.Via, ObjectOf(request))
	return cause
}

// covers reports whether spec gives no name or power that asked does not, and to the same Secret.
// Whoever adds one to a Certificate that was made for another object is the cause of it.
func covers(asked, spec cmapi.CertificateSpec) bool {
	powers := func(s cmapi.CertificateSpec) cmapi.CertificateSpec {
		return cmapi.CertificateSpec{
			SecretName: s.SecretName, CommonName: s.CommonName, Subject: s.Subject, LiteralSubject: s.LiteralSubject,
			OtherNames: s.OtherNames, IsCA: s.IsCA, Usages: s.Usages,
		}
	}
	within := func(names, all []string) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(all, name) })
	}
	return equality.Semantic.DeepEqual(powers(asked), powers(spec)) &&
		within(spec.DNSNames, asked.DNSNames) && within(spec.IPAddresses, asked.IPAddresses) &&
		within(spec.URIs, asked.URIs) && within(spec.EmailAddresses, asked.EmailAddresses) &&
		spec.IssuerRef.Name == asked.IssuerRef.Name &&
		apiutil.IssuerKindsEqual(spec.IssuerRef.Kind, asked.IssuerRef.Kind) && apiutil.IssuerGroupsEqual(spec.IssuerRef.Group, asked.IssuerRef.Group)
}
