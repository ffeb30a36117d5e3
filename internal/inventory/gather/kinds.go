package gather

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/install"
	"github.com/certlet/certlet/internal/inventory"
	"github.com/certlet/certlet/internal/objectref"
	"github.com/certlet/certlet/internal/podcert"
	"github.com/certlet/certlet/internal/target"
	"github.com/certlet/certlet/internal/workload"
)

// typesWithoutTLS are the types of Secret that the API server is asked to leave out: they have no
// tls.crt, and are large or hold other credentials. Any other type may have one.
var typesWithoutTLS = []corev1.SecretType{
	certletv1.AuthoritySecretType, certletv1.PodRecordSecretType, "helm.sh/release.v1",
	corev1.SecretTypeServiceAccountToken, corev1.SecretTypeBootstrapToken, corev1.SecretTypeDockerConfigJson, corev1.SecretTypeDockercfg,
}

// slim returns a copy that does not keep its page in memory, without the bulk of its metadata.
func slim[T client.Object](object T) T {
	object.SetManagedFields(nil)
	delete(object.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
	return object.DeepCopyObject().(T)
}

func (g *gatherer) listIssuers(ctx context.Context) {
	addCertlets := func(issuer authority.Issuer) {
		g.update(func(f *inventory.Facts) { f.CertletIssuers = append(f.CertletIssuers, slim(issuer)) })
	}
	list(ctx, g, g.namespaced("certletissuers.certlet.dev", &certletv1.CertletIssuerList{}), addCertlets)
	list(ctx, g, clusterScoped("certletclusterissuers.certlet.dev", &certletv1.CertletClusterIssuerList{}), addCertlets)

	addCertManagers := func(issuer cmapi.GenericIssuer) {
		g.update(func(f *inventory.Facts) { f.CertManagerIssuers = append(f.CertManagerIssuers, slim(issuer)) })
	}
	list(ctx, g, g.namespaced("issuers.cert-manager.io", &cmapi.IssuerList{}), addCertManagers)
	list(ctx, g, clusterScoped("clusterissuers.cert-manager.io", &cmapi.ClusterIssuerList{}), addCertManagers)
}

func (g *gatherer) listCertificates(ctx context.Context) {
	list(ctx, g, g.namespaced(inventory.CertificatesResource, &cmapi.CertificateList{}), func(crt *cmapi.Certificate) {
		crt.Spec.Keystores = nil // may hold a password
		g.update(func(f *inventory.Facts) { f.Certificates = append(f.Certificates, slim(crt)) })
	})
	list(ctx, g, g.namespaced(inventory.ImportsResource, &certletv1.CertificateImportList{}), func(imp *certletv1.CertificateImport) {
		g.update(func(f *inventory.Facts) { f.Imports = append(f.Imports, slim(imp)) })
	})
	var otherTypes []fields.Selector
	for _, secretType := range typesWithoutTLS {
		otherTypes = append(otherTypes, fields.OneTermNotEqualSelector("type", string(secretType)))
	}
	list(ctx, g, g.namespaced(inventory.SecretsResource, &corev1.SecretList{}, client.MatchingFieldsSelector{Selector: fields.AndSelectors(otherTypes...)}), g.addSecret)
}

func (g *gatherer) addSecret(secret *corev1.Secret) {
	if public, ok := inventory.SecretOf(secret, g.now); ok {
		g.update(func(f *inventory.Facts) { f.Secrets[client.ObjectKeyFromObject(secret)] = public })
	}
}

// listReaders takes the controller's --openshift-annotations.
func (g *gatherer) listReaders(ctx context.Context, openShift bool) {
	add := func(uses []inventory.Use) { g.update(func(f *inventory.Facts) { f.Uses = append(f.Uses, uses...) }) }

	for _, kind := range target.Callers {
		s := clusterScoped(strings.ToLower(string(kind))+"s", kind.NewList())
		if kind == target.CRD {
			s.pageSize = crdPageSize
		}
		list(ctx, g, s, func(object client.Object) { add(inventory.UsesOfCaller(target.From(object))) })
	}
	configMaps := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMapList"}}
	list(ctx, g, g.namespaced("configmaps", configMaps), func(configMap *metav1.PartialObjectMetadata) {
		add(inventory.UsesOfConfigMap(configMap, openShift))
	})

	list(ctx, g, g.namespaced("ingresses", &networkingv1.IngressList{}), func(ingress *networkingv1.Ingress) { add(inventory.UsesOfIngress(ingress)) })
	list(ctx, g, g.namespaced("gateways."+gatewayv1.GroupName, &gatewayv1.GatewayList{}), func(gateway *gatewayv1.Gateway) {
		add(inventory.UsesOfListeners(objectref.To("Gateway", gateway), gateway.Spec.Listeners))
	})
	list(ctx, g, g.namespaced("listenersets."+gatewayv1.GroupName, &gatewayv1.ListenerSetList{}), func(set *gatewayv1.ListenerSet) {
		add(inventory.UsesOfListeners(objectref.To("ListenerSet", set), set.Spec.Listeners))
	})

	// A template shows a workload that has no pod now. Pods show every other kind of workload.
	for _, kind := range workload.Kinds {
		list(ctx, g, g.namespaced(strings.ToLower(string(kind))+"s", kind.NewList()), func(object client.Object) {
			add(inventory.UsesOfPod(objectref.To(string(kind), object), &workload.From(object).Template.Spec))
		})
	}
	list(ctx, g, g.namespaced("pods", &corev1.PodList{}), func(pod *corev1.Pod) {
		if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			return
		}
		add(inventory.UsesOfPod(inventory.WorkloadOf(pod), &pod.Spec))
		g.update(func(f *inventory.Facts) {
			f.PodCertificates = append(f.PodCertificates, inventory.PodCertificatesOf(pod)...)
		})
	})
}

// readClusterIssuerSecrets gets those that the list of one namespace's Secrets has not covered.
func (g *gatherer) readClusterIssuerSecrets(ctx context.Context) {
	for _, issuer := range g.facts.CertManagerIssuers {
		key, ok := g.facts.CASecretOf(issuer)
		if !ok || g.facts.Namespace == "" || g.facts.Namespace == key.Namespace || len(validation.IsDNS1123Subdomain(key.Name)) > 0 {
			continue
		}
		var secret corev1.Secret
		if err := g.client.Get(ctx, key, &secret); client.IgnoreNotFound(err) != nil {
			g.addGap(inventory.SecretsResource, key.Namespace, err)
			return
		}
		g.addSecret(&secret)
	}
}

// readPodRecords looks only in certlet's namespace, since a tenant can make a Secret of any type.
func (g *gatherer) readPodRecords(ctx context.Context, namespace string) {
	if !slices.ContainsFunc(g.facts.PodCertificates, func(c inventory.PodCertificate) bool { return podcert.IsCertlets(c.Signer) }) {
		return
	}
	records := g.namespaced(inventory.SecretsResource, &corev1.SecretList{}, client.MatchingFields{"type": certletv1.PodRecordSecretType})
	records.namespace = cmp.Or(namespace, install.Name)
	list(ctx, g, records, func(secret *corev1.Secret) {
		// The pods of a damaged record show as having none.
		if record := new(podcert.Record); json.Unmarshal(secret.Data[podcert.RecordKey], record) == nil {
			g.update(func(f *inventory.Facts) { f.PodRecords = append(f.PodRecords, *record) })
		}
	})
	g.lists.Wait()
}
