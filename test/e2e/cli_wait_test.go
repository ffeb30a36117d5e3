package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/inventory"
	"github.com/certlet/certlet/internal/progress"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/test/harness"
)

// Which steps --wait sees depends on the machine, so internal/await pins those lines. These
// tests check the verdict, and what is true of the cluster at the moment of the exit.

// wantCLI runs a command in a namespace. Its standard error must end with a match of ending.
func wantCLI(t *testing.T, c *harness.Cluster, namespace, command string, code int, ending string) {
	t.Helper()
	result := c.CLI(t, append(strings.Fields(command), "-n", namespace)...)
	if result.Code != code || result.Stdout != "" || !regexp.MustCompile(ending+`\n\z`).MatchString(result.Stderr) {
		t.Fatalf("want exit code %d and an end that matches %s: %s", code, ending, result)
	}
}

// wantUnderNewest fails unless the certificate in a Secret is under root now, with no wait.
func wantUnderNewest(t *testing.T, c *harness.Cluster, namespace, name string, root []byte) {
	t.Helper()
	harness.Must(t, harness.Verify(harness.Get[corev1.Secret](t, c, namespace, name).Data["tls.crt"], root, name+"."+namespace+".svc"))
}

// awaitRoots waits until a CertletIssuer's status shows its roots, which can be after its first leaf is Ready.
func awaitRoots(t *testing.T, c *harness.Cluster, namespace, name string) *certletv1.CertletIssuer {
	t.Helper()
	return harness.Await(t, c, namespace, name, func(issuer *certletv1.CertletIssuer) error {
		_, err := harness.ParseCertificates(issuer.Status.CABundle)
		return err
	})
}

// underOwnIssuer makes a namespace with the CertletIssuer "own" and its leaf "api", and returns its short root too.
func underOwnIssuer(t *testing.T, c *harness.Cluster) (namespace, root string) {
	namespace = c.Namespace(t)
	c.Apply(t, namespace, rotationOwnIssuer+rotationLeaf("api", rotationOwnRef))
	c.WaitReady(t, namespace, "api")
	return namespace, awaitRoots(t, c, namespace, "own").Status.Roots[0].Fingerprint[:12]
}

// wantUnderSigningRoot is wantUnderNewest for the leaf of underOwnIssuer.
func wantUnderSigningRoot(t *testing.T, c *harness.Cluster, namespace string) {
	t.Helper()
	bundle := string(harness.Get[certletv1.CertletIssuer](t, c, namespace, "own").Status.CABundle)
	signing, _, _ := strings.Cut(bundle, "\n-----BEGIN")
	wantUnderNewest(t, c, namespace, "api", []byte(signing))
}

// waitForAnIssuersRoots rotates a CertletIssuer, and then distrusts its first root.
func waitForAnIssuersRoots(t *testing.T, c *harness.Cluster) {
	namespace, old := underOwnIssuer(t, c)
	wantCLI(t, c, namespace, "rotate own --wait", 0, `Done: root \w{12} signs; root `+old+` stays trusted`)
	wantUnderSigningRoot(t, c, namespace)

	wantCLI(t, c, namespace, "distrust own --wait "+old, 0, `Done: root `+old+` is distrusted`)
	if roots := harness.Get[certletv1.CertletIssuer](t, c, namespace, "own").Status.Roots; len(roots) != 1 {
		t.Errorf("after the distrust the roots are %+v", roots)
	}
}

// waitForRenewals renews the leaf of underOwnIssuer, and then once more against its issuer's policy.
func waitForRenewals(t *testing.T, c *harness.Cluster, namespace string) {
	wantCLI(t, c, namespace, "renew api --wait", 0, `Done: renewed.*`)

	harness.Update(t, c, namespace, "own", func(issuer *certletv1.CertletIssuer) {
		issuer.Spec.Allow = &certletv1.Allow{DNSNames: []string{"other.test"}}
	})
	harness.Await(t, c, namespace, "own", func(issuer *certletv1.CertletIssuer) error {
		if issuer.Status.ObservedGeneration != issuer.Generation {
			return fmt.Errorf("it has seen generation %d", issuer.Status.ObservedGeneration)
		}
		return nil
	})
	wantCLI(t, c, namespace, "renew api --wait", 1, `certlet: Certificate \S+/api: the issuance failed: .*api\.`+namespace+`\.svc.*`)
}

func TestWait(t *testing.T) {
	t.Parallel()
	c := shared(t)
	together(t, map[string]func(*testing.T){
		"an issuer": func(t *testing.T) { waitForAnIssuersRoots(t, c) },
		"renewals": func(t *testing.T) {
			namespace, _ := underOwnIssuer(t, c)
			waitForRenewals(t, c, namespace)
		},
		"a CA and those under it": func(t *testing.T) {
			namespace := c.Namespace(t)
			c.Apply(t, namespace, rotationSelfSigned+rotationCA("root", "self")+rotationCA("middle", "root")+rotationLeaf("api", "{name: middle}"))
			c.WaitReady(t, namespace, "api")
			wantCLI(t, c, namespace, "renew root --wait", 0, `/api: Done: under the new CA`)
			wantUnderNewest(t, c, namespace, "api", harness.Get[corev1.Secret](t, c, namespace, "root").Data["tls.crt"])
		},
		"a distrust of a self-signed certificate": func(t *testing.T) {
			namespace := c.Namespace(t)
			c.Apply(t, namespace, rotationSelfSigned+rotationLeaf("api", "{name: self}"))
			c.WaitReady(t, namespace, "api")
			wantCLI(t, c, namespace, "renew api --distrust --wait", 0, `Done: renewed.*; root \w{12} is distrusted`)
		},
	})
}

