package e2e

import (
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

// servingSecret returns the annotation, with pairs of keys and values beside it.
func servingSecret(name string, beside ...string) map[string]string {
	annotations := map[string]string{certletv1.ServingSecretAnnotation: name}
	for pair := range slices.Chunk(beside, 2) {
		annotations[pair[0]] = pair[1]
	}
	return annotations
}

func annotatedService(namespace, name string, annotations map[string]string) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Annotations: annotations},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "localhost"},
	}
}

func annotateService(t *testing.T, cluster *harness.Cluster, namespace, name string, annotations map[string]string) {
	t.Helper()
	harness.Update(t, cluster, namespace, name, func(s *corev1.Service) { s.Annotations = annotations })
}

func waitCertificateOwners(t *testing.T, cluster *harness.Cluster, namespace, name string, want ...string) {
	t.Helper()
	harness.Await(t, cluster, namespace, name, func(certificate *cmapi.Certificate) error {
		var got []string
		for _, owner := range certificate.OwnerReferences {
			got = append(got, owner.Kind+"/"+owner.Name)
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			return fmt.Errorf("its owners are %v, want %v", got, want)
		}
		return nil
	})
}

// wantOneWarning waits for a Warning with these parts, and wants it to be the
// object's only one, sent once.
func wantOneWarning(t *testing.T, cluster *harness.Cluster, kind, namespace, name string, parts ...string) {
	t.Helper()
	cluster.WaitEvent(t, kind, namespace, name, append(parts, "Warning")...)
	warnings := slices.DeleteFunc(cluster.Events(t, kind, namespace, name), func(e corev1.Event) bool { return e.Type != corev1.EventTypeWarning })
	if len(warnings) != 1 || warnings[0].Count != 1 {
		t.Errorf("%s %s has these Warnings, want one: %v", kind, name, warnings)
	}
}

func wantNoCertificate(t *testing.T, cluster *harness.Cluster, namespace, name string) {
	t.Helper()
	if cluster.Exists(t, &cmapi.Certificate{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}) {
		t.Errorf("Certificate %s was made", name)
	}
}

func servingSpellings(t *testing.T, cluster *harness.Cluster) {
	namespace := cluster.Namespace(t)
	cluster.Apply(t, namespace, `
apiVersion: v1
kind: Service
metadata: {name: peers, annotations: {certlet.dev/serving-secret: peers}}
spec: {clusterIP: None}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: ours, annotations: {certlet.dev/inject: "true"}}
data: {other: stays}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: theirs, annotations: {service.beta.openshift.io/inject-cabundle: "true"}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: named, annotations: {certlet.dev/inject: peers}}
`)
	server := cluster.StartWebhook(t, harness.WebhookOptions{Namespace: namespace, Secret: "openshift"})
	annotateService(t, cluster, namespace, server.Service, map[string]string{certletv1.OpenShiftServingSecretAnnotation: "openshift"})
	server.Register(t, map[string]string{certletv1.OpenShiftInjectAnnotation: "true"})
	harness.Eventually(t, "an admission call", server.Call)

	secret := waitServingSecret(t, cluster, namespace, "peers", "peers", "*.peers")
	if algorithm := harness.Leaf(t, secret).PublicKeyAlgorithm; algorithm != x509.ECDSA {
		t.Errorf("the key is %s", algorithm)
	}
	for name, key := range map[string]string{"ours": "ca.crt", "theirs": "service-ca.crt", "named": "ca.crt"} {
		configMap := harness.Await(t, cluster, namespace, name, func(c *corev1.ConfigMap) error {
			return harness.Verify(secret.Data[corev1.TLSCertKey], []byte(c.Data[key]), "pod-0.peers."+namespace+".svc."+servingDomain)
		})
		if name == "ours" && configMap.Data["other"] != "stays" {
			t.Errorf("another key was lost: %v", configMap.Data)
		}
	}
}

