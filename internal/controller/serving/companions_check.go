package serving

import (
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/certstatus"
	"github.com/certlet/certlet/internal/companion"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/validate"
)

// checkCompanions says why spec, which has the companions applied, must not be written.
func (s state) checkCompanions(companions companion.Set, spec *cmapi.CertificateSpec) error {
	if err := validate.Certificate(spec); err != nil {
		return fmt.Errorf("the Certificate would be invalid: %w", err)
	}
	// What others have set on the Certificate is not the applicants' to answer for.
	var asked cmapi.CertificateSpec
	if err := companions.Apply(&asked); err != nil {
		return err
	}
	if template := asked.SecretTemplate; template != nil {
		for _, key := range slices.Sorted(maps.Keys(template.Annotations)) {
			if strings.HasPrefix(key, certletv1.Group+"/") {
				return fmt.Errorf("%s may not set certlet's own annotation %s", cmapi.IngressSecretTemplate, key)
			}
		}
	}
	if i := slices.IndexFunc(s.applicants, applicant.isTarget); i >= 0 && !servesTLS(asked.Usages) {
		return fmt.Errorf("%s lacks %q, without which the API server cannot call the Service of %s", cmapi.UsagesAnnotationKey, cmapi.UsageServerAuth, s.applicants[i])
	}
	if spec.IssuerRef.Kind != cmapi.ClusterIssuerKind {
		return nil
	}
	if err := s.checkOwnIdentity(asked); err != nil {
		return fmt.Errorf("%w, and a ClusterIssuer signs that only for a Certificate of your own", err)
	}
	return nil
}

func servesTLS(usages []cmapi.KeyUsage) bool {
	_, extended, _ := cmpki.KeyUsagesForCertificateOrCertificateRequest(usages, false) // the usages are valid
	return len(extended) == 0 || slices.Contains(extended, x509.ExtKeyUsageServerAuth) || slices.Contains(extended, x509.ExtKeyUsageAny)
}

var tlsUsages = []cmapi.KeyUsage{
	cmapi.UsageSigning, cmapi.UsageDigitalSignature, cmapi.UsageKeyEncipherment, cmapi.UsageKeyAgreement, cmapi.UsageServerAuth, cmapi.UsageClientAuth,
}

// checkOwnIdentity refuses all that is more than TLS for a Service of the namespace. A
// ClusterIssuer has no policy, and is trusted beyond the namespace. The right to annotate a
// Service must not become the right to be anyone under it.
func (s state) checkOwnIdentity(asked cmapi.CertificateSpec) error {
	suffix := "." + s.key.Namespace + ".svc"
	for _, name := range append(asked.DNSNames, asked.CommonName) {
		if name != "" && !strings.HasSuffix(name, suffix) && !strings.HasSuffix(name, suffix+"."+s.clusterDomain) {
			return fmt.Errorf("the name %.100q is not under %s", name, suffix)
		}
	}
	if asked.Subject != nil || len(asked.IPAddresses)+len(asked.EmailAddresses) > 0 {
		return errors.New("a subject, an IP address or an email address is asked for")
	}
	for _, usage := range asked.Usages {
		if !slices.Contains(tlsUsages, usage) {
			return fmt.Errorf("the usage %q is not for TLS", usage)
		}
	}
	return nil
}

// issuanceFailure repeats why the Certificate is not issued, if it has companions. They may
// be what its issuer refuses, and whoever wrote them looks at the applicant.
func issuanceFailure(crt *cmapi.Certificate) *problem.Problem {
	issuing := certstatus.Condition(crt, cmapi.CertificateConditionIssuing)
	companions := companionsOf(crt)
	if len(companions) == 0 || issuing.Status != cmmeta.ConditionFalse || issuing.ObservedGeneration != crt.Generation {
		return nil
	}
	return problem.New(reasonNotIssued, "Certificate %s/%s is not issued, so its Secret stays as it is: %s. Check %s",
		crt.Namespace, crt.Name, strings.TrimSuffix(issuing.Message, "."), strings.Join(companions.Keys(), ", "))
}
