package e2e

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/test/harness"
)

// The commands are those of docs/guides/leaving-cert-manager.md.
func TestPluginHandOver(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, harness.Options{NoControllers: true})
	certManager := cluster.InstallCertManager(t)
	corpus := cluster.ApplyCorpus(t)
	namespace := cluster.Namespace(t)

	selfSigned := selfSignedIssuerRef(t, cluster, namespace)
	root := serviceCertificate(namespace, "root", selfSigned)
	root.Spec.IsCA, root.Spec.CommonName = true, "root"
	issuer := &cmapi.Issuer{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "root"}}
	issuer.Spec.CA = &cmapi.CAIssuer{SecretName: "root"}
	literal := serviceCertificate(namespace, "literal", selfSigned)
	literal.Spec.LiteralSubject = "CN=not among the names,O=Example"
	cluster.Create(t, root, issuer, literal)
	webhooks := []*harness.Webhook{
		injectedWebhook(t, cluster, namespace, "self-signed", selfSigned),
		injectedWebhook(t, cluster, namespace, "under-root", cmmeta.IssuerReference{Name: "root"}),
	}
	corpus.Wait(t)

	cluster.Install(t, "--mode=auto")
	cluster.Certlet = cluster.RunCertlet(t, "--takeover-delay=2s", "--trust-settle=3s")
	awaitMode(t, cluster, jobs{})
	wantCRDsOnlyHelms(t, cluster)
	ca := newPluginCA(t, cluster, namespace)
	webhooks = append(webhooks, injectedWebhook(t, cluster, namespace, "under-certlet", ca.ref))
	calls := harness.KeepCalling(t, 2*callPause, func() error {
		return errors.Join(webhooks[0].Call(), webhooks[1].Call(), webhooks[2].Call())
	})

	serials := servedSerials(t, cluster)
	// wantRenewed checks that exactly these Certificates have changed since its last call.
	wantRenewed := func(t *testing.T, names ...string) {
		t.Helper()
		for _, name := range names {
			harness.Eventually(t, name+" to be renewed", func() error {
				if key := namespace + "/" + name; servedSerials(t, cluster)[key] == serials[key] {
					return errors.New("its serial is the same")
				}
				return nil
			})
		}
		want, now := maps.Clone(serials), servedSerials(t, cluster)
		for _, name := range names {
			want[namespace+"/"+name] = now[namespace+"/"+name]
		}
		harness.Consistently(t, 2*time.Second, "nothing else is reissued", func() error {
			if diff := cmp.Diff(want, servedSerials(t, cluster)); diff != "" {
				return fmt.Errorf("the serials changed:\n%s", diff)
			}
			return nil
		})
		corpus.Wait(t)
		serials = want
	}

	steps(t,
		step{"to certlet", func(t *testing.T) {
			certManager.Uninstall(t)
			awaitMode(t, cluster, allJobs)
			wantRenewed(t)
			awaitAPICheck(t, cluster, nil)
			cluster.Install(t, "--mode=auto", "--adopt-crds")
		}},
		step{"renewals under certlet", func(t *testing.T) {
			names := []string{"self-signed", "under-root", "under-certlet", "literal"}
			for _, name := range names {
				cluster.CLI(t, "renew", name, "--namespace="+namespace).Must(t)
			}
			wantRenewed(t, names...)
		}},
		step{"back to cert-manager", func(t *testing.T) {
			certManager.Install(t, "--force-conflicts") // the adopted CRDs still have Helm's labels
			awaitMode(t, cluster, jobs{})
			awaitAPICheck(t, cluster, nil)
			// Once it has issued this, cert-manager has been through all that was there before.
			since := time.Now()
			cluster.CLI(t, "renew", "under-root", "--namespace="+namespace).Must(t)
			wantRenewed(t, "under-root")
			wantOnlyWriter(t, harness.CertManagerUser, func() harness.Writes {
				return secretWrites(t, cluster, namespace, "under-root")().Since(since)
			})
		}},
		step{"a rotation under cainjector", func(t *testing.T) {
			cluster.Install(t, "--mode=plugin")
			distrusted := ca.rotate(t, webhooks[2], "--distrust")
			ca.wantDropped(t, distrusted, webhooks[2])
			// Before v1.19 cainjector replaces a bundle. Since then it merges, and the user has to step in.
			if target := webhooks[2].ConfigurationName(); !strings.HasPrefix(certManager.Version, "v1.18.") {
				cluster.WaitEvent(t, "ValidatingWebhookConfiguration", "", target, "Warning DistrustedRoot")
				harness.Update(t, cluster, "", target, func(configuration *admissionv1.ValidatingWebhookConfiguration) {
					configuration.Webhooks[0].ClientConfig.CABundle = cluster.WaitReady(t, namespace, "under-certlet").Data[cmmeta.TLSCAKey]
				})
			}
			wantRenewed(t, "under-certlet")
			harness.Eventually(t, "the root to leave the caBundle", func() error { return bundleLacks(webhooks[2].CABundle(t), distrusted) })
		}},
		step{"without certlet", func(t *testing.T) {
			cluster.Certlet.Stop(t)
			cluster.CLI(t, "uninstall", "--yes").Must(t)
			wantRenewed(t)
		}},
	)
	calls.WantNoFailures(t)
}

// servedSerials waits until every Certificate in the cluster is Ready, and
// returns the serial numbers in their Secrets by NAMESPACE/NAME.
func servedSerials(t *testing.T, cluster *harness.Cluster) map[string]string {
	t.Helper()
	var certificates cmapi.CertificateList
	harness.Eventually(t, "every Certificate to be Ready", func() error {
		harness.Must(t, cluster.Client.List(t.Context(), &certificates))
		for i, certificate := range certificates.Items {
			if err := harness.Ready(&certificates.Items[i]); err != nil {
				return fmt.Errorf("%s: %w", client.ObjectKeyFromObject(&certificate), err)
			}
		}
		return nil
	})
	serials := map[string]string{}
	for _, certificate := range certificates.Items {
		secret := harness.Get[corev1.Secret](t, cluster, certificate.Namespace, certificate.Spec.SecretName)
		serials[certificate.Namespace+"/"+certificate.Name] = harness.Leaf(t, secret).SerialNumber.Text(16)
	}
	return serials
}