func servingIssuers(t *testing.T, cluster *harness.Cluster) {
	namespace := cluster.Namespace(t)
	cluster.Apply(t, namespace, `
{apiVersion: certlet.dev/v1, kind: CertletIssuer, metadata: {name: own}, spec: {}}
---
{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: self}, spec: {selfSigned: {}}}
`)
	server := cluster.StartWebhook(t, harness.WebhookOptions{Namespace: namespace, Secret: "self"})
	server.Register(t, servingSecret("self", certletv1.IssuerAnnotation, "Issuer/self"))
	harness.Eventually(t, "an admission call under a selfSigned Issuer", server.Call)

	cluster.Create(t, annotatedService(namespace, "first", servingSecret("tls", certletv1.IssuerAnnotation, "CertletIssuer/own")))
	waitServingSecret(t, cluster, namespace, "tls", "first")
	cluster.Create(t, annotatedService(namespace, "another", servingSecret("tls")))
	wantOneWarning(t, cluster, "Service", namespace, "another", "IssuerConflict", "CertletClusterIssuer/default", "Service first", "CertletIssuer/own")
	wantIssuer := func(want string) {
		t.Helper()
		harness.Await(t, cluster, namespace, "tls", func(secret *corev1.Secret) error {
			if got := secret.Annotations[cmapi.IssuerNameAnnotationKey]; got != want {
				return fmt.Errorf("its issuer is %s", got)
			}
			return nil
		})
	}
	waitServingSecret(t, cluster, namespace, "tls", "another", "first")
	wantIssuer("own")

	annotateService(t, cluster, namespace, "first", servingSecret("tls"))
	wantIssuer("default")
}

func servingSparesForeignSecrets(t *testing.T, cluster *harness.Cluster) {
	namespace := cluster.Namespace(t)
	foreign := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "foreign"}, StringData: map[string]string{"password": "precious"}}
	cluster.Create(t, foreign, annotatedService(namespace, "refused", servingSecret("foreign")),
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "empty"}, Type: corev1.SecretTypeTLS, Data: map[string][]byte{"tls.crt": {}, "tls.key": {}}},
		annotatedService(namespace, "taken", servingSecret("empty")))

	waitServingSecret(t, cluster, namespace, "empty", "taken")
	wantOneWarning(t, cluster, "Service", namespace, "refused", "SecretInUse", namespace+"/foreign", certletv1.AdoptAnnotation)
	wantNoCertificate(t, cluster, namespace, "foreign")
	wantSameVersion(t, cluster, foreign)

	annotateService(t, cluster, namespace, "refused", servingSecret("foreign", certletv1.AdoptAnnotation, "true"))
	adopted := waitServingSecret(t, cluster, namespace, "foreign", "refused")
	if string(adopted.Data["password"]) != "precious" {
		t.Error("the other key was lost")
	}

	// Once taken it is certlet's own, even to a Certificate that is made afresh.
	annotateService(t, cluster, namespace, "refused", servingSecret("foreign"))
	waitCollectorSawSecrets(t, cluster, namespace)
	harness.Must(t, cluster.Client.Delete(t.Context(), harness.Get[cmapi.Certificate](t, cluster, namespace, "foreign"), client.PropagationPolicy(metav1.DeletePropagationOrphan)))
	harness.Await(t, cluster, namespace, "foreign", func(certificate *cmapi.Certificate) error {
		if certificate.UID == adopted.OwnerReferences[0].UID {
			return errors.New("it is the old one")
		}
		return nil
	})
	if again := waitServingSecret(t, cluster, namespace, "foreign", "refused"); !maps.EqualFunc(again.Data, adopted.Data, slices.Equal) {
		t.Error("the Secret's data changed")
	}
}

// usersCertificate is under the default issuer, for the Service of the Secret's name.
func usersCertificate(name, secret, annotations string) string {
	return fmt.Sprintf(`---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: %s, annotations: {%s}}
spec:
  secretName: %s
  dnsNames: [%[3]s.$NAMESPACE.svc]
  privateKey: {algorithm: ECDSA}
  issuerRef: {group: certlet.dev, kind: CertletClusterIssuer, name: default}
`, name, annotations, secret)
}

