package request

import (
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"

	"github.com/certlet/certlet/internal/problem"
)

func TestAWrongKindInAServedGroupNeedsNoDiscovery(t *testing.T) {
	r := &reconciler{signers: DefaultSignerNames()} // with no cluster to ask
	for _, ref := range []cmmeta.IssuerReference{{Group: "certlet.dev", Kind: "ClusterIssuer"}, {Kind: "Certificate"}} {
		listed, err := r.listed(&cmapi.CertificateRequest{Spec: cmapi.CertificateRequestSpec{IssuerRef: ref}})
		if fault := problem.From(err); listed || fault == nil || fault.Reason != "IssuerNotFound" {
			t.Errorf("%+v: got %t and %v, want IssuerNotFound", ref, listed, err)
		}
	}
}
