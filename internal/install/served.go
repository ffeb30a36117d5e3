package install

import (
	"cmp"
	"context"
	"errors"

	certificatesv1 "k8s.io/api/certificates/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Served names the optional APIs of a cluster that decide what is installed in it.
type Served struct {
	// MutatingPolicyVersion is the newest version in which MutatingAdmissionPolicy is
	// served, or empty.
	MutatingPolicyVersion string
	// PodCertificates is set if PodCertificateRequest or ClusterTrustBundle is served in
	// v1. Each has a feature gate of its own, and is of use without the other.
	PodCertificates bool
}

var trustBundleKind = schema.GroupKind{Group: certificatesv1.GroupName, Kind: "ClusterTrustBundle"}

// discover finds out what a cluster serves. It also checks that the cluster is new enough.
func discover(mapper meta.RESTMapper) (Served, error) {
	var failure error
	serves := func(kind schema.GroupKind, version string) bool {
		_, err := mapper.RESTMapping(kind, version)
		if err != nil && !meta.IsNoMatchError(err) {
			failure = err
		}
		return err == nil
	}
	if !serves(admissionKind("ValidatingAdmissionPolicy"), "v1") {
		return Served{}, cmp.Or(failure, errors.New("the cluster does not serve ValidatingAdmissionPolicy v1: certlet needs Kubernetes 1.30 or newer"))
	}
	var served Served
	for _, version := range []string{"v1", "v1beta1"} {
		if serves(admissionKind("MutatingAdmissionPolicy"), version) {
			served.MutatingPolicyVersion = version
			break
		}
	}
	requestKind := schema.GroupKind{Group: certificatesv1.GroupName, Kind: "PodCertificateRequest"}
	served.PodCertificates = serves(requestKind, "v1") || serves(trustBundleKind, "v1")
	return served, failure
}

// LacksPodCertificateRights reports a certlet that was installed without the rights for pod
// certificates, as before an upgrade of Kubernetes, in a cluster that now serves them.
func LacksPodCertificateRights(ctx context.Context, c client.Reader, mapper meta.RESTMapper) (bool, error) {
	if served, err := discover(mapper); err != nil || !served.PodCertificates {
		return false, err
	}
	if err := c.Get(ctx, client.ObjectKey{Name: "certlet-cluster"}, &rbacv1.ClusterRole{}); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	err := c.Get(ctx, client.ObjectKey{Name: "certlet-pod-certificates-cluster"}, &rbacv1.ClusterRole{})
	return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
}
