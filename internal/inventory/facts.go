package inventory

import (
	"slices"
	"strings"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/objectref"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/podcert"
	"github.com/certlet/certlet/internal/tlssecret"
	"github.com/certlet/certlet/internal/workload"
)

// The resources whose absence from the facts changes what Build may conclude.
const (
	SecretsResource      = "secrets"
	CertificatesResource = "certificates.cert-manager.io"
	ImportsResource      = "certificateimports.certlet.dev"
)

// Facts are all that has been read from a cluster. They hold no private key.
type Facts struct {
	// Namespace is empty if every namespace was read.
	Namespace string
	// ClusterResourceNamespace holds the CA Secrets of ClusterIssuers.
	ClusterResourceNamespace string
	Controller               Controller
	Gaps                     []Gap

	CertletIssuers     []authority.Issuer
	CertManagerIssuers []cmapi.GenericIssuer
	Certificates       []*cmapi.Certificate
	Imports            []*certletv1.CertificateImport
	Undecodable        []Undecodable
	// Secrets include those of ClusterIssuers, even if those are outside Namespace.
	Secrets         map[types.NamespacedName]Secret
	Uses            []Use
	PodCertificates []PodCertificate
	PodRecords      []podcert.Record
}

// hasAll reports whether no object of a resource is missing from a namespace's facts.
func (f Facts) hasAll(resource, namespace string) bool {
	return !slices.ContainsFunc(f.Gaps, func(g Gap) bool {
		return g.Resource == resource && (g.Namespace == "" || g.Namespace == namespace)
	})
}

// Undecodable is a custom resource that its schema admits and its Go type does not, as with "duration: 90d".
type Undecodable struct {
	objectref.Ref
	Message string
}

// Secret is the public part of a Secret that has a tls.crt.
type Secret struct {
	X509
	// Damage says why tls.crt holds no certificate, or is empty.
	Damage string
}

// SecretOf never looks at tls.key. It takes the first certificate for the leaf, as a server does.
// It reports whether the Secret has a tls.crt.
func SecretOf(secret *corev1.Secret, now time.Time) (Secret, bool) {
	files := tlssecret.FilesOf(secret)
	if len(files.CertPEM) == 0 {
		return Secret{}, false
	}
	presented, err := pki.ParseCertificates(files.CertPEM)
	if len(presented) == 0 {
		return Secret{Damage: err.Error()}, true
	}
	roots, _ := files.Roots() // a damaged ca.crt only leaves the chain shorter
	paths, err := pki.FindPaths(presented[:1], presented, roots)
	if err != nil {
		paths = pki.Paths{pki.Chain(presented)}
	}
	return Secret{X509: describeChain(paths.At(now))}, true
}

// PodCertificate is one podCertificate volume of a pod.
type PodCertificate struct {
	Workload        objectref.Ref
	Pod             types.UID
	Signer, KeyType string
}

// PodCertificatesOf lists what a pod has asked for.
func PodCertificatesOf(pod *corev1.Pod) []PodCertificate {
	var asked []PodCertificate
	for _, volume := range pod.Spec.Volumes {
		if volume.Projected == nil {
			continue
		}
		for _, source := range volume.Projected.Sources {
			if c := source.PodCertificate; c != nil {
				asked = append(asked, PodCertificate{Workload: WorkloadOf(pod), Pod: pod.UID, Signer: c.SignerName, KeyType: c.KeyType})
			}
		}
	}
	return asked
}

// WorkloadOf names the controller of a pod, so that replicas count once, or else the pod itself.
func WorkloadOf(pod *corev1.Pod) objectref.Ref {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || owner.Kind == "Node" {
		return objectref.To("Pod", pod)
	}
	// A Deployment names each ReplicaSet after itself and the hash that labels the pods.
	hash := pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	if deployment, ok := strings.CutSuffix(owner.Name, "-"+hash); ok && owner.Kind == "ReplicaSet" {
		return objectref.New(string(workload.Deployment), pod.Namespace, deployment)
	}
	return objectref.New(owner.Kind, pod.Namespace, owner.Name)
}
