package podcertificate

import (
	"crypto"
	"crypto/x509"
	"maps"
	"slices"
	"strings"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/podcert"
	"github.com/certlet/certlet/internal/signer"
)

const (
	// maxServices keeps a certificate within the size that the API server stores, whatever the names' lengths.
	maxServices = 64

	reasonSignerName  = "InvalidSignerName"
	reasonAnnotations = certificatesv1.PodCertificateRequestConditionInvalidUserConfig
)

// ask is all that is taken from a request.
type ask struct {
	issuer client.ObjectKey
	// The API server has checked that the pod is in this namespace and runs as this account.
	namespace, account string
	// services are the pod author's choice.
	services []string
	key      crypto.PublicKey
	lifetime time.Duration
}

// askOf returns a Permanent error for a request that no issuer could sign.
func askOf(request *certificatesv1.PodCertificateRequest) (ask, error) {
	spec := request.Spec
	issuer, err := issuerOf(spec.SignerName, request.Namespace)
	if err != nil {
		return ask{}, err
	}
	services, err := servicesIn(spec.UnverifiedUserAnnotations)
	if err != nil {
		return ask{}, err
	}
	stub, err := x509.ParseCertificateRequest(spec.StubPKCS10Request)
	if err != nil {
		return ask{}, signer.Permanentf(signer.ReasonInvalidRequest, "spec.stubPKCS10Request holds no key (%v); upgrade the kubelet of node %s", err, spec.NodeName)
	}
	return ask{
		issuer: issuer, namespace: request.Namespace, account: spec.ServiceAccountName, services: services,
		key: stub.PublicKey, lifetime: time.Duration(ptr.Deref(spec.MaxExpirationSeconds, 0)) * time.Second,
	}, nil
}

func issuerOf(signerName, namespace string) (client.ObjectKey, error) {
	issuer, ok := podcert.IssuerOf(signerName)
	switch {
	case !ok || len(validation.IsDNS1123Subdomain(issuer.Name)) > 0:
		return issuer, signer.Permanentf(reasonSignerName, "The signerName %q can name no issuer; use %s or %s", signerName,
			podcert.SignerName(client.ObjectKey{Name: "NAME"}), podcert.SignerName(client.ObjectKey{Namespace: namespace, Name: "NAME"}))
	case issuer.Namespace != "" && issuer.Namespace != namespace:
		return issuer, signer.Permanentf(reasonSignerName, "The signerName %q names a %s of namespace %s, which signs only there; use one of namespace %s, or a %s",
			signerName, certletv1.IssuerKind, issuer.Namespace, namespace, certletv1.ClusterIssuerKind)
	default:
		return issuer, nil
	}
}

func servicesIn(annotations map[string]string) ([]string, error) {
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if key != certletv1.ServicesAnnotation {
			return nil, signer.Permanentf(reasonAnnotations, "userAnnotations has the key %q, and certlet knows only %s; remove it", key, certletv1.ServicesAnnotation)
		}
	}
	var services []string
	for name := range strings.SplitSeq(annotations[certletv1.ServicesAnnotation], ",") {
		switch name = strings.TrimSpace(name); {
		case name == "" || slices.Contains(services, name):
		case len(validation.IsDNS1123Label(name)) > 0:
			// With a dot or a wildcard, a pod could choose more of a DNS name than the Service's part.
			return nil, signer.Permanentf(reasonAnnotations, "%s lists %q, which is not the name of a Service: at most 63 lower-case letters, digits and '-', with no namespace; correct it",
				certletv1.ServicesAnnotation, name)
		case len(services) == maxServices:
			return nil, signer.Permanentf(reasonAnnotations, "%s lists more than %d Services; list fewer", certletv1.ServicesAnnotation, maxServices)
		default:
			services = append(services, name)
		}
	}
	return services, nil
}
