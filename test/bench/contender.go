package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/certlet/certlet/test/harness"
)

// A contender is certlet or cert-manager, with what has been measured of it.
type contender struct {
	name string
	// namespace is that of its ServiceAccounts.
	namespace string
	// programs are the paths of what it ships. The stand-in has none.
	programs []string
	install  func(harness.T, *harness.Cluster) installation
	samples  samples
}

// An installation starts and stops a contender's processes on one cluster.
type installation struct {
	// start returns those processes that are the contender's real programs.
	start func(t harness.T, args []string) []*harness.Process
	stop  func(harness.T)
}

// prepare builds and installs everything that the runs need.
func prepare(t harness.T, o options) []*contender {
	for _, tool := range []string{"etcd", "kube-apiserver", "helm"} {
		harness.Tool(t, tool)
	}
	harness.Binary(t) // for `certlet install`
	if o.certlet == "" {
		o.certlet = buildRelease(t)
	}
	contenders := []*contender{certlet(absolute(t, o.certlet))}
	if !o.peer {
		return contenders
	}
	harness.Build(t, "cert-manager", "test/certmanager") // the harness takes the chart from its module
	if o.peerPrograms == "" {
		return append(contenders, standIn())
	}
	return append(contenders, certManager(t, o.peerPrograms))
}

// buildRelease compiles certlet as tools/image does.
func buildRelease(t harness.T) string {
	path := filepath.Join(harness.Root(), ".tools", "bin", "certlet-release")
	build := exec.Command("go", "build", "-C", harness.Root(), "-o", path, "-trimpath", "-buildvcs=false", "-ldflags=-s -w -funcalign=16", "./cmd/certlet")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	harness.Exec(t, build).Must(t)
	return path
}

// absolute returns the full path of a file, which must exist.
func absolute(t harness.T, path string) string {
	path, err := filepath.Abs(path)
	if err == nil {
		_, err = os.Stat(path)
	}
	harness.Must(t, err)
	return path
}

func certlet(program string) *contender {
	install := func(t harness.T, c *harness.Cluster) installation {
		c.Install(t)
		replica := c.NewCertlet(t)
		replica.Binary = program
		return installation{stop: replica.Stop, start: func(t harness.T, args []string) []*harness.Process {
			started := time.Now()
			replica.Args = args
			replica.Start(t)
			awaitLease(t, c, "certlet", "certlet", started)
			return []*harness.Process{replica.Process}
		}}
	}
	return &contender{name: "certlet", namespace: "certlet", programs: []string{program}, install: install}
}

func standIn() *contender {
	install := func(t harness.T, c *harness.Cluster) installation {
		m := c.NewCertManager(t)
		return installation{
			start: func(t harness.T, _ []string) []*harness.Process {
				m.Install(t)
				return nil
			},
			stop: func(t harness.T) {
				m.Controller.Stop(t)
				m.Injector.Stop(t)
				m.Webhook.Stop(t)
			},
		}
	}
	return &contender{name: "cert-manager (stand-in)", namespace: "cert-manager", install: install}
}

// certManager is the chart with its default values, and in place of each pod the
// real program with the Deployment's arguments and ServiceAccount.
func certManager(t harness.T, folder string) *contender {
	peer := &contender{name: "cert-manager", namespace: "cert-manager"}
	deployments := []string{"cert-manager-webhook", "cert-manager-cainjector", "cert-manager"}
	for _, name := range []string{"webhook", "cainjector", "controller"} {
		peer.programs = append(peer.programs, absolute(t, filepath.Join(folder, name)))
	}
	peer.install = func(t harness.T, c *harness.Cluster) installation {
		m := c.NewCertManager(t)
		m.Helm(t, "--set=webhook.url.host=localhost:10250", "--set=webhook.extraArgs={--dynamic-serving-dns-names=localhost}").Must(t)
		var running []*harness.Process
		start := func(t harness.T, _ []string) []*harness.Process {
			started := time.Now()
			running = nil
			for i, deployment := range deployments {
				running = append(running, runPod(t, c, deployment, peer.programs[i]))
			}
			running[0].Await(t, "cert-manager's webhook to answer", m.Call)
			awaitLease(t, c, metav1.NamespaceSystem, "cert-manager-cainjector-leader-election", started)
			awaitLease(t, c, metav1.NamespaceSystem, "cert-manager-controller", started)
			return running
		}
		return installation{start: start, stop: func(t harness.T) {
			for _, process := range running {
				process.Signal(syscall.SIGTERM)
				process.Wait(t)
			}
		}}
	}
	return peer
}

func runPod(t harness.T, c *harness.Cluster, deployment, program string) *harness.Process {
	const namespace = "cert-manager"
	pod := harness.Get[appsv1.Deployment](t, c, namespace, deployment).Spec.Template.Spec
	kubeconfig := c.WriteKubeconfig(t, c.ServiceAccountConfig(t, namespace, pod.ServiceAccountName))
	args := []string{"--kubeconfig=" + kubeconfig, "--metrics-listen-address=" + harness.FreeAddress(t)}
	for _, arg := range pod.Containers[0].Args {
		args = append(args, strings.ReplaceAll(arg, "$(POD_NAMESPACE)", namespace))
	}
	command := c.Command(program, args...)
	command.Env = append(command.Env, "KUBECONFIG="+kubeconfig, "POD_NAMESPACE="+namespace)
	return harness.StartProcess(t, command, filepath.Join(c.Dir, deployment+".log"))
}

func awaitLease(t harness.T, c *harness.Cluster, namespace, name string, since time.Time) {
	harness.Await(t, c, namespace, name, func(lease *coordinationv1.Lease) error {
		if acquired := lease.Spec.AcquireTime; acquired == nil || acquired.Time.Before(since) {
			return errors.New("the new process does not hold it yet")
		}
		return nil
	})
}
