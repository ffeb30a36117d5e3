package inventory

import (
	"cmp"
	"slices"
	"strings"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/published"
	"github.com/certlet/certlet/internal/target"
	"github.com/certlet/certlet/internal/workload"
)

// Use says that one object reads another. What is read need not exist.
type Use struct{ Reader, Read Ref }

// hostKind is the kind of a Ref to whichever certificate, in a Service's namespace, has the
// Service's DNS name. A target verifies that certificate whether or not an annotation says so.
const hostKind = "host"

// UsesOfPod lists what a pod, or the template of a workload, mounts or has in its environment.
func UsesOfPod(reader Ref, pod *corev1.PodSpec) []Use {
	var uses []Use
	for _, mount := range workload.Mounts(pod) {
		switch mount.Kind {
		case workload.Secret, workload.ConfigMap:
			uses = append(uses, Use{reader, Ref{string(mount.Kind), reader.Namespace, mount.Name}})
		case workload.TrustBundle:
			uses = append(uses, Use{reader, Ref{Kind: string(mount.Kind), Name: mount.Name}})
		}
	}
	return uses
}

// UsesOfIngress lists the Secrets that an Ingress serves.
func UsesOfIngress(ingress *networkingv1.Ingress) []Use {
	var uses []Use
	for _, tls := range ingress.Spec.TLS {
		uses = append(uses, Use{Ref{"Ingress", ingress.Namespace, ingress.Name}, Ref{SecretKind, ingress.Namespace, tls.SecretName}})
	}
	return uses
}

// UsesOfListeners lists the Secrets that a Gateway or a ListenerSet serves.
func UsesOfListeners[L gatewayv1.Listener | gatewayv1.ListenerEntry](reader Ref, listeners []L) []Use {
	var uses []Use
	for _, listener := range listeners {
		for _, ref := range ptr.Deref(gatewayv1.Listener(listener).TLS, gatewayv1.ListenerTLSConfig{}).CertificateRefs {
			if ptr.Deref(ref.Group, "") == "" && ptr.Deref(ref.Kind, SecretKind) == SecretKind {
				namespace := cmp.Or(string(ptr.Deref(ref.Namespace, "")), reader.Namespace)
				uses = append(uses, Use{reader, Ref{SecretKind, namespace, string(ref.Name)}})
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
	var uses []Use
	add := func(read Ref) { uses = append(uses, Use{Ref{Kind: string(t.Kind), Name: t.Name}, read}) }
	annotations := t.Meta.Annotations
	if namespace, name, ok := strings.Cut(annotations[cmapi.WantInjectFromSecretAnnotation], "/"); ok {
		add(Ref{SecretKind, namespace, name})
	} else if namespace, name, ok := strings.Cut(annotations[cmapi.WantInjectAnnotation], "/"); ok {
		add(Ref{cmapi.CertificateKind, namespace, name})
	}
	if issuer, _ := issuerref.Parse(annotations[certletv1.InjectAnnotation]); issuer.Kind == certletv1.ClusterIssuerKind {
		add(Ref{Kind: issuer.Kind, Name: issuer.Name})
	}
	for _, entry := range t.Entries {
		if entry.Service == nil || t.Insecure {
			continue
		}
		add(Ref{hostKind, entry.Service.Namespace, entry.Service.DNSName()})
		if secret, ok := annotations[certletv1.ServingSecretAnnotation]; ok {
			add(Ref{SecretKind, entry.Service.Namespace, secret})
		}
	}
	return uses
}

// UsesOfConfigMap names the issuer that publishes a ConfigMap, or what the ConfigMap asks to be injected with.
func UsesOfConfigMap(configMap metav1.Object) []Use {
	reader := Ref{string(target.ConfigMap), configMap.GetNamespace(), configMap.GetName()}
	value := configMap.GetAnnotations()[certletv1.InjectAnnotation]
	issuer, _ := issuerref.Parse(value)
	var read Ref
	switch publisher := published.IssuerOf(configMap); {
	case publisher != "":
		read = Ref{Kind: certletv1.ClusterIssuerKind, Name: publisher}
	case value == "" || value == "false":
		return nil
	case value == "true":
		read = Ref{Kind: certletv1.ClusterIssuerKind, Name: certletv1.DefaultIssuerName}
	case issuer.Kind == certletv1.ClusterIssuerKind:
		read = Ref{Kind: issuer.Kind, Name: issuer.Name}
	case issuer.Kind == certletv1.IssuerKind:
		read = Ref{issuer.Kind, reader.Namespace, issuer.Name}
	default:
		read = Ref{cmapi.CertificateKind, reader.Namespace, value}
	}
	return []Use{{reader, read}}
}

// readerIndex holds the readers of each thing that is read.
type readerIndex map[Ref][]Ref

func (index readerIndex) add(uses ...Use) {
	for _, use := range uses {
		index[use.Read] = append(index[use.Read], use.Reader)
	}
}

// of lists the readers of any of some things, with the workloads that mount a ConfigMap among those readers.
func (index readerIndex) of(read ...Ref) []Ref {
	var readers []Ref
	for _, each := range read {
		for _, reader := range index[each] {
			readers = append(readers, reader)
			if reader.Kind == string(target.ConfigMap) {
				readers = append(readers, index[reader]...)
			}
		}
	}
	slices.SortFunc(readers, compareRefs)
	return slices.Compact(readers)
}

func compareRefs(a, b Ref) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
