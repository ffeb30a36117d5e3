//go:build stress

package stress

import (
	"fmt"
	"strings"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/test/harness"
)

// A tenantWork gives one controller something to write.
type tenantWork struct {
	name string
	// manifest has NAME for the name of its objects.
	manifest string
	// hangs is the resource that the controller writes, and workers is how many of those
	// writes one namespace can have in flight.
	hangs   string
	workers int
	done    func(t *testing.T, c *harness.Cluster, namespace, name string)
}

func (w tenantWork) apply(t *testing.T, c *harness.Cluster, namespace string, count int) {
	var manifests []string
	for i := range count {
		manifests = append(manifests, strings.ReplaceAll(w.manifest, "NAME", fmt.Sprint(w.name, "-", i)))
	}
	c.Apply(t, namespace, strings.Join(manifests, "\n---\n"))
}

func certificateIsReady(t *testing.T, c *harness.Cluster, namespace, name string) {
	c.WaitReady(t, namespace, name)
}

var tenantWorks = []tenantWork{{
	name: "certificate", hangs: "secrets", workers: 16, done: certificateIsReady,
	manifest: `{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: NAME},
  spec: {secretName: NAME, dnsNames: [example.com], privateKey: {algorithm: ECDSA}, issuerRef: {name: issuer}}}`,
}, {
	name: "serving", hangs: "certificates", workers: 4, done: certificateIsReady,
	manifest: `{apiVersion: v1, kind: Service, metadata: {name: NAME, annotations: {certlet.dev/serving-secret: NAME}}, spec: {clusterIP: None}}`,
}, {
	name: "ingress", hangs: "certificates", workers: 2, done: certificateIsReady,
	manifest: `{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: NAME, annotations: {cert-manager.io/issuer: issuer}},
  spec: {defaultBackend: {service: {name: app, port: {number: 80}}}, tls: [{hosts: [example.com], secretName: NAME}]}}`,
}, {
	name: "inject", hangs: "configmaps", workers: 4,
	manifest: `{apiVersion: v1, kind: ConfigMap, metadata: {name: NAME, annotations: {certlet.dev/inject: "true"}}}`,
	done: func(t *testing.T, c *harness.Cluster, namespace, name string) {
		harness.Await(t, c, namespace, name, func(target *corev1.ConfigMap) error {
			_, err := harness.ParseCertificates([]byte(target.Data["ca.crt"]))
			return err
		})
	},
}, {
	name: "issuer", hangs: "issuers", workers: 2,
	manifest: `{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: NAME}, spec: {selfSigned: {}}}`,
	done: func(t *testing.T, c *harness.Cluster, namespace, name string) {
		c.Kubectl(t, "wait", "--for=condition=Ready", "--timeout=2m", "--namespace", namespace, "issuer/"+name).Must(t)
	},
}, {
	name: "authority", hangs: "secrets", workers: 4,
	manifest: `{apiVersion: certlet.dev/v1, kind: CertletIssuer, metadata: {name: NAME}, spec: {}}`,
	done: func(t *testing.T, c *harness.Cluster, namespace, name string) {
		c.Kubectl(t, "wait", "--for=condition=Ready", "--timeout=2m", "--namespace", namespace, "certletissuer/"+name).Must(t)
	},
}}

// tenants creates namespaces that each have the Issuer of harness.NewCertificate.
func tenants(t *testing.T, c *harness.Cluster, count int) []string {
	namespaces := make([]string, count)
	for i := range namespaces {
		namespaces[i] = c.Namespace(t)
		c.CreateCAIssuer(t, namespaces[i], harness.NewCA(t, "tenant", 365*24*time.Hour))
	}
	return namespaces
}

func waitRevision(t *testing.T, c *harness.Cluster, namespace, name string, revision int) {
	t.Helper()
	harness.Await(t, c, namespace, name, func(crt *cmapi.Certificate) error {
		if got := crt.Status.Revision; got == nil || *got < revision {
			return fmt.Errorf("it is not at revision %d: %+v", revision, crt.Status.Conditions)
		}
		return nil
	})
}

func wantNoWaitFor(t *testing.T, webhook *harness.HangingWebhook) {
	t.Helper()
	if calls := webhook.TimedOut(); calls > 0 {
		t.Errorf("the healthy namespace was done only after %d calls had timed out in the others", calls)
	}
}