func servingSparesForeignCertificates(t *testing.T, cluster *harness.Cluster) {
	namespace := cluster.Namespace(t)
	cluster.Apply(t, namespace, usersCertificate("users", "claimed", ""))
	secret := cluster.WaitReady(t, namespace, "users")
	certificate := harness.Get[cmapi.Certificate](t, cluster, namespace, "users")
	cluster.Create(t,
		annotatedService(namespace, "rival", servingSecret("claimed", certletv1.AdoptAnnotation, "true")),
		annotatedService(namespace, "namesake", servingSecret("users")))

	wantOneWarning(t, cluster, "Service", namespace, "rival", "SecretInUse", `Certificate "users"`)
	wantOneWarning(t, cluster, "Service", namespace, "namesake", "CertificateNameTaken")
	wantNoCertificate(t, cluster, namespace, "claimed")
	wantSameVersion(t, cluster, secret)
	wantSameVersion(t, cluster, certificate)

	cluster.Delete(t, certificate)
	waitServingSecret(t, cluster, namespace, "claimed", "rival")
	waitServingSecret(t, cluster, namespace, "users", "namesake")
}

func servingBadEntries(t *testing.T, cluster *harness.Cluster) {
	const webhookKind = "ValidatingWebhookConfiguration"
	namespace := cluster.Namespace(t)
	// register puts an entry for another Service, which nothing calls, before the server's own.
	register := func(server *harness.Webhook, other string, annotations map[string]string) {
		configuration := server.Configuration(annotations)
		entry := *configuration.Webhooks[0].DeepCopy()
		entry.Name, entry.Rules, entry.ClientConfig.Service.Name = "other.example.com", nil, other
		configuration.Webhooks = append([]admissionregistrationv1.ValidatingWebhook{entry}, configuration.Webhooks...)
		cluster.Create(t, configuration)
		cluster.DeleteAtEnd(t, configuration)
	}
	start := func(name string) *harness.Webhook {
		return cluster.StartWebhook(t, harness.WebhookOptions{Namespace: namespace, Service: name, Secret: name})
	}
	injected, served, misnamed := start("injected"), start("served"), start("misnamed")
	annotateService(t, cluster, namespace, "injected", servingSecret("injected"))
	register(injected, "bare", map[string]string{certletv1.InjectAnnotation: "true"})
	register(served, "$(SERVICE)", servingSecret("served"))
	misnamed.Register(t, servingSecret(namespace+"/tls"))
	insecure := &apiregistrationv1.APIService{
		ObjectMeta: metav1.ObjectMeta{Name: "v1." + namespace + ".test", Annotations: servingSecret("served")},
		Spec: apiregistrationv1.APIServiceSpec{
			Group: namespace + ".test", Version: "v1", GroupPriorityMinimum: 100, VersionPriority: 100, InsecureSkipTLSVerify: true,
			Service: &apiregistrationv1.ServiceReference{Namespace: namespace, Name: "served", Port: &served.Port},
		},
	}
	cluster.Create(t, insecure,
		annotatedService(namespace, "bare", nil),
		annotatedService(namespace, "invalid", servingSecret("Not%sValid")),
		annotatedService(namespace, "reserved", servingSecret("certlet-ca-own")),
		annotatedService(namespace, "no-kind", servingSecret("no-kind", certletv1.IssuerAnnotation, "own")))
	cluster.DeleteAtEnd(t, insecure)

	harness.Eventually(t, "the good entries to work", func() error { return errors.Join(injected.Call(), served.Call()) })
	wantOneWarning(t, cluster, webhookKind, "", injected.ConfigurationName(), "other.example.com", namespace+"/bare", "has no certificate")
	wantOneWarning(t, cluster, webhookKind, "", served.ConfigurationName(), `"$(SERVICE)"`)
	wantOneWarning(t, cluster, webhookKind, "", misnamed.ConfigurationName(), "InvalidAnnotation", "no namespace")
	wantOneWarning(t, cluster, "APIService", "", insecure.Name, "insecureSkipTLSVerify")
	wantOneWarning(t, cluster, "Service", namespace, "invalid", "InvalidAnnotation", `"Not%sValid"`)
	wantOneWarning(t, cluster, "Service", namespace, "reserved", "InvalidAnnotation", "reserved")
	wantOneWarning(t, cluster, "Service", namespace, "no-kind", "InvalidAnnotation", "KIND/NAME")
	wantNoCertificate(t, cluster, namespace, "no-kind")
	waitServingSecret(t, cluster, namespace, "served", "served")
}

