package harness

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The names under which cert-manager's parts make their requests.
const (
	CertManagerUser = "system:serviceaccount:cert-manager:cert-manager"
	CAInjectorUser  = "system:serviceaccount:cert-manager:cert-manager-cainjector"
)

// certManagerName is the name of the Helm release and of its namespace.
const certManagerName = "cert-manager"

// A CertManager is a release of cert-manager's own chart, installed by Helm.
// In place of each Deployment's pod runs the program in test/certmanager, with
// that Deployment's ServiceAccount.
//
// CERTLET_CERT_MANAGER picks v1.19 or v1.18 instead of the version that certlet links.
type CertManager struct {
	// Version is the exact version, such as v1.21.3.
	Version                       string
	Controller, Injector, Webhook *CertManagerPart

	cluster            *Cluster
	chart, webhookPort string
}

// A CertManagerPart is the pod of one of the chart's Deployments.
type CertManagerPart struct {
	// Args are further flags of test/certmanager, such as --gateway-api, for the next start.
	Args []string

	deployment, flag, lease string

	cluster         *Cluster
	binary, logPath string
	process         *Process
}

// InstallCertManager is [Cluster.NewCertManager] and [CertManager.Install].
func (c *Cluster) InstallCertManager(t T, helmArgs ...string) *CertManager {
	t.Helper()
	m := c.NewCertManager(t)
	m.Install(t, helmArgs...)
	return m
}

// NewCertManager prepares cert-manager without installing it. Its parts are
// killed when t ends.
func (c *Cluster) NewCertManager(t T) *CertManager {
	t.Helper()
	directory, name, flags := filepath.Join(Root(), "test", "certmanager"), "cert-manager", []string(nil)
	if release := os.Getenv("CERTLET_CERT_MANAGER"); release != "" && release != "v1.21" {
		if _, err := os.Stat(filepath.Join(directory, release+".mod")); err != nil {
			t.Fatalf("CERTLET_CERT_MANAGER is %q; want v1.21, v1.19 or v1.18", release)
		}
		name, flags = name+"-"+release, []string{"-modfile=" + release + ".mod", "-tags=" + release}
	}
	goTool := func(verb string, args ...string) *exec.Cmd {
		return exec.Command("go", slices.Concat([]string{verb, "-C", directory}, flags, args)...)
	}
	binary := provide(t, name, goTool("build", "-o", programPath(name), "."))
	var module struct{ Dir, Version string }
	Must(t, json.Unmarshal([]byte(Exec(t, goTool("list", "-m", "-json", "github.com/cert-manager/cert-manager")).Must(t)), &module))

	part := func(deployment, flag, lease string) *CertManagerPart {
		p := &CertManagerPart{
			deployment: deployment, flag: flag, lease: lease,
			cluster: c, binary: binary, logPath: c.WriteFile(t, deployment+".log", nil),
		}
		t.Cleanup(func() {
			p.Kill()
			if t.Failed() && p.process != nil {
				t.Logf("the log of %s ends:\n%s", deployment, lastLines(p.process.Log(), 15))
			}
		})
		return p
	}
	_, port, _ := strings.Cut(FreeAddress(t), ":")
	return &CertManager{
		Version:     module.Version,
		Controller:  part("cert-manager", "--controllers", "cert-manager-controller"),
		Injector:    part("cert-manager-cainjector", "--injector", "cert-manager-cainjector-leader-election"),
		Webhook:     part("cert-manager-webhook", "--webhook-port="+port, ""),
		cluster:     c,
		chart:       c.assembleChart(t, module.Dir, module.Version),
		webhookPort: port,
	}
}

// assembleChart does what cert-manager's release process does to the chart in
// its source: it names the version and, up to v1.18, adds the CRDs.
func (c *Cluster) assembleChart(t T, source, version string) string {
	t.Helper()
	chart := filepath.Join(c.Dir, "chart-"+randomSuffix())
	Must(t, os.CopyFS(chart, os.DirFS(filepath.Join(source, "deploy", "charts", "cert-manager"))))
	description := fmt.Appendf(nil, "{apiVersion: v2, name: cert-manager, version: %s, appVersion: %[1]s}\n", version)
	Must(t, os.WriteFile(filepath.Join(chart, "Chart.yaml"), description, 0o600))
	crds, err := filepath.Glob(filepath.Join(source, "deploy", "crds", "crd-*.yaml"))
	Must(t, err)
	for _, crd := range crds {
		text, err := os.ReadFile(crd)
		Must(t, err)
		Must(t, os.WriteFile(filepath.Join(chart, "templates", filepath.Base(crd)), text, 0o600))
	}
	return chart
}

