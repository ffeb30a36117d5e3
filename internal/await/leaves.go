package await

import (
	"context"
	"crypto/x509"
	"fmt"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/tlssecret"
)

// The renewal of a CA's Certificate is only the start of its rotation: each Certificate under
// it then takes the steps by itself. This file finds those Certificates, and follows them.

// PresentCA returns the certificate of a Certificate that is a CA, and otherwise nil.
func PresentCA(ctx context.Context, reader client.Reader, crt *cmapi.Certificate) (*x509.Certificate, error) {
	if !crt.Spec.IsCA {
		return nil, nil
	}
	content, err := contentOf(ctx, reader, crt)
	return content.Leaf(), err
}

// withLeaves adds a job for each Certificate that must move from old to the CA that content holds now.
func withLeaves(ctx context.Context, v *view, ca *cmapi.Certificate, old *x509.Certificate, content tlssecret.Content, s standing) (standing, error) {
	next := content.Leaf()
	if next == nil {
		return s, nil
	}
	candidates, err := signedFrom(ctx, v, ca)
	if err != nil {
		return s, err
	}
	for _, crt := range candidates {
		held, err := contentOf(ctx, v, crt)
		if err != nil {
			return s, err
		}
		// The Secret of a ClusterIssuer may be one of the same name in another namespace.
		if leaf := held.Leaf(); leaf != nil && (issuerref.GroupKind(crt.Spec.IssuerRef).Kind == cmapi.IssuerKind || pki.SignedBy(leaf, old) || pki.SignedBy(leaf, next)) {
			s.next = append(s.next, &move{before: crt, held: leaf, to: content, content: held, readAt: crt.ResourceVersion})
		}
	}
	if len(s.next) > 0 && content.CurrentIssuance() == nil {
		s.outcome += fmt.Sprintf("; cert-manager leaves the Certificates under it (%d) as they are until you renew them", len(s.next))
		s.next = nil
	}
	return s, nil
}

// signedFrom lists the Certificates whose `ca` Issuer or ClusterIssuer names the Secret of ca.
func signedFrom(ctx context.Context, v *view, ca *cmapi.Certificate) (found []*cmapi.Certificate, _ error) {
	issuers, clusterIssuers := map[string]bool{}, map[string]bool{}
	note := func(names map[string]bool) func(cmapi.GenericIssuer) {
		return func(issuer cmapi.GenericIssuer) {
			if spec := issuer.GetSpec().CA; spec != nil && spec.SecretName == ca.Spec.SecretName {
				names[issuer.GetName()] = true
			}
		}
	}
	scope := client.InNamespace(ca.Namespace)
	if err := kube.Each(ctx, v, &cmapi.IssuerList{}, pageSize, note(issuers), scope); err != nil {
		return nil, err
	}
	// The roles of a namespace's own users do not cover ClusterIssuers.
	if err := unlessForbidden(kube.Each(ctx, v, &cmapi.ClusterIssuerList{}, pageSize, note(clusterIssuers))); err != nil || len(issuers)+len(clusterIssuers) == 0 {
		return nil, err
	}
	if len(clusterIssuers) > 0 {
		scope = ""
	}
	err := kube.Each(ctx, v, &cmapi.CertificateList{}, pageSize, func(crt *cmapi.Certificate) {
		ref := crt.Spec.IssuerRef
		named := clusterIssuers[ref.Name]
		if issuerref.GroupKind(ref).Kind == cmapi.IssuerKind {
			named = issuers[ref.Name] && crt.Namespace == ca.Namespace
		}
		if named && issuerref.IsCertManager(ref) && crt.UID != ca.UID {
			found = append(found, crt)
		}
	}, scope)
	return found, err
}

// move is the job of a Certificate whose CA has been renewed.
type move struct {
	// before is the Certificate as it was first seen, and held is the certificate that it had then.
	before *cmapi.Certificate
	held   *x509.Certificate
	// to is the Secret of the renewed CA.
	to tlssecret.Content
	// content is its Secret as of the Certificate's resourceVersion readAt. The status follows each
	// issuance, so a thousand Secrets need not be read at every look.
	content tlssecret.Content
	readAt  string
}

func (m *move) subject() string { return describe(m.before) }

func (m *move) look(ctx context.Context, v *view) (standing, error) {
	crt, err := v.certificate(ctx, m.before)
	if crt == nil || crt.Spec.IssuerRef != m.before.Spec.IssuerRef {
		return standing{outcome: "no longer under the CA"}, err
	}
	if crt.ResourceVersion != m.readAt {
		content, err := contentOf(ctx, v, crt)
		if err != nil {
			return standing{}, err
		}
		m.content, m.readAt = content, crt.ResourceVersion
	}
	s := judgeIssuance(m.before, crt, m.arrived())
	s.underWay = true // its CA's renewal has shown that a controller is there
	switch {
	case s.outcome != "":
		if s.outcome = "under the new CA"; crt.Spec.IsCA {
			return withLeaves(ctx, v, crt, m.held, m.content, s)
		}
	case crt.Annotations[certletv1.FollowCAAnnotation] == "false" && s.waiting == nil:
		s.obstacle = fmt.Sprintf("it stays under the old CA, since it has %s: \"false\"", certletv1.FollowCAAnnotation)
	}
	return s, nil
}

// arrived also compares the roots: an intermediate that keeps its key has signed the leaf all along.
func (m *move) arrived() bool {
	leaf := m.content.Leaf()
	otherRoot := m.to.Anchored && m.content.Anchored && !m.to.Root.Equal(m.content.Root)
	return leaf != nil && pki.SignedBy(leaf, m.to.Leaf()) && !otherRoot
}