func TestHangingNamespacesHoldUpNoOther(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{NoControllers: true, RunArgs: []string{"--trust-settle=1s"}})
	namespaces := tenants(t, c, 4)
	healthy, sick := namespaces[0], namespaces[1:]
	c.Create(t, harness.NewCertificate(healthy, "old"))
	c.WaitReady(t, healthy, "old")

	// certlet finds all the sick namespaces' work at once, so the test has nearly the whole
	// timeout for the healthy one's.
	c.Certlet.Stop(t)
	webhook := c.Hang(t, harness.HangOptions{
		Namespaces: sick, Resources: []string{"secrets", "configmaps", "certificates", "certificates/status", "issuers/status", "events"},
	})
	for _, namespace := range sick {
		for _, work := range tenantWorks {
			work.apply(t, c, namespace, work.workers+1)
		}
	}
	c.Certlet.Start(t)
	for _, work := range tenantWorks {
		webhook.WaitHeld(t, sick[0], work.hangs)
	}

	c.CLI(t, "renew", "old", "--namespace", healthy).Must(t)
	for _, work := range tenantWorks {
		work.apply(t, c, healthy, 1)
	}
	for _, work := range tenantWorks {
		work.done(t, c, healthy, work.name+"-0")
	}
	waitRevision(t, c, healthy, "old", 2)
	c.ReplaceCA(t, healthy, harness.NewCA(t, "next", 365*24*time.Hour))
	waitRevision(t, c, healthy, "old", 3)
	wantNoWaitFor(t, webhook)

	webhook.Recover()
	for _, work := range tenantWorks {
		work.done(t, c, sick[0], fmt.Sprint(work.name, "-", work.workers))
	}
}

// certlet approves a request, and issuer-lib then answers it.
func TestHangingRequestsHoldUpNoOtherNamespace(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{NoControllers: true, RunArgs: []string{"--certificate-requests=always"}})
	healthy, sick := c.Namespace(t), c.Namespace(t)
	webhook := c.Hang(t, harness.HangOptions{Namespaces: []string{sick}, Resources: []string{"certificaterequests/status"}})
	request := func(namespace, name string) {
		crt := harness.NewCertificate(namespace, name)
		crt.Spec.IssuerRef = issuerref.Default
		c.Create(t, crt)
	}
	const requests = 6 // more than either controller has workers for one namespace
	for i := range requests {
		request(sick, fmt.Sprint("app-", i))
	}
	for i := range requests {
		c.DecideRequest(t, sick, fmt.Sprint("app-", i, "-1"), cmapi.CertificateRequestConditionApproved)
	}
	webhook.WaitHeld(t, sick, "certificaterequests")

	request(healthy, "app")
	c.WaitReady(t, healthy, "app")
	wantNoWaitFor(t, webhook)
}

func TestRenewalOvertakesAFloodOfFirstIssuances(t *testing.T) {
	t.Parallel()
	const flood = 400
	c := harness.Start(t, harness.Options{NoControllers: true})
	namespaces := tenants(t, c, 2)
	quiet, busy := namespaces[0], namespaces[1]
	c.Create(t, harness.NewCertificate(quiet, "old"))
	c.WaitReady(t, quiet, "old")

	c.Certlet.Stop(t)
	for i := range flood {
		c.Create(t, harness.NewCertificate(busy, fmt.Sprint("app-", i)))
	}
	c.CLI(t, "renew", "old", "--namespace", quiet).Must(t)
	c.Certlet.Start(t)
	waitRevision(t, c, quiet, "old", 2)
	c.WaitReady(t, busy, fmt.Sprint("app-", flood-1))

	renewed, ahead := harness.Get[corev1.Secret](t, c, quiet, "old"), 0
	var secrets corev1.SecretList
	harness.Must(t, c.Client.List(t.Context(), &secrets, client.InNamespace(busy)))
	for _, secret := range secrets.Items {
		if kube.Older(secret.ResourceVersion, renewed.ResourceVersion) {
			ahead++
		}
	}
	if ahead > flood/2 {
		t.Errorf("the renewal waited for %d of the other namespace's %d first issuances", ahead, flood)
	}
}
