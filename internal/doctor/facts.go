package doctor

import (
	"crypto/x509"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/target"
)

// Cluster is what Diagnose judges.
type Cluster struct {
	Controller   Controller
	Targets      []Target
	Certificates []Certificate
	Issuers      []Issuer
	Imports      []certletv1.CertificateImport
	Secrets      []SecretInUse
	ConfigMaps   []ConfigMap
	// Workloads are those that mount one of Secrets or ConfigMaps.
	Workloads []Workload
	// AnnotatedServices are those that ask certlet for a serving Secret.
	AnnotatedServices []types.NamespacedName
	Announcements     []Announcement
	// Unlisted holds, by kind, why the objects of that kind are unknown.
	Unlisted map[string]Gap
	// LeftOut are the refused reads that doctor does without, each a phrase such as "list configmaps".
	LeftOut []string
	// ImportsKnown is set when Imports is complete.
	ImportsKnown bool
	Policies     Policies
	// NoPodCertificateRights is set if the cluster serves pod certificates and certlet may not sign them.
	NoPodCertificateRights bool
}

// Gap is a read that failed. An object that does not exist is a fact, not a gap.
type Gap struct {
	// Action is what was tried, such as "read Secret shop/tls".
	Action string
	Error  string
	// Right is the permission to ask for, if the API server refused.
	Right string
}

// Target is a webhook configuration, a CRD with a conversion webhook, or an aggregated APIService.
type Target struct {
	Kind, Name string
	Created    time.Time
	Entries    []Entry
	// Injection is nil unless an annotation asks for the caBundle to be filled in.
	Injection *Injection
	Managers  []Manager
	Manifests []Manifest
	// Warnings are the Warning Events that certlet has recorded on it.
	Warnings []Event
	// Unavailable is the reason and message of an APIService's Available=False condition.
	Unavailable string
	// CertManagerStopped is set, on cert-manager's own webhook configurations, when its
	// controller holds no Lease.
	CertManagerStopped bool
	Gaps               []Gap
}

// Injection is an annotation that asks for a bundle, and what it leads to.
type Injection struct {
	target.Injection
	// Secret is the one whose ca.crt is to be injected into a caBundle, for annotations that name
	// one, directly or through a Certificate.
	Secret *Secret
	// Dangling is set when the annotation names a Certificate, or a ConfigMap's issuer, that does not exist.
	Dangling bool
}

// Event is something that certlet has reported.
type Event struct {
	Reason, Message string
	Last            time.Time
}

// Manager is one of a target's field managers.
type Manager struct {
	Name string
	// Applies is set for server-side apply.
	Applies bool
	// OwnsBundle is set when it owns at least one caBundle field.
	OwnsBundle bool
}

// Manifest is a stored copy of what some tool will apply again.
type Manifest struct {
	// Location is where it was found, such as "Helm release shop/operator".
	Location string
	// Bundles holds the caBundle of each entry that has the field, even if it is empty.
	Bundles map[string][]byte
}

// Entry is one place that the API server calls, with the bundle that it trusts there.
type Entry struct {
	// Webhook is empty for CRDs and APIServices.
	Webhook    string
	Bundle     []byte
	SkipVerify bool
	// Admission is nil for CRDs and APIServices.
	Admission *Admission
	Backend   Backend
}

// Admission says which requests an admission webhook intercepts.
type Admission struct {
	Rules                             []admissionv1.RuleWithOperations
	NamespaceSelector, ObjectSelector *metav1.LabelSelector
	FailsOpen                         bool
	// Conditional is set when it has matchConditions, which doctor does not evaluate.
	Conditional bool
}

// Route is how far a call to a backend gets.
type Route int

// The routes.
const (
	// RouteUnknown means that a Gap hides the route.
	RouteUnknown Route = iota
	RouteEndpoints
	RouteURL
	RouteExternalName
	// RouteLoopback is the Service default/kubernetes, which the API server calls with its own
	// credentials and roots.
	RouteLoopback
	RouteNoService
	RouteNoPort
)

// Backend is the server behind an entry.
type Backend struct {
	// Host is the name that the API server verifies.
	Host  string
	Route Route
	// Service and Port are zero for a URL.
	Service types.NamespacedName
	Port    int32
	// Pods are the ready endpoints that are pods, and Addresses are the other ready endpoints.
	Pods      []Pod
	Addresses []string
	// Unready describes each pod that the Service selects and that is not ready.
	Unready []string
	// PodLabels are those that a new pod would have, and nil if the Service selects none.
	PodLabels map[string]string
	// PodCertificates is set when a pod gets a certificate from its kubelet, and so may serve one that no Secret has.
	PodCertificates bool
	// NamespaceLabels is nil when unknown.
	NamespaceLabels map[string]string
	// Secrets are all that an annotation or a pod names. Diagnose picks the serving one.
	Secrets []Secret
	Gaps    []Gap
}

// Pod is a ready endpoint and what a handshake with it showed. If neither field is set, the pod
// was not reached, and a Gap says why.
type Pod struct {
	Name string
	// Served is the chain that it sent, leaf first.
	Served []*x509.Certificate
	// HandshakeError is set when it answered, but not with a certificate.
	HandshakeError string
}

// Secret is the public part of a Secret, and how it was found.
type Secret struct {
	types.NamespacedName
	// Declared is set when an annotation calls it the serving Secret, Injected when it is
	// the injection's origin, and Mounted when a pod cannot start without it or does use
	// it.
	Declared, Injected, Mounted bool
	// Frozen is set when a pod reads it through subPath or the environment, which the kubelet
	// never updates.
	Frozen  bool
	Missing bool
	// Written is its last known change, and Issued is when it got its present certificate.
	Written, Issued time.Time
	// IssuedIsEstimate is set when Issued may be the time of a later write that kept the certificate.
	IssuedIsEstimate bool
	Labels           map[string]string
	// Chains has one element for each data key that holds certificates.
	Chains []Chain
	// CA is the content of ca.crt.
	CA []*x509.Certificate
	// AllowsInjection and CertificateName are the annotations that injectors check.
	AllowsInjection bool
	CertificateName string
	// ImportName names the CertificateImport that wrote it, and FromCertlet tells that a certlet issuer signed it.
	ImportName  string
	FromCertlet bool
	// Distrusts are those that its root history records. DistrustedRoot is its own root, if that has left ca.crt.
	Distrusts      rotation.Distrusts
	DistrustedRoot *x509.Certificate
	// Certificate is the one that asks for this Secret, if any.
	Certificate *Certificate
}

// Pairing relates a certificate to the private keys beside it.
type Pairing int

// The pairings.
const (
	NoKey Pairing = iota
	KeyMatches
	KeyDiffers
)

// Chain is the certificates under one data key of a Secret. There is at least one.
type Chain struct {
	Key          string
	Certificates []*x509.Certificate
	Pairing      Pairing
}

// Certificate is a Certificate, and what is known to be wrong with its issuer.
type Certificate struct {
	*cmapi.Certificate
	// Unreadable is why it cannot be decoded. It then has only its name, secretName and issuerRef.
	Unreadable    string
	IssuerMissing bool
	// IssuerNotReady is the reason and message of a Ready condition that is not True.
	IssuerNotReady string
}
