package harness

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/certlet/certlet/internal/kube"
)

// Options describe a cluster. The zero value is the usual one.
type Options struct {
	// Release is one of Kubernetes, such as 1.30. If empty it is $CERTLET_KUBERNETES, or else the newest.
	Release string
	// NoMutatingPolicies leaves MutatingAdmissionPolicy unserved, as on older clusters.
	NoMutatingPolicies bool
	// NoControllers saves starting kube-controller-manager. Then nothing is
	// garbage-collected, no namespace finishes terminating, and no quota counts.
	NoControllers bool
	// Workloads also runs the controllers that make pods. See [Cluster.StartKubelet].
	Workloads bool
	// APIServerArgs are added to kube-apiserver's arguments.
	APIServerArgs []string

	// InstallArgs are added by [Start] to those of `certlet install`, such as --restarts.
	InstallArgs []string
	// RunArgs are added by [Start] to the Deployment's arguments.
	RunArgs []string
}

// A Cluster is a running control plane.
type Cluster struct {
	// Config, Client and Kubeconfig (a path) have an administrator's rights.
	Config     *rest.Config
	Client     client.WithWatch
	Kubeconfig string
	// MutatingPolicyVersion is the version in which MutatingAdmissionPolicy is served, or empty.
	MutatingPolicyVersion string
	// Dir holds the logs, and is removed with the cluster.
	Dir string
	// Certlet is the controller that [Start] started.
	Certlet *Certlet

	attached                   bool
	noMutatingPolicies         bool
	workloads                  bool
	release                    string
	apiServerArgs, releaseArgs []string
	apiServer, controllers     *Process
	audit                      auditLog

	mu       sync.Mutex
	certlets []*Certlet
}

// StartCluster starts a control plane with nothing of certlet in it.
func StartCluster(t T, options Options) *Cluster {
	t.Helper()
	c := startAPI(t, options)
	if !options.NoControllers {
		c.RestartControllers(t)
	}
	return c
}

// controller-runtime's client complains on standard error unless a logger is set.
var silenceClientLog = sync.OnceFunc(func() { log.SetLogger(logr.Discard()) })

func startAPI(t T, options Options) *Cluster {
	t.Helper()
	silenceClientLog()
	dir, err := os.MkdirTemp("", "certlet-cluster-")
	Must(t, err)
	c := &Cluster{Dir: dir, noMutatingPolicies: options.NoMutatingPolicies, workloads: options.Workloads, audit: auditLog{path: filepath.Join(dir, "audit.log")}}
	t.Cleanup(func() { Must(t, os.RemoveAll(dir)) })

	etcd := c.startEtcd(t)
	address := FreeAddress(t)
	ca := NewCA(t, "cluster", 7*24*time.Hour)
	c.Config = &rest.Config{
		Host:            "https://" + address,
		BearerToken:     rand.Text(),
		TLSClientConfig: rest.TLSClientConfig{CAData: ca.CertPEM},
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{},
	}
	c.Kubeconfig = c.WriteKubeconfig(t, c.Config)
	c.Client = NewClient(t, c.Config)
	c.useRelease(t, cmp.Or(options.Release, os.Getenv("CERTLET_KUBERNETES")))
	c.apiServerArgs = slices.Concat(c.securityArgs(t, ca), apiServerArgs(address, etcd), options.APIServerArgs)
	t.Cleanup(func() {
		c.controllers.Kill()
		c.StopAPIServer()
	})
	c.StartAPIServer(t)
	return c
}

func (c *Cluster) startEtcd(t T) (url string) {
	t.Helper()
	address, peer := FreeAddress(t), "http://"+FreeAddress(t)
	url = "http://" + address
	etcd := StartProcess(t, c.Command(Tool(t, "etcd"),
		"--data-dir="+filepath.Join(c.Dir, "etcd"), "--unsafe-no-fsync", "--log-level=warn",
		"--listen-client-urls="+url, "--advertise-client-urls="+url,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer,
	), filepath.Join(c.Dir, "etcd.log"))
	etcd.Await(t, "etcd to listen", func() error {
		connection, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return connection.Close()
	})
	return url
}

