package gather

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/certlet/certlet/internal/doctor"
	"github.com/certlet/certlet/internal/install"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/mode"
	"github.com/certlet/certlet/internal/target"
)

// Installation reads cert-manager's installation, and what depends on it. Of Secrets it
// reads metadata only, Helm's record of the release aside.
func Installation(ctx context.Context, config *rest.Config) (doctor.Installation, error) {
	r, err := newClusterReader(config)
	if err != nil {
		return doctor.Installation{}, err
	}
	in := doctor.Installation{Namespace: install.DefaultResourceNamespace, ResourceNamespace: install.DefaultResourceNamespace}
	var kinds listing
	kinds.try(string(target.CRD), "customresourcedefinitions", func() (err error) {
		in.CRDs, err = r.crds(ctx)
		return err
	})
	kinds.try(cmapi.CertificateKind, "certificates.cert-manager.io", func() (err error) {
		in.Certificates, err = r.certificatesIn(ctx, metav1.NamespaceAll)
		return err
	})
	kinds.try(cmapi.IssuerKind, "issuers.cert-manager.io", func() (err error) {
		in.Issuers, err = all[cmapi.Issuer](ctx, r.client, &cmapi.IssuerList{})
		return err
	})
	kinds.try(cmapi.ClusterIssuerKind, "clusterissuers.cert-manager.io", func() (err error) {
		in.ClusterIssuers, err = all[cmapi.ClusterIssuer](ctx, r.client, &cmapi.ClusterIssuerList{})
		return err
	})
	kinds.try("Secret", "secrets", func() (err error) {
		in.Secrets, err = r.metadata(ctx, schema.GroupKind{Kind: "Secret"})
		return err
	})
	kinds.try("Deployment", "deployments.apps", func() error { return r.readComponents(ctx, &in) })
	if err := kinds.err(); err != nil {
		return in, err
	}

	optional := func(into *[]metav1.PartialObjectMetadata, group, kind, plural string) {
		kinds.try(kind, plural+"."+group, func() error {
			objects, err := r.metadata(ctx, schema.GroupKind{Group: group, Kind: kind})
			*into = append(*into, objects...)
			return err
		})
	}
	optional(&in.Gateways, "gateway.networking.k8s.io", "Gateway", "gateways")
	optional(&in.Gateways, "gateway.networking.k8s.io", "ListenerSet", "listenersets")
	optional(&in.Policies, "policy.cert-manager.io", "CertificateRequestPolicy", "certificaterequestpolicies")
	in.Unlisted = kinds.unlisted
	if _, hidden := in.Unlisted["Deployment"]; !hidden && in.Controller == nil && in.Injector == nil {
		presence, err := mode.Detect(ctx, r.client, in.Certlet.LeaseNamespaces(), time.Now())
		in.Absent = err == nil && !presence.Installed() && !presence.Injector
	}
	return in, errors.Join(kinds.err(), ctx.Err())
}

// metadata lists a kind in whichever version the cluster prefers.
func (r *clusterReader) metadata(ctx context.Context, kind schema.GroupKind) ([]metav1.PartialObjectMetadata, error) {
	mapping, err := r.mapper.RESTMapping(kind)
	if err != nil {
		return nil, err
	}
	var objects []metav1.PartialObjectMetadata
	err = each(ctx, r.client, metadataList(mapping.GroupVersionKind), func(object *metav1.PartialObjectMetadata) {
		// A client-side apply leaves a Secret's data in this annotation.
		delete(object.Annotations, corev1.LastAppliedConfigAnnotation)
		object.SetGroupVersionKind(mapping.GroupVersionKind)
		objects = append(objects, *object)
	})
	return objects, err
}

func (r *clusterReader) crds(ctx context.Context) ([]doctor.CRD, error) {
	objects, err := r.metadata(ctx, apiextensionsv1.Kind(string(target.CRD)))
	var crds []doctor.CRD
	for _, object := range objects {
		if _, group, _ := strings.Cut(object.Name, "."); group != "cert-manager.io" && group != "acme.cert-manager.io" {
			continue
		}
		var missed gaps
		crd := doctor.CRD{
			Name: object.Name, Release: releaseOf(&object), Kept: keptByHelm(object.Annotations),
			Certlets: slices.ContainsFunc(object.ManagedFields, func(m metav1.ManagedFieldsEntry) bool { return m.Manager == kube.FieldManager }),
		}
		if stored := r.helmManifest(ctx, string(target.CRD), &object, &missed); stored != nil {
			crd.Kept = keptByHelm(stored.Metadata.Annotations)
		}
		crd.Gaps = missed
		crds = append(crds, crd)
	}
	return crds, err
}
