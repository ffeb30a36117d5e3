package harness

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"maps"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	certletv1 "github.com/certlet/certlet/api/v1"
)

// A Pod is what a kubelet knows of a pod with a podCertificate volume. No such pod need exist.
type Pod struct {
	Namespace, Name, SignerName string
	// UID is made from the name if empty, and Account is "default".
	UID     types.UID
	Account string
	// Services is the value of certlet.dev/services, among further Annotations.
	Services    string
	Annotations map[string]string
	// MaxExpirationSeconds is a day's if zero.
	MaxExpirationSeconds int32
	// Key is a new P-256 key if nil. A kubelet leaves Stub empty.
	Key  crypto.Signer
	Stub x509.CertificateRequest
}

// A PodRequest is a PodCertificateRequest, with the key that a kubelet keeps for it.
type PodRequest struct {
	*certificatesv1.PodCertificateRequest
	Key     crypto.Signer
	cluster *Cluster
}

// RequestFor asks for the pod's certificate as its kubelet would, and does not wait.
func (c *Cluster) RequestFor(t T, pod Pod) *PodRequest {
	t.Helper()
	request, key := pod.Request(t)
	c.Create(t, request)
	return &PodRequest{request, key, c}
}

// Request returns the pod's request, without creating it, and its key.
func (pod Pod) Request(t T) (*certificatesv1.PodCertificateRequest, crypto.Signer) {
	t.Helper()
	key := pod.Key
	if key == nil {
		var err error
		key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		Must(t, err)
	}
	stub, err := x509.CreateCertificateRequest(rand.Reader, &pod.Stub, key)
	Must(t, err)
	request := &certificatesv1.PodCertificateRequest{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, GenerateName: "req-"},
		Spec: certificatesv1.PodCertificateRequestSpec{
			SignerName: pod.SignerName, PodName: pod.Name, PodUID: cmp.Or(pod.UID, types.UID(pod.Namespace+"-"+pod.Name)),
			ServiceAccountName: cmp.Or(pod.Account, "default"), ServiceAccountUID: "account", NodeName: "node", NodeUID: "node",
			MaxExpirationSeconds: new(cmp.Or(pod.MaxExpirationSeconds, 24*60*60)), StubPKCS10Request: stub, UnverifiedUserAnnotations: map[string]string{},
		},
	}
	if pod.Services != "" {
		request.Spec.UnverifiedUserAnnotations[certletv1.ServicesAnnotation] = pod.Services
	}
	maps.Copy(request.Spec.UnverifiedUserAnnotations, pod.Annotations)
	return request, key
}

// Outcome waits until the request is answered, and returns its one condition.
func (r *PodRequest) Outcome(t T) metav1.Condition {
	t.Helper()
	r.PodCertificateRequest = Await(t, r.cluster, r.Namespace, r.Name, func(request *certificatesv1.PodCertificateRequest) error {
		if len(request.Status.Conditions) == 0 {
			return errors.New("it is not answered")
		}
		return nil
	})
	return r.Status.Conditions[0]
}

// Issued waits for the certificate, and fails t on any other answer.
func (r *PodRequest) Issued(t T) tls.Certificate {
	t.Helper()
	if outcome := r.Outcome(t); outcome.Type != certificatesv1.PodCertificateRequestConditionTypeIssued {
		t.Fatalf("the request of pod %s is %s: %s", r.Spec.PodName, outcome.Type, outcome.Message)
	}
	pair, err := tls.X509KeyPair([]byte(r.Status.CertificateChain), r.keyPEM(t))
	Must(t, err)
	return pair
}

// Files waits for the certificate, and returns the pod's volume as the data of a Secret.
func (r *PodRequest) Files(t T) map[string][]byte {
	t.Helper()
	r.Issued(t)
	return map[string][]byte{corev1.TLSCertKey: []byte(r.Status.CertificateChain), corev1.TLSPrivateKeyKey: r.keyPEM(t)}
}

func (r *PodRequest) keyPEM(t T) []byte {
	der, err := x509.MarshalPKCS8PrivateKey(r.Key)
	Must(t, err)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
}
