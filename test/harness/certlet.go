package harness

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	appsv1 "k8s.io/api/apps/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// CertletUser is the name under which the controller makes its requests.
const CertletUser = "system:serviceaccount:certlet:certlet"

// Start starts a control plane, installs certlet and runs it.
func Start(t T, options Options) *Cluster {
	t.Helper()
	c := startAPI(t, options)
	c.install(t, options.InstallArgs)
	if !options.NoControllers {
		c.RestartControllers(t) // after the install, so that it knows the CRDs
	}
	c.Certlet = c.RunCertlet(t, options.RunArgs...)
	c.AwaitPolicies(t)
	return c
}

// Install runs `certlet install`. With no node, the Deployment gets no pod:
// [Cluster.RunCertlet] stands in for it.
func (c *Cluster) Install(t T, args ...string) {
	t.Helper()
	c.install(t, args)
	c.AwaitPolicies(t)
}

func (c *Cluster) install(t T, args []string) {
	t.Helper()
	c.CLI(t, append([]string{"install", "--wait=false"}, args...)...).Must(t)
}

// InstallChart installs a version's chart, or upgrades to it. Its Deployment gets no pod either.
func (c *Cluster) InstallChart(t T, version Version, helmArgs ...string) {
	t.Helper()
	c.Helm(t, append([]string{"upgrade", "--install", "certlet", version.Chart(), "--namespace=certlet", "--create-namespace"}, helmArgs...)...).Must(t)
}

// AwaitPolicies waits out the seconds in which the API server does not know a
// new CRD's schema, and refuses the writes that a mutating policy matches.
func (c *Cluster) AwaitPolicies(t T) {
	t.Helper()
	if c.MutatingPolicyVersion == "" || !c.Exists(t, c.MutatingPolicyBinding("certlet-identity")) ||
		!c.Exists(t, &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "certificaterequests.cert-manager.io"}}) {
		return
	}
	csr, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{DNSNames: []string{"probe"}}, NewCA(t, "probe", time.Hour).key)
	Must(t, err)
	Eventually(t, "the admission policies to take effect", func() error {
		request := &cmapi.CertificateRequest{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "probe"},
			Spec: cmapi.CertificateRequestSpec{
				Request:   pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: csr}),
				IssuerRef: cmmeta.IssuerReference{Name: "probe"},
			},
		}
		err := c.Client.Create(background, request, client.DryRunAll)
		switch {
		case apierrors.IsServiceUnavailable(err):
			return err
		case err == nil && len(request.Spec.Groups) == 0:
			return errors.New("a request does not get its requester's identity")
		default: // other errors come from a webhook that the test has planted
			return nil
		}
	})
}

// A Certlet is one replica of the controller: the real binary, with the
// installed Deployment's arguments and its ServiceAccount's rights.
type Certlet struct {
	// Args follow the Deployment's, and so override them. They and Env may be
	// changed between runs.
	Args, Env []string
	// Binary is the program to run: [Binary], unless it is changed.
	Binary string
	// MetricsAddress and HealthAddress stay the same over restarts.
	MetricsAddress, HealthAddress string
	// Process is the latest run.
	Process *Process

	cluster *Cluster
	logPath string
}

// RunCertlet starts a replica and waits until it is ready.
func (c *Cluster) RunCertlet(t T, args ...string) *Certlet {
	t.Helper()
	certlet := c.NewCertlet(t, args...)
	certlet.Start(t)
	return certlet
}

// NewCertlet prepares a replica without starting it. When t ends the replica is
// killed, and t fails if the log shows a crash, a data race or a key.
func (c *Cluster) NewCertlet(t T, args ...string) *Certlet {
	t.Helper()
	certlet := &Certlet{
		Args: args, Binary: Binary(t), MetricsAddress: FreeAddress(t), HealthAddress: FreeAddress(t),
		cluster: c, logPath: c.WriteFile(t, "certlet.log", nil),
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.certlets = append(c.certlets, certlet)
	t.Cleanup(func() {
		certlet.Kill()
		log := certlet.Log()
		for _, sign := range []string{"\npanic: ", "\nfatal error: ", "Observed a panic", "WARNING: DATA RACE", "PRIVATE KEY-----\\n"} {
			if at := strings.Index(log, sign); at >= 0 {
				t.Errorf("certlet's log has %q:\n%.4000s", sign, log[at:])
			}
		}
		if t.Failed() {
			t.Logf("certlet's log ends:\n%s", lastLines(log, 40))
		}
	})
	return certlet
}

// Launch starts the replica and does not wait.
func (r *Certlet) Launch(t T) {
	t.Helper()
	if r.Process != nil && !r.Process.Exited() {
		t.Fatalf("this replica of certlet is running already")
	}
	c := r.cluster
	pod := Get[appsv1.Deployment](t, c, "certlet", "certlet").Spec.Template.Spec
	kubeconfig := c.WriteKubeconfig(t, c.ServiceAccountConfig(t, "certlet", pod.ServiceAccountName))
	command := c.Command(r.Binary, slices.Concat(pod.Containers[0].Args, []string{
		"--kubeconfig=" + kubeconfig,
		"--metrics-bind-address=" + r.MetricsAddress,
		"--health-probe-bind-address=" + r.HealthAddress,
	}, r.Args)...)
	command.Env = slices.Concat(command.Env, []string{"KUBECONFIG=" + kubeconfig}, r.Env)
	r.Process = spawn(t, command, r.logPath)
}

// Start starts the replica and waits until it is ready.
func (r *Certlet) Start(t T) {
	t.Helper()
	r.Launch(t)
	r.Process.Await(t, "certlet to be ready", func() error { return r.Probe("/readyz") })
}

// Probe asks the replica for /healthz or /readyz, as the kubelet does.
func (r *Certlet) Probe(path string) error {
	_, err := fetch(r.HealthAddress, path)
	return err
}

// Kill sends SIGKILL. The leader's Lease then has to run out before anyone
// leads again; pass --leader-elect=false where that is not the point.
func (r *Certlet) Kill() { r.Process.Kill() }

// Stop sends SIGTERM, as the kubelet does, and expects a clean exit.
func (r *Certlet) Stop(t T) {
	t.Helper()
	r.Process.Signal(syscall.SIGTERM)
	if code := r.Process.Wait(t); code != 0 {
		t.Fatalf("after SIGTERM certlet exited with code %d", code)
	}
}

// Restart is Kill and then Start.
func (r *Certlet) Restart(t T) {
	t.Helper()
	r.Kill()
	r.Start(t)
}

// Log returns what all runs of the replica have logged.
func (r *Certlet) Log() string {
	text, _ := os.ReadFile(r.logPath) // gone only when the cluster is
	return string(text)
}

// Metrics returns the replica's /metrics page.
func (r *Certlet) Metrics(t T) string {
	t.Helper()
	page, err := fetch(r.MetricsAddress, "/metrics")
	Must(t, err)
	return page
}

// MetricValue returns the value of a series, given with its labels, in a /metrics page.
func MetricValue(page, series string) (value float64, err error) {
	_, rest, found := strings.Cut(page, "\n"+series+" ")
	if !found {
		return 0, fmt.Errorf("the metrics have no series %s", series)
	}
	_, err = fmt.Sscan(rest, &value)
	return value, err
}

func fetch(address, path string) (string, error) {
	response, err := (&http.Client{Timeout: 30 * time.Second}).Get("http://" + address + path)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", path, response.Status, body)
	}
	return string(body), err
}
