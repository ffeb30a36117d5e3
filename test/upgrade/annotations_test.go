//go:build upgrade

package upgrade

import (
	corev1 "k8s.io/api/core/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

// The Certificates that the release made from annotations are neither made again nor rewritten.
func servingSecrets(s *scenario) {
	onTarget := s.startServer("on-target", serverLag)
	s.keepCalling(onTarget, map[string]string{certletv1.ServingSecretAnnotation: onTarget.Secret})

	onService, issuer := s.startServer("on-service", serverLag), s.certletIssuer(namespaced, "{}")
	harness.Update(s.t, s.Cluster, s.namespace, onService.Service, func(service *corev1.Service) {
		service.Annotations = map[string]string{
			certletv1.ServingSecretAnnotation: onService.Secret,
			certletv1.IssuerAnnotation:        issuer.Kind + "/" + issuer.Name,
		}
	})
	s.keepCalling(onService, map[string]string{certletv1.InjectAnnotation: "true"})
	s.injectConfigMap("roots", "true")

	s.upgrade()

	if err := harness.Verify(s.secret(onTarget.Secret).Data["tls.crt"], s.injectConfigMap("roots-later", "true"), onTarget.DNSName()); err != nil {
		s.t.Errorf("a new client does not trust the release's serving certificate: %v", err)
	}
	s.finishUntouched(defaultIssuerSecret)
}

func ingressCertificate(s *scenario) {
	s.Apply(s.t, s.namespace, `
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: shop
  annotations: {cert-manager.io/issuer: `+s.selfSignedIssuer().Name+`}
spec:
  defaultBackend: {service: {name: shop, port: {number: 80}}}
  tls: [{secretName: shop, hosts: [shop.example.com]}]`)
	s.WaitReady(s.t, s.namespace, "shop")

	s.upgrade()

	s.finishUntouched()
}