// Helm runs `helm upgrade --install`, with the CRDs, and starts nothing.
func (m *CertManager) Helm(t T, args ...string) Result {
	t.Helper()
	return m.cluster.Helm(t, append([]string{
		"upgrade", "--install", certManagerName, m.chart, "--namespace=" + certManagerName, "--create-namespace",
		"--set=crds.enabled=true",
		"--set=startupapicheck.enabled=false", // a Job, which would never end
		"--set=webhook.url.host=localhost:" + m.webhookPort,
	}, args...)...)
}

// Install installs or upgrades the release, runs the parts whose Deployments ask
// for a pod, and waits until the webhook answers. So --set=replicaCount=0 leaves
// the controller out, and --set=cainjector.enabled=false cainjector; then
// certlet must be there to inject the webhook's CA.
func (m *CertManager) Install(t T, helmArgs ...string) {
	t.Helper()
	m.Helm(t, helmArgs...).Must(t)
	for _, part := range []*CertManagerPart{m.Webhook, m.Injector, m.Controller} {
		var deployment appsv1.Deployment
		Must(t, client.IgnoreNotFound(m.cluster.Lookup(certManagerName, part.deployment, &deployment)))
		if ptr.Deref(deployment.Spec.Replicas, 0) > 0 {
			part.Start(t)
		} else {
			part.Stop(t)
		}
	}
	m.Webhook.process.Await(t, "cert-manager's webhook to answer", m.Call)
}

// Call returns nil only if cert-manager's webhook answers: it must refuse an
// empty Vault Issuer, which no policy of certlet's looks into.
func (m *CertManager) Call() error {
	issuer := &cmapi.Issuer{ObjectMeta: metav1.ObjectMeta{Namespace: certManagerName, Name: "probe"}}
	issuer.Spec.Vault = &cmapi.VaultIssuer{}
	err := m.cluster.Client.Create(background, issuer, client.DryRunAll)
	if err != nil && strings.Contains(err.Error(), `"webhook.cert-manager.io" denied the request`) {
		return nil
	}
	return cmp.Or(err, ErrNotCalled)
}

// Uninstall runs `helm uninstall`, which leaves the CRDs, their objects and the
// Leases. The Leases are released first, so that no test waits a minute for them.
func (m *CertManager) Uninstall(t T) {
	t.Helper()
	m.Controller.Stop(t)
	m.Injector.Stop(t)
	m.cluster.Helm(t, "uninstall", certManagerName, "--namespace="+certManagerName).Must(t)
	m.Webhook.Stop(t)
}

func (p *CertManagerPart) running() bool { return p.process != nil && !p.process.Exited() }

// Start starts the part, unless it runs, and waits until it holds its Lease.
func (p *CertManagerPart) Start(t T) {
	t.Helper()
	if p.running() {
		return
	}
	c := p.cluster
	account := Get[appsv1.Deployment](t, c, certManagerName, p.deployment).Spec.Template.Spec.ServiceAccountName
	kubeconfig := c.WriteKubeconfig(t, c.ServiceAccountConfig(t, certManagerName, account))
	p.process = spawn(t, c.Command(p.binary, append([]string{"--kubeconfig=" + kubeconfig, p.flag}, p.Args...)...), p.logPath)
	if p.lease == "" {
		return
	}
	p.process.Await(t, p.deployment+" to hold its Lease", func() error {
		var lease coordinationv1.Lease
		if err := c.Lookup(metav1.NamespaceSystem, p.lease, &lease); err != nil {
			return err
		}
		if ptr.Deref(lease.Spec.HolderIdentity, "") == "" {
			return errors.New("nobody holds it")
		}
		return nil
	})
}

// Stop sends SIGTERM, on which the part releases its Lease.
func (p *CertManagerPart) Stop(t T) {
	t.Helper()
	if p.running() {
		p.process.Signal(syscall.SIGTERM)
		p.process.Wait(t)
	}
}

// Kill sends SIGKILL, which leaves the part's Lease live for a minute.
func (p *CertManagerPart) Kill() { p.process.Kill() }