func servingSurvivesMistakes(t *testing.T, cluster *harness.Cluster) {
	namespace := cluster.Namespace(t)
	names := []string{"typo", "issuer", "gap", "clock"}
	secrets := map[string]*corev1.Secret{}
	for _, name := range names {
		cluster.Create(t, annotatedService(namespace, name, servingSecret(name)))
		secrets[name] = waitServingSecret(t, cluster, namespace, name, name)
	}
	annotateService(t, cluster, namespace, "typo", servingSecret("Typo"))
	annotateService(t, cluster, namespace, "issuer", servingSecret("issuer", certletv1.IssuerAnnotation, "Isuer/own"))
	annotateService(t, cluster, namespace, "gap", nil)
	cluster.WaitEvent(t, "Service", namespace, "typo", "InvalidAnnotation")
	annotateService(t, cluster, namespace, "gap", servingSecret("gap"))
	annotateService(t, cluster, namespace, "clock", nil)
	cluster.WaitGone(t, secrets["clock"])
	wantNoCertificate(t, cluster, namespace, "clock")
	for _, name := range names[:3] {
		wantSameVersion(t, cluster, secrets[name])
	}

	// An edit of what the annotation decides is undone, and any other stays.
	harness.Update(t, cluster, namespace, "gap", func(certificate *cmapi.Certificate) {
		certificate.Spec.DNSNames, certificate.Spec.Duration = []string{"example.com"}, &metav1.Duration{Duration: 48 * time.Hour}
	})
	harness.Await(t, cluster, namespace, "gap", func(secret *corev1.Secret) error {
		if leaf := harness.Leaf(t, secret); time.Until(leaf.NotAfter) > 48*time.Hour || leaf.VerifyHostname("gap."+namespace+".svc") != nil {
			return fmt.Errorf("it is for %v until %s", leaf.DNSNames, leaf.NotAfter)
		}
		return nil
	})
}

func servingDeleteSecret(t *testing.T, cluster *harness.Cluster) {
	const asked = `certlet.dev/delete-secret: "true"`
	namespace := cluster.Namespace(t)
	waitOwners := func(name string, want int) *corev1.Secret {
		cluster.WaitReady(t, namespace, name)
		return harness.Await(t, cluster, namespace, name, func(secret *corev1.Secret) error {
			if len(secret.OwnerReferences) != want {
				return fmt.Errorf("its owners are %v", secret.OwnerReferences)
			}
			return nil
		})
	}
	certificates := cluster.Apply(t, namespace, usersCertificate("plain", "plain", "")+usersCertificate("undone", "undone", asked)+usersCertificate("goes", "goes", asked))
	goes := waitOwners("goes", 1)
	waitOwners("undone", 1)
	cluster.Apply(t, namespace, usersCertificate("undone", "undone", ""))
	plain, undone := waitOwners("plain", 0), waitOwners("undone", 0)

	// A reissue keeps the reference, so nobody has to put it back.
	start := time.Now()
	cluster.CLI(t, "renew", "goes", "--namespace="+namespace).Must(t)
	harness.Await(t, cluster, namespace, "goes", func(secret *corev1.Secret) error {
		if harness.Leaf(t, secret).Equal(harness.Leaf(t, goes)) {
			return errors.New("it is not renewed")
		}
		return nil
	})
	waitOwners("goes", 1)
	harness.Must(t, cluster.CertletWrites(t).Since(start).To("secrets", namespace, "goes").AtMost(1))

	for _, certificate := range certificates {
		cluster.Delete(t, certificate)
	}
	cluster.WaitGone(t, goes)
	wantSameVersion(t, cluster, plain)
	wantSameVersion(t, cluster, undone)
}

func servingRefusedWrite(t *testing.T, cluster *harness.Cluster) {
	namespace := cluster.Namespace(t)
	quota := cluster.LeaveNoRoom(t, harness.NewCertificate(namespace, "sample"))
	cluster.Create(t, annotatedService(namespace, "web", servingSecret("tls")))
	wantOneWarning(t, cluster, "Service", namespace, "web", "CertificateNotWritten", "exceeded quota")
	cluster.Delete(t, quota)
	waitServingSecret(t, cluster, namespace, "tls", "web")
}