// securityArgs writes the API server's keys and policies, and returns the arguments that name them.
func (c *Cluster) securityArgs(t T, ca *KeyPair) []string {
	t.Helper()
	serving := ca.Issue(t, "localhost", "127.0.0.1")
	proxyCA := NewCA(t, "front-proxy", 7*24*time.Hour)
	proxy := proxyCA.Issue(t, "aggregator")
	file := func(flag string, content []byte) string {
		return "--" + flag + "=" + c.WriteFile(t, flag, content)
	}
	return []string{
		file("tls-cert-file", serving.CertPEM),
		file("tls-private-key-file", serving.KeyPEM),
		file("client-ca-file", ca.CertPEM),
		file("token-auth-file", []byte(c.Config.BearerToken+",admin,admin,system:masters\n")),
		file("service-account-key-file", serving.KeyPEM),
		file("service-account-signing-key-file", serving.KeyPEM),
		"--service-account-issuer=https://kubernetes.default.svc",
		"--authorization-mode=RBAC",

		file("requestheader-client-ca-file", proxyCA.CertPEM),
		file("proxy-client-cert-file", proxy.CertPEM),
		file("proxy-client-key-file", proxy.KeyPEM),
		"--requestheader-allowed-names=aggregator",
		"--requestheader-username-headers=X-Remote-User",
		"--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",

		file("audit-policy-file", []byte(auditPolicy)),
		"--audit-log-path=" + c.audit.path,
		"--audit-log-maxsize=100000", // megabytes: never rotate
	}
}

func apiServerArgs(address, etcd string) []string {
	host, port, _ := strings.Cut(address, ":")
	return []string{
		"--etcd-servers=" + etcd,
		"--bind-address=" + host, "--advertise-address=" + host, "--secure-port=" + port,
		"--endpoint-reconciler-type=none", // the others refuse a loopback address
		// The aggregator dials the cluster IP of an APIService's Service, so that must be loopback too.
		"--service-cluster-ip-range=127.78.0.0/16",
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
		"--enable-priority-and-fairness=false",
	}
}

// StartAPIServer ends the outage that [Cluster.StopAPIServer] began.
func (c *Cluster) StartAPIServer(t T) {
	t.Helper()
	c.apiServer = c.spawnKubernetes(t, "kube-apiserver", slices.Concat(c.releaseArgs, c.apiServerArgs)...)
	server, err := discovery.NewDiscoveryClientForConfig(c.Config)
	Must(t, err)
	c.apiServer.Await(t, "the API server to be ready", func() error {
		if err := server.RESTClient().Get().AbsPath("/readyz").Timeout(10 * time.Second).Do(background).Error(); err != nil {
			return err
		}
		return errors.Join(c.Lookup("", "default", &corev1.Namespace{}), c.Lookup("", "kube-system", &corev1.Namespace{}))
	})
}

// APIServer returns the API server's latest process.
func (c *Cluster) APIServer() *Process { return c.apiServer }

// StopAPIServer kills the API server. Its data and its address are kept.
func (c *Cluster) StopAPIServer() { c.apiServer.Kill() }

// RestartControllers starts kube-controller-manager afresh. Its garbage collector
// then knows every CRD at once, which otherwise takes it up to 30 seconds.
func (c *Cluster) RestartControllers(t T) {
	t.Helper()
	c.controllers.Kill()
	controllers := "garbage-collector-controller,namespace-controller,clusterrole-aggregation-controller,serviceaccount-controller,resourcequota-controller"
	if c.workloads {
		controllers += ",deployment-controller,replicaset-controller,statefulset-controller,daemonset-controller"
	}
	c.controllers = c.spawnKubernetes(t, "kube-controller-manager",
		"--kubeconfig="+c.Kubeconfig, "--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=500",
		"--controllers="+controllers)
}

func (c *Cluster) spawnKubernetes(t T, name string, args ...string) *Process {
	t.Helper()
	command := c.Command(c.kubernetesTool(t, name), args...)
	command.Env = append(command.Env, "GOGC=300") // tests are short of CPU, not of memory
	return spawn(t, command, filepath.Join(c.Dir, name+".log"))
}

// WriteFile writes a new file, whose name ends in name, and returns its path.
func (c *Cluster) WriteFile(t T, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(c.Dir, fmt.Sprintf("%s-%s", randomSuffix(), name))
	Must(t, os.WriteFile(path, content, 0o600))
	return path
}

func randomSuffix() string { return strings.ToLower(rand.Text()[:6]) }

// NewClient returns an uncached client that knows the built-in kinds, cert-manager's and certlet's.
func NewClient(t T, config *rest.Config) client.WithWatch {
	t.Helper()
	created, err := client.NewWithWatch(config, client.Options{Scheme: kube.Scheme()})
	Must(t, err)
	return created
}
