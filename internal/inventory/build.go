package inventory

import (
	"cmp"
	"slices"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"k8s.io/apimachinery/pkg/types"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/objectref"
)

// builder holds the facts, and the indexes that keep the work for each entry constant.
type builder struct {
	Facts
	now     time.Time
	readers readerIndex
	// renewals has each Secret that a Certificate or import names, with its next renewal or zero.
	renewals map[types.NamespacedName]time.Time
}

// Build judges the facts as of now.
func Build(facts Facts, now time.Time) Inventory {
	b := builder{Facts: facts, now: now, readers: readerIndex{}, renewals: map[types.NamespacedName]time.Time{}}
	b.readers.add(facts.Uses...)
	b.readers.add(b.usesOfIssuers()...)
	for _, imp := range facts.Imports {
		b.renewals[types.NamespacedName{Namespace: imp.Namespace, Name: imp.Spec.SecretName}] = time.Time{}
	}
	for _, crt := range facts.Certificates {
		// Of two Certificates for one Secret, only the one that writes it has a renewal time.
		if key := secretKeyOf(crt); b.renewals[key].IsZero() {
			b.renewals[key] = timeOf(crt.Status.RenewalTime)
		}
	}

	// No list is nil, so that `jq '.issuers[]'` works on an empty cluster.
	inv := Inventory{
		Time: now.UTC().Truncate(time.Second), Namespace: facts.Namespace, Controller: facts.Controller,
		Unread: append([]Gap{}, facts.Gaps...), Issuers: []Entry{}, Certificates: make([]Entry, 0, len(facts.Secrets)),
	}
	for _, issuer := range facts.CertletIssuers {
		inv.Issuers = append(inv.Issuers, b.certletIssuer(issuer))
	}
	for _, issuer := range facts.CertManagerIssuers {
		inv.Issuers = append(inv.Issuers, b.certManagerIssuer(issuer))
	}
	for _, crt := range facts.Certificates {
		inv.Certificates = append(inv.Certificates, b.certificate(crt))
	}
	for _, imp := range facts.Imports {
		inv.Certificates = append(inv.Certificates, b.certificateImport(imp))
	}
	for key := range facts.Secrets {
		if _, named := b.renewals[key]; !named && (facts.Namespace == "" || facts.Namespace == key.Namespace) {
			inv.Certificates = append(inv.Certificates, b.unmanagedSecret(key))
		}
	}
	inv.Certificates = append(inv.Certificates, b.podCertificates()...)
	for _, object := range facts.Undecodable {
		entry := Entry{Ref: object.Ref, State: Unready, Message: object.Message}
		switch object.Kind {
		case cmapi.CertificateKind, certletv1.CertificateImportKind:
			inv.Certificates = append(inv.Certificates, entry)
		case cmapi.IssuerKind, cmapi.ClusterIssuerKind, certletv1.IssuerKind, certletv1.ClusterIssuerKind:
			inv.Issuers = append(inv.Issuers, entry)
		}
	}

	byName := func(a, b Entry) int { return cmp.Or(objectref.Compare(a.Ref, b.Ref), cmp.Compare(a.Issuer, b.Issuer)) }
	slices.SortStableFunc(inv.Issuers, byName)
	slices.SortStableFunc(inv.Certificates, byName)
	slices.SortFunc(inv.Unread, func(a, b Gap) int {
		return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Namespace, b.Namespace))
	})
	return inv
}
