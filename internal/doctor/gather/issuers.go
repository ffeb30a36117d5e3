package gather

import (
	"context"
	"slices"
	"strings"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/doctor"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/pki"
)

// issuerKind is a kind of issuer whose status doctor can read.
type issuerKind struct {
	schema.GroupKind
	clusterWide bool
	empty       client.Object
	emptyList   client.ObjectList
}

var issuerKinds = []issuerKind{
	{cmapi.SchemeGroupVersion.WithKind(cmapi.IssuerKind).GroupKind(), false, &cmapi.Issuer{}, &cmapi.IssuerList{}},
	{cmapi.SchemeGroupVersion.WithKind(cmapi.ClusterIssuerKind).GroupKind(), true, &cmapi.ClusterIssuer{}, &cmapi.ClusterIssuerList{}},
	{certletv1.GroupVersion.WithKind(certletv1.IssuerKind).GroupKind(), false, &certletv1.CertletIssuer{}, &certletv1.CertletIssuerList{}},
	{certletv1.GroupVersion.WithKind(certletv1.ClusterIssuerKind).GroupKind(), true, &certletv1.CertletClusterIssuer{}, &certletv1.CertletClusterIssuerList{}},
}

func (k issuerKind) resource() string { return strings.ToLower(k.Kind) + "s." + k.Group }

// issuerKindOf is not ok for an external issuer.
func issuerKindOf(ref cmmeta.IssuerReference) (_ issuerKind, ok bool) {
	if i := slices.IndexFunc(issuerKinds, func(k issuerKind) bool { return k.GroupKind == issuerref.GroupKind(ref) }); i >= 0 {
		return issuerKinds[i], true
	}
	return issuerKind{}, false
}

// factsOf takes an object of the kind. It leaves the namespace of a cluster issuer's CA Secret empty.
func (k issuerKind) factsOf(object client.Object) doctor.Issuer {
	issuer := doctor.Issuer{Object: doctor.IssuerObject(k.Kind, object.GetNamespace(), object.GetName())}
	issuer.CASecret.Namespace = object.GetNamespace()
	switch object := object.(type) {
	case cmapi.GenericIssuer:
		for _, c := range object.GetStatus().Conditions {
			issuer.Conditions = append(issuer.Conditions, metav1.Condition{Type: string(c.Type), Status: metav1.ConditionStatus(c.Status), Reason: c.Reason, Message: c.Message})
		}
		if ca := object.GetSpec().CA; ca != nil {
			issuer.CASecret.Name = ca.SecretName
		}
	case authority.Issuer:
		spec, status := object.GetSpec(), object.GetStatus()
		issuer.Conditions, issuer.Publish, issuer.Distrust = status.Conditions, spec.Publish, object.GetAnnotations()[certletv1.DistrustAnnotation]
		issuer.Roots, _ = pki.ParseCertificates(status.CABundle)
		if spec.CA != nil {
			issuer.CASecret.Name = spec.CA.SecretName
		}
	}
	return issuer
}

// readIssuers lists the issuers. A survey of one namespace notes a cluster issuer only when something names it.
func (s *survey) readIssuers(ctx context.Context) {
	for _, kind := range issuerKinds {
		try, scope := s.kinds.try, s.scope()
		if kind.clusterWide {
			try, scope = s.tryOutside, metav1.NamespaceAll
		}
		if kind.Group == certletv1.Group {
			try = s.tryOptional
		}
		try(kind.Kind, kind.resource(), func() error {
			err := each(ctx, s.client, kind.emptyList, func(object client.Object) {
				issuer := kind.factsOf(object)
				s.listedIssuers[issuer.Object] = issuer
				if issuer.Namespace == s.namespace || s.namespace == "" {
					s.issuer(issuer.Object)
				}
			}, scope)
			s.listedKinds[kind.Kind] = err == nil || meta.IsNoMatchError(err)
			return err
		})
	}
}

// issuer notes an issuer as part of the survey, and returns it. It is empty if its kind could not be listed.
func (s *survey) issuer(name doctor.Object) doctor.Issuer {
	issuer, exists := s.listedIssuers[name]
	if !exists && !s.listedKinds[name.Kind] {
		return doctor.Issuer{}
	}
	issuer.Object, issuer.Missing = name, !exists
	if !s.notedIssuers[name] {
		s.notedIssuers[name], s.found.Issuers = true, append(s.found.Issuers, issuer)
	}
	return issuer
}

func (s *survey) readCertificates(ctx context.Context) {
	s.kinds.try(cmapi.CertificateKind, "certificates.cert-manager.io", func() error {
		certificates, err := s.certificatesIn(ctx, s.namespace)
		for _, c := range certificates {
			if kind, known := issuerKindOf(c.Spec.IssuerRef); known {
				issuer := s.issuer(doctor.IssuerObject(kind.Kind, c.Namespace, c.Spec.IssuerRef.Name))
				c.IssuerMissing, c.IssuerNotReady = issuer.Missing, issuer.NotReady()
			}
			s.found.Certificates = append(s.found.Certificates, c)
		}
		return err
	})
	s.tryOptional(certletv1.CertificateImportKind, "certificateimports."+certletv1.Group, func() (err error) {
		s.found.Imports, err = all[certletv1.CertificateImport](ctx, s.client, &certletv1.CertificateImportList{}, s.scope())
		s.found.ImportsKnown = err == nil || meta.IsNoMatchError(err)
		return err
	})
}

// withIssuer adds the state of a Certificate's issuer, if that is of a kind that certlet knows. It
// gets the issuer by name, so that a target is checked even by a user who may list no issuers.
func (r *clusterReader) withIssuer(ctx context.Context, certificate doctor.Certificate, missed *gaps) *doctor.Certificate {
	found := &certificate
	kind, known := issuerKindOf(certificate.Spec.IssuerRef)
	if !known {
		return found
	}
	key := types.NamespacedName{Namespace: certificate.Namespace, Name: certificate.Spec.IssuerRef.Name}
	if found.IssuerMissing = !validKey(key); found.IssuerMissing {
		return found
	}
	issuer := kind.empty.DeepCopyObject().(client.Object)
	switch err := r.client.Get(ctx, key, issuer); {
	case apierrors.IsNotFound(err):
		found.IssuerMissing = true
	case err != nil:
		missed.add(gap("read "+kind.Kind+" "+key.Name, "get "+kind.resource(), err))
	default:
		found.IssuerNotReady = kind.factsOf(issuer).NotReady()
	}
	return found
}
