package kube

import (
	"maps"
	"slices"
	"strings"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/companion"
)

// There are two caches, so that memory does not depend on the size of other
// people's objects. One holds whole objects, but of Secrets only those with
// cert-manager's label. The other holds names and versions: of the remaining
// Secrets, and of kinds that can be large.

// CacheOptions configures the cache of whole objects. With no namespaces it
// covers the cluster.
func CacheOptions(namespaces []string) cache.Options {
	options := cacheOptions(namespaces, selection.Equals)
	options.DefaultTransform = slimObject
	options.DefaultWatchErrorHandler = logWatchError
	return options
}

// MetadataCacheOptions configures the cache of names and versions.
func MetadataCacheOptions(namespaces []string) cache.Options {
	options := cacheOptions(namespaces, selection.NotEquals)
	options.DefaultTransform = slimMetadata
	return options
}

func cacheOptions(namespaces []string, labelled selection.Operator) cache.Options {
	requirement, err := labels.NewRequirement(cmapi.PartOfCertManagerControllerLabelKey, labelled, []string{"true"})
	utilruntime.Must(err)
	options := cache.Options{
		ByObject:   map[client.Object]cache.ByObject{&corev1.Secret{}: {Label: labels.NewSelector().Add(*requirement)}},
		SyncPeriod: new(time.Duration(0)), // every wait has its own timer
	}
	if len(namespaces) > 0 {
		options.DefaultNamespaces = map[string]cache.Config{}
		for _, namespace := range namespaces {
			options.DefaultNamespaces[namespace] = cache.Config{}
		}
	}
	return options
}

// slimObject drops bookkeeping that is often larger than its object. A Secret keeps the
// managedFields entries of server-side applies, which show whether another apply would
// remove a field.
func slimObject(in any) (any, error) {
	obj, ok := in.(client.Object)
	if !ok {
		return in, nil
	}
	delete(obj.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
	var kept []metav1.ManagedFieldsEntry
	if _, isSecret := obj.(*corev1.Secret); isSecret {
		kept = slices.DeleteFunc(obj.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
			return entry.Operation != metav1.ManagedFieldsOperationApply
		})
	}
	obj.SetManagedFields(kept)
	slimFrontend(obj)
	slimWorkload(obj)
	slimOtherSigners(obj)
	shareWithFleet(obj)
	return obj, nil
}

// mayAsk reports whether an annotation with this key may ask something of certlet, in the right place.
func mayAsk(key string) bool {
	return strings.HasPrefix(key, certletv1.Group+"/") || strings.HasPrefix(key, "cert-manager.io/") ||
		key == certletv1.OpenShiftInjectAnnotation || key == certletv1.OpenShiftServingSecretAnnotation
}

// slimMetadata keeps an object's identity and age, and the annotations that ask
// something of certlet.
func slimMetadata(in any) (any, error) {
	obj, ok := in.(*metav1.PartialObjectMetadata)
	if !ok {
		return in, nil
	}
	applies := metav1.HasAnnotation(obj.ObjectMeta, certletv1.ServingSecretAnnotation) || metav1.HasAnnotation(obj.ObjectMeta, certletv1.OpenShiftServingSecretAnnotation)
	// An issued Secret that lacks the label has many of cert-manager's annotations, which only describe it.
	issued := metav1.HasAnnotation(obj.ObjectMeta, cmapi.CertificateNameKey)
	// Istio and others copy a Gateway's annotations to the Service that they make for it.
	copied := metav1.HasLabel(obj.ObjectMeta, gatewayv1.GatewayNameLabelKey)
	maps.DeleteFunc(obj.Annotations, func(key, _ string) bool {
		return !mayAsk(key) || issued && companion.Is(key) || copied && !applies && strings.HasPrefix(key, "cert-manager.io/")
	})
	slim := identityOf(obj.ObjectMeta)
	if len(obj.Annotations) > 0 {
		slim.Annotations = obj.Annotations
	}
	if obj.Kind == "Namespace" {
		slim.Labels = obj.Labels // for selectors
	}
	obj.ObjectMeta = slim
	return obj, nil
}

func identityOf(meta metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: meta.Name, Namespace: meta.Namespace, UID: meta.UID, ResourceVersion: meta.ResourceVersion,
		CreationTimestamp: meta.CreationTimestamp, DeletionTimestamp: meta.DeletionTimestamp,
	}
}
