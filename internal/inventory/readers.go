package inventory

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/objectref"
	"github.com/certlet/certlet/internal/published"
	"github.com/certlet/certlet/internal/target"
	"github.com/certlet/certlet/internal/workload"
)

// Use says that one object reads another. What is read need not exist.
type Use struct{ Reader, Read objectref.Ref }

// hostKind is the kind of a Ref to whichever certificate, in a Service's namespace, has the
// Service's DNS name. A target verifies that certificate whether or not an annotation says so.
const hostKind = "host"

// UsesOfPod lists what a pod, or the template of a workload, mounts or has in its environment.
func UsesOfPod(reader objectref.Ref, pod *corev1.PodSpec) []Use {
	var uses []Use
	for _, mount := range workload.Mounts(pod) {
		switch mount.Kind {
		case workload.Secret, workload.ConfigMap:
			uses = append(uses, Use{reader, objectref.New(string(mount.Kind), reader.Namespace, mount.Name)})
		case workload.TrustBundle:
			uses = append(uses, Use{reader, objectref.Ref{Kind: string(mount.Kind), Name: mount.Name}})
		}
	}
	return uses
}

// UsesOfIngress lists the Secrets that an Ingress serves.
func UsesOfIngress(ingress *networkingv1.Ingress) []Use {
	var uses []Use
	for _, tls := range ingress.Spec.TLS {
		uses = append(uses, Use{objectref.To("Ingress", ingress), objectref.New(objectref.SecretKind, ingress.Namespace, tls.SecretName)})
	}
	return uses
}

// UsesOfListeners lists the Secrets that a Gateway or a ListenerSet serves.
func UsesOfListeners[L gatewayv1.Listener | gatewayv1.ListenerEntry](reader objectref.Ref, listeners []L) []Use {
	var uses []Use
	for _, listener := range listeners {
		for _, ref := range ptr.Deref(gatewayv1.Listener(listener).TLS, gatewayv1.ListenerTLSConfig{}).CertificateRefs {
			if ptr.Deref(ref.Group, "") == "" && ptr.Deref(ref.Kind, objectref.SecretKind) == objectref.SecretKind {
				namespace := cmp.Or(string(ptr.Deref(ref.Namespace, "")), reader.Namespace)
				uses = append(uses, Use{reader, objectref.New(objectref.SecretKind, namespace, string(ref.Name))})
			}
		}
	}
	return uses
}

// UsesOfCaller lists the certificates that a webhook configuration, CRD or APIService verifies,
// and where its annotations take its bundle from.
func UsesOfCaller(t target.Target) []Use {
	if len(t.Entries) == 0 {
		return nil
	}
	reader := objectref.To(string(t.Kind), t.Meta)
	// On these kinds OpenShift's annotation names no origin, so its flag makes no difference.
	uses := usesOfOrigins(reader, t.Kind.Injections(t.Meta, false))
	for _, entry := range t.Entries {
		if entry.Service == nil || t.Insecure {
			continue
		}
		uses = append(uses, Use{reader, objectref.New(hostKind, entry.Service.Namespace, entry.Service.DNSName())})
		if secret, ok := t.Meta.Annotations[certletv1.ServingSecretAnnotation]; ok {
			uses = append(uses, Use{reader, objectref.New(objectref.SecretKind, entry.Service.Namespace, secret)})
		}
	}
	return uses
}

// UsesOfConfigMap names the issuer that publishes a ConfigMap, or what the ConfigMap asks to be
// injected with. openShift is the controller's --openshift-annotations.
func UsesOfConfigMap(configMap metav1.Object, openShift bool) []Use {
	reader := objectref.To(string(target.ConfigMap), configMap)
	if publisher := published.IssuerOf(configMap); publisher != "" {
		return []Use{{reader, objectref.New(certletv1.ClusterIssuerKind, "", publisher)}}
	}
	return usesOfOrigins(reader, target.ConfigMap.Injections(configMap, openShift))
}

func usesOfOrigins(reader objectref.Ref, injections []target.Injection) []Use {
	var uses []Use
	for _, injection := range injections {
		if injection.Origin != (objectref.Ref{}) {
			uses = append(uses, Use{reader, injection.Origin})
		}
	}
	return uses
}

// readerIndex holds the readers of each thing that is read.
type readerIndex map[objectref.Ref][]objectref.Ref

func (index readerIndex) add(uses ...Use) {
	for _, use := range uses {
		index[use.Read] = append(index[use.Read], use.Reader)
	}
}

// of lists the readers of any of some things, with the workloads that mount a ConfigMap among those readers.
func (index readerIndex) of(read ...objectref.Ref) []objectref.Ref {
	var readers []objectref.Ref
	for _, each := range read {
		for _, reader := range index[each] {
			readers = append(readers, reader)
			if reader.Kind == string(target.ConfigMap) {
				readers = append(readers, index[reader]...)
			}
		}
	}
	slices.SortFunc(readers, objectref.Compare)
	return slices.Compact(readers)
}
