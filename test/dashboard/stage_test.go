//go:build dashboard

package dashboard

import (
	"crypto/x509"
	"errors"
	"fmt"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/acm/acmtest"
	"github.com/certlet/certlet/internal/certstatus"
	"github.com/certlet/certlet/test/harness"
)

const day = 24 * time.Hour

// A stage is a cluster in which each method sets up the objects for some panels, and notes their facts.
type stage struct {
	*testing.T
	facts
	c *harness.Cluster
}

func newStage(t *testing.T, c *harness.Cluster) *stage {
	c.Apply(t, "", `
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: billing}}`)
	return &stage{T: t, c: c, facts: facts{
		ready: vector{}, targets: vector{}, workloads: vector{}, stuck: vector{}, restarts: vector{},
		certificateEnds: vector{}, caEnds: vector{}, bundleEnds: vector{}, renewals: vector{}, rotationStarts: vector{},
	}}
}

func object(kind, namespace, name string) series {
	return series{Kind: kind, Namespace: namespace, Name: name}
}

func (s *stage) noteRotation(of series, start metav1.Time) {
	of.Step = "Trust"
	s.rotationStarts[of] = unix(start.Time)
}

// noteWeb notes the Certificate "web" of a namespace, and returns its leaf.
func (s *stage) noteWeb(namespace string) *x509.Certificate {
	leaf, web := harness.Leaf(s, s.c.WaitReady(s, namespace, "web")), object("Certificate", namespace, "web")
	s.ready[web], s.certificateEnds[web] = 1, unix(leaf.NotAfter)
	s.renewals[series{Namespace: namespace, Name: "web"}] = unix(harness.Get[cmapi.Certificate](s, s.c, namespace, "web").Status.RenewalTime.Time)
	return leaf
}

// addWeb gives a namespace an Issuer, a Certificate, and a ConfigMap that follows the Certificate.
// Both namespaces use the same names, which a query must keep apart.
func (s *stage) addWeb(namespace string, ca *harness.KeyPair) *x509.Certificate {
	s.c.CreateCAIssuer(s, namespace, ca)
	s.c.Create(s, harness.NewCertificate(namespace, "web"))
	s.c.Apply(s, namespace, `{apiVersion: v1, kind: ConfigMap, metadata: {name: roots, annotations: {certlet.dev/inject: web}}}`)
	leaf := s.noteWeb(namespace)
	issuer, roots, caEnd := object("Issuer", namespace, harness.IssuerName), object("ConfigMap", namespace, "roots"), unix(ca.Certificate.NotAfter)
	s.ready[issuer], s.caEnds[issuer] = 1, caEnd
	s.targets[roots], s.bundleEnds[roots] = 1, caEnd
	s.certificateEnds[object("Certificate", namespace, "web")] = min(unix(leaf.NotAfter), caEnd)
	return leaf
}

// rotateWeb swaps the CA of [stage.addWeb], which holds the Certificate in Trust for --trust-settle.
func (s *stage) rotateWeb(namespace string, next *harness.KeyPair) {
	s.c.ReplaceCA(s, namespace, next)
	end := unix(next.Certificate.NotAfter)
	s.caEnds[object("Issuer", namespace, harness.IssuerName)], s.bundleEnds[object("ConfigMap", namespace, "roots")] = end, end
	harness.Await(s, s.c, namespace, "web", func(crt *cmapi.Certificate) error {
		rotating := certstatus.Condition(crt, certletv1.ConditionRotating)
		if rotating.LastTransitionTime == nil {
			return errors.New("it is not rotating")
		}
		s.noteRotation(object("Certificate", namespace, "web"), *rotating.LastTransitionTime)
		return nil
	})
}

func (s *stage) rotationIn(conditions []metav1.Condition, of series) error {
	rotating := meta.FindStatusCondition(conditions, certletv1.ConditionRotating)
	if rotating == nil {
		return fmt.Errorf("it is not rotating: %+v", conditions)
	}
	s.noteRotation(of, rotating.LastTransitionTime)
	return nil
}

