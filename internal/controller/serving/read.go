package serving

import (
	"context"
	"slices"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/servicename"
	"github.com/certlet/certlet/internal/target"
	"github.com/certlet/certlet/internal/tlssecret"
)

const (
	// secretField indexes Services and targets by the Secret that they ask for.
	secretField = "servingSecret"
	// unclearSecret stands in for the name if that is unclear. No Secret has it.
	unclearSecret = "?"
)

func indexValues(obj metav1.Object, openShift bool) []string {
	if name, _ := secretNameOf(obj, openShift); name != "" {
		return []string{name}
	}
	if unclear(obj, openShift) {
		return []string{unclearSecret}
	}
	return nil
}

// applicantKinds holds the empty metadata of each kind that can ask for a Secret.
func applicantKinds() []client.Object {
	kinds := []client.Object{kube.Metadata(&corev1.Service{})}
	for _, kind := range target.Callers {
		kinds = append(kinds, kube.Metadata(kind.New()))
	}
	return kinds
}

func (r *reconciler) read(ctx context.Context, key client.ObjectKey) (state, error) {
	s := state{key: key, clusterDomain: r.ClusterDomain}
	var err error
	if s.applicants, err = r.applicantsFor(ctx, key); err != nil {
		return s, err
	}
	crt := new(cmapi.Certificate)
	if err := r.Cluster.Get(ctx, key, crt); err == nil {
		s.certificate = crt
	} else if client.IgnoreNotFound(err) != nil {
		return s, err
	}
	if s.otherClaims, err = r.Secrets.Claims(ctx, key); err != nil {
		return s, err
	}
	if s.secret, err = r.Cluster.Secrets.Get(ctx, key); err != nil {
		return s, err
	}

	own := s.ownCertificate()
	if len(s.applicants) > 0 && (own == nil || own.Status.Revision == nil && s.secret != nil && !tlssecret.MadeForAnnotation(s.secret)) {
		// Read the Secret from the API server before deciding that it may be overwritten: a
		// chart may create or delete its own Secret within moments of the annotation, and
		// the cache may not show that yet.
		if s.secret, err = r.Cluster.Secrets.Fetch(ctx, key); err != nil {
			return s, err
		}
	}
	if own != nil {
		s.otherClaims = slices.DeleteFunc(s.otherClaims, func(c tlssecret.Claim) bool { return c.Kind == tlssecret.ByCertificate && c.Name == key.Name })
		s.mistyped, err = r.isMistyped(ctx, own)
	}
	return s, err
}

// asking lists the targets, and the Services in the namespace, that have this value in secretField.
func (r *reconciler) asking(ctx context.Context, namespace, value string) ([]kube.Key, error) {
	var found []kube.Key
	for _, kind := range applicantKinds() {
		gvk := kind.GetObjectKind().GroupVersionKind()
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(gvk.GroupVersion().WithKind(gvk.Kind + "List"))
		options := []client.ListOption{client.MatchingFields{secretField: value}}
		if gvk.Kind == serviceKind {
			options = append(options, client.InNamespace(namespace))
		}
		if err := r.Cluster.List(ctx, &list, options...); err != nil {
			return nil, err
		}
		for _, item := range list.Items {
			found = append(found, kube.Key{Kind: gvk.Kind, ObjectKey: client.ObjectKeyFromObject(&item)})
		}
	}
	return found, nil
}

func (r *reconciler) applicantsFor(ctx context.Context, secret client.ObjectKey) ([]applicant, error) {
	keys, err := r.asking(ctx, secret.Namespace, secret.Name)
	if err != nil {
		return nil, err
	}
	var applicants []applicant
	for _, at := range keys {
		a, err := r.applicantAt(ctx, at, secret)
		if err != nil {
			return nil, err
		}
		if len(a.hosts) > 0 {
			applicants = append(applicants, a)
		}
	}
	return applicants, nil
}

// applicantAt returns an applicant with no hosts if the object asks nothing of the Secret.
func (r *reconciler) applicantAt(ctx context.Context, at kube.Key, secret client.ObjectKey) (applicant, error) {
	meta, called, err := r.annotated(ctx, at)
	if meta == nil {
		return applicant{}, err
	}
	a := applicant{meta: meta}
	// Helm leaves CRDs behind on uninstall, so a CRD never owns the Certificate, and asks
	// only for Services that exist. It keeps asking while it is being deleted, since its
	// conversion webhook is still called then.
	isCRD := at.Kind == string(target.CRD)
	if name, _ := secretNameOf(meta, r.OpenShift); name != secret.Name || meta.DeletionTimestamp != nil && !isCRD {
		return a, nil
	}
	if !isCRD {
		a.owners = append(a.owners, kube.OwnerReference(meta))
	}
	for _, key := range called {
		if key.Namespace != secret.Namespace || checkCalled(key) != nil {
			continue
		}
		service, err := r.liveService(ctx, key)
		if err != nil {
			return a, err
		}
		if service == nil {
			if !isCRD {
				a.hosts = append(a.hosts, servicename.Hosts(key.Name, false)...)
			}
			continue
		}
		hosts, err := r.services.Hosts(ctx, service)
		if err != nil {
			return a, err
		}
		// The Service is an owner too, so deleting and recreating a target does not get the
		// Certificate garbage-collected.
		a.hosts, a.owners = append(a.hosts, hosts...), append(a.owners, kube.OwnerReference(service))
	}
	return a, nil
}

// annotated returns a Service or target, or nil if it is gone, and the
// Services that its annotation is about.
func (r *reconciler) annotated(ctx context.Context, at kube.Key) (*metav1.PartialObjectMetadata, []client.ObjectKey, error) {
	if at.Kind == serviceKind {
		service, err := r.liveService(ctx, at.ObjectKey)
		return service, []client.ObjectKey{at.ObjectKey}, err
	}
	t, err := r.Targets.Get(ctx, target.KeyFrom(at))
	if t == nil {
		return nil, nil, err
	}
	var called []client.ObjectKey
	for _, entry := range t.Entries {
		if entry.Service != nil && !slices.Contains(called, entry.Service.ObjectKey) {
			called = append(called, entry.Service.ObjectKey)
		}
	}
	return t.Meta, called, nil
}

// liveService returns nil for a Service that is gone or going.
func (r *reconciler) liveService(ctx context.Context, key client.ObjectKey) (*metav1.PartialObjectMetadata, error) {
	service := kube.Metadata(&corev1.Service{})
	if err := r.Cluster.Get(ctx, key, service); err != nil || service.DeletionTimestamp != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return service, nil
}

func (r *reconciler) isMistyped(ctx context.Context, crt *cmapi.Certificate) (bool, error) {
	keys, err := r.asking(ctx, crt.Namespace, unclearSecret)
	if err != nil {
		return false, err
	}
	for _, at := range keys {
		meta, called, err := r.annotated(ctx, at)
		if err != nil {
			return false, err
		}
		if meta != nil && unclear(meta, r.OpenShift) && servedBy(crt, at, called) {
			return true, nil
		}
	}
	return false, nil
}

// servedBy reports whether the object at is an owner of crt. A CRD is never an owner, so
// it counts if one of the Services that it calls is.
func servedBy(crt *cmapi.Certificate, at kube.Key, called []client.ObjectKey) bool {
	return slices.ContainsFunc(crt.OwnerReferences, func(ref metav1.OwnerReference) bool {
		if at.Kind == string(target.CRD) {
			return ref.Kind == serviceKind && slices.Contains(called, client.ObjectKey{Namespace: crt.Namespace, Name: ref.Name})
		}
		return ref.Kind == at.Kind && ref.Name == at.Name
	})
}