func TestPluginWait(t *testing.T) {
	t.Parallel()
	c := pluginCluster(t)
	together(t, map[string]func(*testing.T){
		// No deadline waits for cert-manager's queue, so on a slow machine the right verdict is a failure.
		"an issuer": func(t *testing.T) {
			namespace, old := underOwnIssuer(t, c)
			result := c.CLI(t, "rotate", "own", "--wait", "-n", namespace)
			shown := progress.OfConditions(harness.Get[certletv1.CertletIssuer](t, c, namespace, "own").Status.Conditions)
			if shown.Waiting != nil || (result.Code == 0) != (shown.Missed == nil) || !strings.Contains(result.Stderr, old+" stays trusted") {
				t.Fatalf("the issuer shows %+v and %+v after: %s", shown.Waiting, shown.Missed, result)
			}
			if result.Code == 0 {
				wantUnderSigningRoot(t, c, namespace)
			}
		},
		"renewals of a Certificate that cert-manager has taken over in a rotation": func(t *testing.T) {
			namespace, root := underOwnIssuer(t, c)
			left := progress.Status{Waiting: &progress.Wait{Step: rotation.Trust, Root: root}, Missed: &progress.Miss{Step: rotation.Retire, Root: root}}
			harness.UpdateStatus(t, c, namespace, "api", func(crt *cmapi.Certificate) { left.SetOnCertificate(&crt.Status, crt.Generation, time.Now()) })
			awaitState := func(want inventory.State) {
				harness.Eventually(t, "status shows cert-manager's Certificate as "+string(want), func() error {
					e := entryOf(statusOf(t, c, 0, "-n", namespace), "Certificate", "api")
					if e.State != want || e.MissedDeadline != nil || e.Serial == "" || e.Renews.IsZero() || !e.Renews.Before(e.ChainEnds) {
						return fmt.Errorf("it is %+v", e)
					}
					return nil
				})
			}
			awaitState(inventory.OK)
			waitForRenewals(t, c, namespace)
			awaitState(inventory.Failing)
		},
	})
}

func TestRenewSelectsAsCmctlDoes(t *testing.T) {
	t.Parallel()
	c := shared(t)
	namespace, other := c.Namespace(t), c.Namespace(t)
	for _, in := range []string{namespace, other} {
		c.Apply(t, in, rotationSelfSigned+rotationLeaf("a", "{name: self}")+rotationLeaf("b", "{name: self}"))
		c.WaitReady(t, in, "a")
		c.WaitReady(t, in, "b")
		harness.Update(t, c, in, "a", func(crt *cmapi.Certificate) { crt.Labels = map[string]string{"test": namespace} })
	}
	// A namespace's own user may not read any Lease, and must get no warning for that.
	c.Create(t, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "tenant"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: namespace}},
	})
	tenant := c.As(t, namespace)
	harness.Eventually(t, "the tenant's rights", func() error {
		return tenant.List(t.Context(), &cmapi.CertificateList{}, client.InNamespace(namespace))
	})

	wantCLI(t, c, namespace, "renew a absent", 1, `certlet: there is no Certificate "absent" in namespace "\S+": check the name and --namespace`)
	wantCLI(t, c, namespace, "renew -l no=such", 0, `\AFound no Certificate to renew in namespace "\S+"\.`)
	wantCLI(t, c, namespace, "renew --wait -A -l test="+namespace, 0, `/a: Done: renewed.*`)
	wantCLI(t, c, namespace, "renew --wait --all --kubeconfig="+c.WriteKubeconfig(t, c.ConfigAs(namespace)), 0, `: Done: renewed.*`)
	for key, want := range map[client.ObjectKey]int{
		{Namespace: namespace, Name: "a"}: 3, {Namespace: namespace, Name: "b"}: 2, {Namespace: other, Name: "a"}: 2, {Namespace: other, Name: "b"}: 1,
	} {
		if got := *harness.Get[cmapi.Certificate](t, c, key.Namespace, key.Name).Status.Revision; got != want {
			t.Errorf("%s is at revision %d, want %d", key, got, want)
		}
	}
}

func TestCommandsNameTheRightOneForAnIssuer(t *testing.T) {
	t.Parallel()
	c := shared(t)
	namespace := c.Namespace(t)
	c.Apply(t, namespace, rotationSelfSigned+rotationOwnIssuer+rotationCA("root", "self")+rotationCAIssuer("by-hand"))
	wide := &cmapi.ClusterIssuer{ObjectMeta: metav1.ObjectMeta{Name: namespace}}
	wide.Spec.CA = &cmapi.CAIssuer{SecretName: namespace}
	c.Create(t, wide)
	c.DeleteAtEnd(t, wide)
	const byCertificate = "Issuer \"root\" is a `ca` issuer, whose CA is a Certificate: run `certlet renew root -n NS"
	for command, want := range map[string]string{
		"rotate root":                       byCertificate + "`",
		"rotate issuer/root --distrust":     byCertificate + " --distrust`",
		"distrust Issuer/root 3f2a9c1b7d40": byCertificate + " --distrust`",
		"rotate by-hand":                    "no Certificate writes its CA: put a new CA in Secret NS/by-hand, which starts the rotation",
		"rotate ClusterIssuer/" + namespace: "put a new CA in Secret cert-manager/NS, which starts the rotation",
		"rotate self":                       "has no CA in the cluster: run `certlet renew NAME` for each of its Certificates",
		"ca request root":                   "create a CertletIssuer or CertletClusterIssuer, and run `certlet ca request` for that",
		"renew Issuer/root":                 byCertificate + "`",
		"renew own":                         "run `certlet rotate -n NS CertletIssuer/own`",
	} {
		wantCLI(t, c, namespace, command, 1, `\Acertlet: .*`+regexp.QuoteMeta(strings.ReplaceAll(want, "NS", namespace)))
	}
}