// addFaults adds one object of each kind that refers to something absent.
func (s *stage) addFaults() {
	expired := harness.Sign(s, nil, &x509.Certificate{DNSNames: []string{"old.example.com"}, NotBefore: time.Now().Add(-4 * day), NotAfter: time.Now().Add(-day)})
	s.c.Create(s, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "expired"}, Data: expired.Data()})
	s.c.Apply(s, "shop", `
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: expired}, spec: {secretName: expired, dnsNames: [old.example.com], issuerRef: {name: absent}}}
---
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: broken}, spec: {secretName: unissued, dnsNames: [new.example.com], issuerRef: {name: absent}}}
---
{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: broken}, spec: {ca: {secretName: absent}}}
---
{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: broken}, spec: {ca: {secretName: absent}}}
---
{apiVersion: certlet.dev/v1, kind: CertletIssuer, metadata: {name: broken}, spec: {ca: {secretName: absent}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: broken, annotations: {cert-manager.io/inject-ca-from: shop/absent}}
webhooks: [{name: broken.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {namespace: shop, name: absent}}}]`)
	for _, broken := range []series{
		object("Certificate", "shop", "expired"), object("Certificate", "shop", "broken"),
		object("Issuer", "shop", "broken"), object("ClusterIssuer", "", "broken"), object("CertletIssuer", "shop", "broken"),
	} {
		s.ready[broken] = 0
	}
	s.targets[object("ValidatingWebhookConfiguration", "", "broken")] = 0
	s.certificateEnds[object("Certificate", "shop", "expired")] = unix(expired.Certificate.NotAfter)
	s.renewals[series{Namespace: "shop", Name: "expired"}] = unix(expired.Certificate.NotAfter.Add(-day)) // a third of its life
}

// addPublisher adds a cluster issuer that its overlap holds in Trust, and whose ConfigMap is someone else's in billing.
func (s *stage) addPublisher() {
	s.c.Apply(s, "billing", `{apiVersion: v1, kind: ConfigMap, metadata: {name: corp-ca}}`)
	s.c.CreatePublisher(s, "corp", certletv1.Publish{ConfigMap: "corp-ca", NamespaceSelector: harness.SelectorOf("shop", "billing")})
	root := harness.Roots(s, []byte(s.c.AwaitPublished(s, "corp", "shop").Data["ca.crt"]))[0]
	corp := object("CertletClusterIssuer", "", "corp")
	s.ready[corp], s.caEnds[corp] = 1, unix(root.NotAfter)
	s.targets[series{Kind: "ConfigMap", Namespace: "shop", Name: "corp-ca", Issuer: "corp"}] = 1
	s.targets[series{Kind: "ConfigMap", Namespace: "billing", Name: "corp-ca", Issuer: "corp"}] = 0

	harness.Update(s, s.c, "", "corp", func(issuer *certletv1.CertletClusterIssuer) {
		issuer.Spec.Overlap = &metav1.Duration{Duration: time.Hour}
	})
	s.c.CLI(s, "rotate", "corp").Must(s)
	harness.Await(s, s.c, "", "corp", func(issuer *certletv1.CertletClusterIssuer) error {
		return s.rotationIn(issuer.Status.Conditions, corp)
	})
}

// addImports adds an import that has no credentials, and one that works. It returns the ARN of the latter.
func (s *stage) addImports(account *acmtest.Account) (arn string) {
	leaf := acmtest.NewCA().Issue("shop.example.com", 5*day)
	arn = account.Add(acmtest.Certificate{Issued: leaf})
	source := func(credentials string) certletv1.ACMSource {
		return certletv1.ACMSource{ARN: arn, CredentialsSecretRef: &certletv1.CredentialsSecretRef{Name: credentials}}
	}
	s.c.Create(s,
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "aws"}, Data: account.Credentials()},
		harness.NewImport("shop", "public", source("aws")), harness.NewImport("shop", "broken", source("absent")))
	s.c.WaitImport(s, "shop", "public", "Synced")
	public := object("CertificateImport", "shop", "public")
	s.ready[public], s.certificateEnds[public] = 1, unix(leaf.Certificate.NotAfter)
	s.ready[object("CertificateImport", "shop", "broken")] = 0

	s.c.Kubectl(s, "annotate", "secret", "public", "--namespace=shop", cmapi.AllowsInjectionFromSecretAnnotation+"=true").Must(s)
	s.addFrozenTarget("shop/public")
	s.targets[frozenTarget], s.bundleEnds[frozenTarget] = 1, unix(leaf.Issuer.Issuer.Certificate.NotAfter)
	return arn
}

