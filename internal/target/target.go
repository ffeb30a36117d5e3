// Package target gives one view of the objects that hold a CA bundle: webhook
// configurations, CRDs, APIServices and ConfigMaps.
package target

import (
	"fmt"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/kube"
)

// Kind is a kind of target.
type Kind string

// The kinds of target.
const (
	Validating Kind = "ValidatingWebhookConfiguration"
	Mutating   Kind = "MutatingWebhookConfiguration"
	CRD        Kind = "CustomResourceDefinition"
	APIService Kind = "APIService"
	ConfigMap  Kind = "ConfigMap"
)

// Callers are the kinds through which the API server calls a Service.
var Callers = []Kind{Validating, Mutating, CRD, APIService}

// New returns an empty object of the kind.
func (k Kind) New() client.Object {
	switch k {
	case Validating:
		return &admissionv1.ValidatingWebhookConfiguration{}
	case Mutating:
		return &admissionv1.MutatingWebhookConfiguration{}
	case CRD:
		return &apiextensionsv1.CustomResourceDefinition{}
	case APIService:
		return &apiregistrationv1.APIService{}
	default:
		return &corev1.ConfigMap{}
	}
}

// NewList returns an empty list of the kind.
func (k Kind) NewList() client.ObjectList {
	switch k {
	case Validating:
		return &admissionv1.ValidatingWebhookConfigurationList{}
	case Mutating:
		return &admissionv1.MutatingWebhookConfigurationList{}
	case CRD:
		return &apiextensionsv1.CustomResourceDefinitionList{}
	case APIService:
		return &apiregistrationv1.APIServiceList{}
	default:
		return &corev1.ConfigMapList{}
	}
}

// Key identifies a target. Only a ConfigMap has a namespace.
type Key struct {
	Kind      Kind
	Namespace string
	Name      string
}

// KeyFrom is the reverse of QueueKey.
func KeyFrom(key kube.Key) Key { return Key{Kind(key.Kind), key.Namespace, key.Name} }

// QueueKey is the key as a controller's queue holds it.
func (k Key) QueueKey() kube.Key {
	return kube.Key{Kind: string(k.Kind), ObjectKey: client.ObjectKey{Namespace: k.Namespace, Name: k.Name}}
}

func (k Key) String() string { return k.QueueKey().String() }

// Target is the part of an object that bears on TLS.
type Target struct {
	Key
	// Meta stands for the object in Events and owner references.
	Meta    *metav1.PartialObjectMetadata
	Entries []Entry
	// Insecure is an APIService's insecureSkipTLSVerify.
	Insecure bool
	// Room is how many bytes of PEM each entry can hold.
	Room int

	noData bool // a ConfigMap whose data map has yet to be made
}

// Entry is one place for a bundle.
type Entry struct {
	// Name is the webhook's name or the ConfigMap's key, and otherwise empty.
	Name string
	// Service is nil if the entry calls a URL or nothing.
	Service *Service
	URL     string
	Bundle  []byte

	path string // a JSON pointer to the bundle
}

// Service is the Service that an entry calls.
type Service struct {
	client.ObjectKey
	Port int32
}

// DNSName is the name that the API server verifies.
func (s Service) DNSName() string { return s.Name + "." + s.Namespace + ".svc" }

// ServiceAnnotation picks which of a Service's annotations names its Secret:
// certlet's, or else OpenShift's if that spelling is on.
func ServiceAnnotation(annotations map[string]string, openShift bool) string {
	if _, ours := annotations[certletv1.ServingSecretAnnotation]; openShift && !ours {
		return certletv1.OpenShiftServingSecretAnnotation
	}
	return certletv1.ServingSecretAnnotation
}

// The ConfigMap keys that get a bundle.
const (
	ConfigMapKey          = "ca.crt"
	OpenShiftConfigMapKey = "service-ca.crt"
)

// From extracts the target from an object of one of the kinds.
func From(obj client.Object) Target {
	var t Target
	var meta metav1.ObjectMeta
	switch obj := obj.(type) {
	case *admissionv1.ValidatingWebhookConfiguration:
		t.Kind, meta = Validating, obj.ObjectMeta
		for i, webhook := range obj.Webhooks {
			t.Entries = append(t.Entries, webhookEntry(i, webhook.Name, webhook.ClientConfig))
		}
	case *admissionv1.MutatingWebhookConfiguration:
		t.Kind, meta = Mutating, obj.ObjectMeta
		for i, webhook := range obj.Webhooks {
			t.Entries = append(t.Entries, webhookEntry(i, webhook.Name, webhook.ClientConfig))
		}
	case *apiextensionsv1.CustomResourceDefinition:
		t.Kind, meta, t.Entries = CRD, obj.ObjectMeta, conversionEntries(obj.Spec.Conversion)
	case *apiregistrationv1.APIService:
		t.Kind, meta, t.Insecure = APIService, obj.ObjectMeta, obj.Spec.InsecureSkipTLSVerify
		if s := obj.Spec.Service; s != nil {
			t.Entries = []Entry{{Service: service(s.Namespace, s.Name, s.Port), Bundle: obj.Spec.CABundle, path: "/spec/caBundle"}}
		}
	case *corev1.ConfigMap:
		t.Kind, meta, t.noData = ConfigMap, obj.ObjectMeta, len(obj.Data) == 0
		for _, key := range configMapKeys(obj.Annotations) {
			t.Entries = append(t.Entries, Entry{Name: key, Bundle: []byte(obj.Data[key]), path: "/data/" + key})
		}
	}
	t.Namespace, t.Name = meta.Namespace, meta.Name
	t.Room = roomIn(obj, t)
	t.Meta = kube.Metadata(obj)
	t.Meta.ObjectMeta = meta
	return t
}

func webhookEntry(i int, name string, config admissionv1.WebhookClientConfig) Entry {
	entry := Entry{Name: name, URL: ptr.Deref(config.URL, ""), Bundle: config.CABundle, path: fmt.Sprintf("/webhooks/%d/clientConfig/caBundle", i)}
	if s := config.Service; s != nil {
		entry.Service = service(s.Namespace, s.Name, s.Port)
	}
	return entry
}

func conversionEntries(conversion *apiextensionsv1.CustomResourceConversion) []Entry {
	if conversion == nil || conversion.Strategy != apiextensionsv1.WebhookConverter || conversion.Webhook == nil || conversion.Webhook.ClientConfig == nil {
		return nil
	}
	config := conversion.Webhook.ClientConfig
	entry := Entry{URL: ptr.Deref(config.URL, ""), Bundle: config.CABundle, path: "/spec/conversion/webhook/clientConfig/caBundle"}
	if s := config.Service; s != nil {
		entry.Service = service(s.Namespace, s.Name, s.Port)
	}
	return []Entry{entry}
}

func service(namespace, name string, port *int32) *Service {
	return &Service{ObjectKey: client.ObjectKey{Namespace: namespace, Name: name}, Port: ptr.Deref(port, 443)}
}

// State is a target's condition, as the injector last saw it.
type State struct {
	Key Key
	// InSync is false if an entry's bundle is not what its origins ask for, or
	// if they cannot be read.
	InSync bool
	// Expiry is when the first of its bundles is left with no valid root. It
	// is zero if no entry has a bundle.
	Expiry time.Time
}
