package doctor

import (
	"cmp"
	"fmt"
	"slices"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// checkGateway finds where certlet would treat a Gateway or ListenerSet that names an issuer
// otherwise than cert-manager has.
func (in Installation) checkGateway(g metav1.PartialObjectMetadata) []Finding {
	clusterWide := metav1.HasAnnotation(g.ObjectMeta, cmapi.IngressClusterIssuerNameAnnotationKey)
	if !clusterWide && !metav1.HasAnnotation(g.ObjectMeta, cmapi.IngressIssuerNameAnnotationKey) {
		return nil
	}
	if g.APIVersion != gatewayv1.GroupVersion.String() {
		return []Finding{{
			Reason: GatewayAnnotation, Status: Failing,
			Cause: fmt.Sprintf("The cluster serves it as %s, and certlet reads only v1, so new or changed listeners would get no certificate.", g.APIVersion),
			Fix:   "Upgrade the Gateway API's CRDs.",
		}}
	}
	if _, hidden := in.Unlisted[cmapi.CertificateKind]; hidden {
		return nil // the report says so already
	}
	i := slices.IndexFunc(in.Certificates, func(c Certificate) bool { return metav1.IsControlledBy(c, &g) })
	if i < 0 {
		return []Finding{{
			Reason: GatewayAnnotation, Status: Warning,
			Cause: "It names an issuer and owns no Certificate, as when nothing serves Gateways yet. " +
				"certlet always does, and would overwrite each of its listeners' Secrets that has no Certificate.",
			Fix: fmt.Sprintf("If something else fills those Secrets, remove the issuer annotation or list their listeners in %s.", cmapi.CertificateIgnoreTLSListeners),
		}}
	}
	ref, ownGroup := in.Certificates[i].Spec.IssuerRef, cmapi.SchemeGroupVersion.Group
	kind, group := cmp.Or(ref.Kind, cmapi.IssuerKind), cmp.Or(ref.Group, ownGroup)
	if g.Kind != "ListenerSet" || clusterWide ||
		kind == cmp.Or(g.Annotations[cmapi.IssuerKindAnnotationKey], cmapi.IssuerKind) && group == cmp.Or(g.Annotations[cmapi.IssuerGroupAnnotationKey], ownGroup) {
		return nil
	}
	return []Finding{{
		Reason: GatewayAnnotation, Status: Failing,
		Cause: fmt.Sprintf("Its Certificates use %s %s of %s, which its own annotations do not say. "+
			"cert-manager takes the kind and group from the Gateway, and certlet would not, so they would get another issuer.", kind, ref.Name, group),
		Fix: kubectl(g.Namespace, "annotate", "listenerset", g.Name, "--overwrite", cmapi.IssuerKindAnnotationKey+"="+kind, cmapi.IssuerGroupAnnotationKey+"="+group),
	}}
}