// rotateImport offers the import a new root, which its frozen target cannot take.
func (s *stage) rotateImport(account *acmtest.Account, arn string) {
	account.Put(arn, acmtest.Certificate{Issued: acmtest.NewCA().Issue("shop.example.com", 5*day)})
	harness.Await(s, s.c, "shop", "public", func(imp *certletv1.CertificateImport) error {
		return s.rotationIn(imp.Status.Conditions, object("CertificateImport", "shop", "public"))
	})
	s.targets[frozenTarget] = 0
	s.stuck[series{Kind: "CertificateImport", Namespace: "shop", Name: "public", Step: "Trust"}] = 1
}

var frozenTarget = object("CustomResourceDefinition", "", "widgets.example.com")

// addFrozenTarget adds a CRD that has a Secret's present root, and that a policy keeps from taking another.
func (s *stage) addFrozenTarget(secret string) {
	s.c.Apply(s, "", fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s, annotations: {cert-manager.io/inject-ca-from-secret: %[2]s}}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: shop, name: absent}}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: frozen}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [apiextensions.k8s.io], apiVersions: [v1], operations: [UPDATE], resources: [customresourcedefinitions], resourceNames: [%[1]s]}]
  validations: [{expression: "!has(oldObject.spec.conversion.webhook.clientConfig.caBundle)"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: frozen}
spec: {policyName: frozen, validationActions: [Deny]}`, frozenTarget.Name, secret))
	harness.Await(s, s.c, "", frozenTarget.Name, func(crd *apiextensionsv1.CustomResourceDefinition) error {
		if err := s.c.Client.Update(s.Context(), crd, client.DryRunAll); !apierrors.IsInvalid(err) {
			return fmt.Errorf("want the policy to refuse an update, got %w", err)
		}
		return nil
	})
}

// addWorkloads adds two Deployments that mount the Secret "web" and ask for restarts. One is paused.
func (s *stage) addWorkloads(namespace string) {
	for _, name := range []string{"running", "paused"} {
		s.c.Apply(s, namespace, fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s, annotations: {certlet.dev/restart: "true"}}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      containers: [{name: app, image: app, volumeMounts: [{name: tls, mountPath: /tls}]}]
      volumes: [{name: tls, secret: {secretName: web}}]`, name))
		s.c.Kubectl(s, "rollout", "status", "deployment", name, "--namespace", namespace).Must(s)
		harness.Await[corev1.ConfigMap](s, s.c, namespace, "certlet-restart-deployment-"+name, nil)
		s.workloads[object("Deployment", namespace, name)] = 1
	}
	s.c.Kubectl(s, "rollout", "pause", "deployment", "paused", "--namespace", namespace).Must(s)
}

// renewWeb rolls one of the Deployments of [stage.addWorkloads], and leaves the paused one behind.
func (s *stage) renewWeb(namespace string) {
	revision := *harness.Get[cmapi.Certificate](s, s.c, namespace, "web").Status.Revision
	s.c.CLI(s, "renew", "web", "--namespace", namespace).Must(s)
	harness.Await(s, s.c, namespace, "web", func(crt *cmapi.Certificate) error {
		if *crt.Status.Revision == revision {
			return errors.New("it has not been reissued")
		}
		return nil
	})
	s.noteWeb(namespace)
	s.restarts[object("Deployment", namespace, "running")]++
	s.workloads[object("Deployment", namespace, "paused")] = 0
}
