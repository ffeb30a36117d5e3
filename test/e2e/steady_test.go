package e2e

import (
	"errors"
	"fmt"
	"testing"
	"time"

	apiutil "github.com/cert-manager/cert-manager/pkg/api/util"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/acm/acmtest"
	"github.com/certlet/certlet/test/harness"
)

// The cases disturb one certlet in turn, and all have the same fleet to lose.
func TestSteadySoak(t *testing.T) {
	t.Parallel()
	aws := acmtest.Start(t)
	c := harness.StartCluster(t, harness.Options{NoControllers: true})
	c.Install(t)
	c.RestartControllers(t)
	c.Certlet = c.NewCertlet(t, "--trust-settle=1s")
	c.Certlet.Env = acmtest.Env(aws.URL)
	c.Certlet.Start(t)
	f := newFleet(t, c, rotationRounds(120, 1000))
	f.awaitSettled(t)

	t.Run("quiet", f.staysQuiet)
	t.Run("mass reissue", func(t *testing.T) { f.overtakesReissue(t, false) })
	t.Run("slow keys", f.overtakesSlowKeys)
	t.Run("start-up sweep", func(t *testing.T) { f.overtakesReissue(t, true) })
	t.Run("failing imports", func(t *testing.T) { f.overtakesImports(t, aws.NewAccount()) })
	t.Run("quota", f.losingNothing(f.exhaustQuota))
	t.Run("no right to write", f.losingNothing(f.withdrawWriting))
	t.Run("no right to inject", f.losingNothing(f.withdrawInjecting))
	t.Run("no right to read", f.losingNothing(f.withdrawReading))
	t.Run("API server restart", f.losingNothing(f.restartAPIServer))
	t.Run("outage", f.losingNothing(f.outlastLease))
}

// A fleet is a namespace of Certificates under one `ca` Issuer.
type fleet struct {
	*harness.Cluster
	namespace string
	size      int
	ca        *harness.KeyPair
}

// newFleet does not wait for its Certificates.
func newFleet(t *testing.T, c *harness.Cluster, size int, changes ...func(*cmapi.Certificate)) *fleet {
	f := &fleet{Cluster: c, namespace: c.Namespace(t), size: size, ca: harness.NewCA(t, "fleet", 365*24*time.Hour)}
	c.CreateCAIssuer(t, f.namespace, f.ca)
	for i := range size {
		crt := harness.NewCertificate(f.namespace, fmt.Sprint("service-", i))
		for _, change := range changes {
			change(crt)
		}
		c.Create(t, crt)
	}
	return f
}

func (f *fleet) certificates(t *testing.T) []cmapi.Certificate {
	var list cmapi.CertificateList
	harness.Must(t, f.Client.List(t.Context(), &list, client.InNamespace(f.namespace)))
	return list.Items
}

func (f *fleet) secrets(t *testing.T) []corev1.Secret {
	var list corev1.SecretList
	harness.Must(t, f.Client.List(t.Context(), &list, client.InNamespace(f.namespace), client.HasLabels{cmapi.PartOfCertManagerControllerLabelKey}))
	return list.Items
}

// awaitSettled waits until every Certificate is Ready under the present CA.
func (f *fleet) awaitSettled(t *testing.T) {
	t.Helper()
	harness.Within(t, harness.Patience+time.Duration(f.size)*time.Second, "the fleet to settle", func() error {
		for _, secret := range f.secrets(t) {
			if err := harness.Verify(secret.Data[corev1.TLSCertKey], f.ca.CertPEM, ""); err != nil {
				return fmt.Errorf("%s: %w", secret.Name, err)
			}
		}
		for _, crt := range f.certificates(t) {
			if err := harness.Ready(&crt); err != nil || apiutil.GetCertificateCondition(&crt, certletv1.ConditionRotating) != nil {
				return fmt.Errorf("%s has the conditions %+v", crt.Name, crt.Status.Conditions)
			}
		}
		return nil
	})
}

// awaitSweep waits until the running process has made a pass for each Certificate.
func (f *fleet) awaitSweep(t *testing.T) {
	t.Helper()
	harness.Eventually(t, "a pass for each Certificate", func() error {
		passes, err := harness.MetricValue(f.Certlet.Metrics(t), `certmanager_controller_sync_call_count{controller="certificate"}`)
		if err != nil || int(passes) < f.size {
			return errors.Join(fmt.Errorf("%g so far", passes), err)
		}
		return nil
	})
}

func (f *fleet) staysQuiet(t *testing.T) {
	harness.Must(t, f.CertletWrites(t).In(f.namespace).AtMost(3*f.size))
	since := time.Now()
	quiet := func() error {
		// A new leader says so in an Event about its Lease.
		return f.CertletWrites(t).Since(since).Where(func(w harness.Write) bool { return w.Resource != "events" || w.Namespace != "certlet" }).AtMost(0)
	}
	harness.Consistently(t, 3*time.Second, "certlet writes nothing at rest", quiet)
	f.Certlet.Stop(t)
	f.Certlet.Start(t)
	f.awaitSweep(t)
	harness.Consistently(t, 4*time.Second, "certlet writes nothing on restart", quiet)
}

// losingNothing fails a case after which a Secret of the fleet is not as it was.
func (f *fleet) losingNothing(disturb func(*testing.T)) func(*testing.T) {
	return func(t *testing.T) {
		versions := func() map[string]string {
			byName := map[string]string{}
			for _, secret := range f.secrets(t) {
				byName[secret.Name] = secret.ResourceVersion
			}
			return byName
		}
		before := versions()
		disturb(t)
		f.awaitSettled(t)
		wantEqual(t, "the versions of the fleet's Secrets", versions(), before)
	}
}
