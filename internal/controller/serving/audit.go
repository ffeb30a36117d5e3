package serving

import (
	"context"
	"slices"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/audit"
	"github.com/certlet/certlet/internal/servicename"
)

// askFor is the controller's audit.Witness. It starts from a new Certificate, since an existing
// one keeps the fields that others have set.
func (r *reconciler) askFor(ctx context.Context, crt *cmapi.Certificate) (_ *audit.Ask, err error) {
	s := state{key: client.ObjectKeyFromObject(crt), certificate: crt}
	if s.ownCertificate() == nil {
		return nil, nil
	}
	if s.applicants, err = r.applicantsFor(ctx, s.key); err != nil || len(s.applicants) == 0 {
		return nil, err
	}
	ask := new(audit.Ask)
	for _, a := range slices.SortedFunc(slices.Values(s.applicants), byAge) {
		ask.By = append(ask.By, audit.ObjectOf(a.meta))
	}
	fields := managedFields{names: servicename.DNSNames(s.askedHosts(), s.key.Namespace, r.ClusterDomain)}
	fields.issuer, _ = s.chooseIssuer()
	fields.companions, _, _ = s.askedCompanions() // those that cannot be read ask for nothing
	wanted, err := fields.over(newCertificate(s.key))
	if err != nil {
		return nil, err
	}
	ask.Spec = wanted.Spec
	return ask, nil
}
