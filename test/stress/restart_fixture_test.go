//go:build stress

package stress

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/workload"
	"github.com/certlet/certlet/test/harness"
)

// gathered is longer than certlet waits for further changes before it rolls.
const gathered = 8 * time.Second

// A fleet is the workloads of one namespace, with a cluster issuer of the namespace's name.
type fleet struct {
	*testing.T
	c         *harness.Cluster
	kubelet   *harness.Kubelet
	namespace string
	kinds     map[string]workload.Kind
}

func newFleet(t *testing.T, c *harness.Cluster, kubelet *harness.Kubelet, certificates ...string) *fleet {
	t.Helper()
	f := &fleet{t, c, kubelet, c.Namespace(t), map[string]workload.Kind{}}
	c.Create(t, &certletv1.CertletClusterIssuer{ObjectMeta: metav1.ObjectMeta{Name: f.namespace}})
	for _, name := range certificates {
		f.issue(name)
	}
	return f
}

func (f *fleet) issue(name string) {
	f.Helper()
	crt := harness.NewCertificate(f.namespace, name)
	crt.Spec.IssuerRef = clusterIssuerRef(f.namespace)
	f.c.Create(f, crt)
	f.c.WaitReady(f, f.namespace, name)
}

// app is a workload of two pods. Its strings are entries of YAML flow mappings.
type app struct {
	name string
	kind workload.Kind
	// volume is mounted whole, unless container says otherwise. The default is the Secret "tls".
	volume, container string
	spec              string
	// restart is the annotation's value, if not "true".
	restart string
}

func (f *fleet) start(apps ...app) {
	f.Helper()
	for _, a := range apps {
		kind := cmp.Or(a.kind, workload.Deployment)
		if f.kinds[a.name] = kind; kind != workload.DaemonSet {
			a.spec = "replicas: 2, " + a.spec
		}
		f.c.Apply(f, f.namespace, fmt.Sprintf(`
apiVersion: apps/v1
kind: %[1]s
metadata: {name: %[2]s, annotations: {certlet.dev/restart: %[3]q}}
spec: {
  selector: {matchLabels: {app: %[2]s}},
  template: {metadata: {labels: {app: %[2]s}}, spec: {containers: [{name: app, image: app, %[4]s}], volumes: [{name: tls, %[5]s}]}},
  %[6]s
}`, kind, a.name, cmp.Or(a.restart, "true"),
			cmp.Or(a.container, "volumeMounts: [{name: tls, mountPath: /tls}]"), cmp.Or(a.volume, "secret: {secretName: tls}"), a.spec))
	}
	for _, a := range apps {
		harness.Eventually(f, a.name+" to have pods", func() error {
			if w := f.get(a.name); w.Desired == 0 || w.Remaining > 0 {
				return fmt.Errorf("%d of %d remain", w.Remaining, w.Desired)
			}
			return nil
		})
		if a.restart == "" {
			f.awaitRecord(a.name)
		}
	}
}

func (f *fleet) get(name string) workload.Workload {
	f.Helper()
	obj := f.kinds[name].New()
	harness.Must(f, f.c.Lookup(f.namespace, name, obj))
	return workload.From(obj)
}

func (f *fleet) recordName(name string) string {
	return "certlet-restart-" + strings.ToLower(string(f.kinds[name])) + "-" + name
}

func (f *fleet) awaitRecord(name string) {
	f.Helper()
	harness.Await(f, f.c, f.namespace, f.recordName(name), func(*corev1.ConfigMap) error { return nil })
}

func (f *fleet) kubectl(args ...string) {
	f.Helper()
	f.c.Kubectl(f, append(args, "--namespace", f.namespace)...).Must(f)
}

// renew returns once the Certificates are reissued.
func (f *fleet) renew(names ...string) {
	f.Helper()
	revisions := map[string]int{}
	for _, name := range names {
		revisions[name] = *harness.Get[cmapi.Certificate](f, f.c, f.namespace, name).Status.Revision
	}
	f.c.CLI(f, append([]string{"renew", "--namespace", f.namespace}, names...)...).Must(f) // one command, so that the changes arrive together
	for name, revision := range revisions {
		waitRevision(f.T, f.c, f.namespace, name, revision+1)
	}
}

// replacePods deletes an app's pods until all are from a later second than the present one.
func (f *fleet) replacePods(name string) {
	f.Helper()
	now := time.Now()
	harness.Eventually(f, name+" to have new pods", func() error {
		pods, err := f.get(name).Pods(context.Background(), f.c.Client)
		harness.Must(f, err)
		old := slices.DeleteFunc(slices.Clone(pods), func(pod metav1.PartialObjectMetadata) bool { return pod.CreationTimestamp.After(now) })
		for _, pod := range old {
			harness.Must(f, client.IgnoreNotFound(f.c.Client.Delete(context.Background(), &corev1.Pod{ObjectMeta: pod.ObjectMeta})))
		}
		if len(old) > 0 || len(pods) < 2 {
			return fmt.Errorf("%d of %d are old", len(old), len(pods))
		}
		return nil
	})
}

// rollouts counts, for each workload that has any, certlet's writes that the API server took.
type rollouts map[string]int

func (f *fleet) rollouts() rollouts {
	counts := rollouts{}
	for _, write := range f.c.CertletWrites(f).In(f.namespace) {
		if write.Code < 300 && write.Resource == strings.ToLower(string(f.kinds[write.Name]))+"s" {
			counts[write.Name]++
		}
	}
	return counts
}

func (f *fleet) are(want rollouts) func() error {
	return func() error {
		if got := f.rollouts(); !maps.Equal(got, want) {
			return fmt.Errorf("the rollouts are %v, want %v", got, want)
		}
		return nil
	}
}

// wantRollouts waits for just these rollouts, and then for long enough to see any other.
func (f *fleet) wantRollouts(want rollouts) {
	f.Helper()
	harness.Eventually(f, "the rollouts", f.are(want))
	harness.Consistently(f, gathered, "there are no more", f.are(want))
}

func (f *fleet) wantWarning(name string, parts ...string) {
	f.Helper()
	f.c.WaitEvent(f, string(f.kinds[name]), f.namespace, name, append(parts, "Warning")...)
}

// hasRoots checks how many roots the ConfigMap "roots" holds.
func (f *fleet) hasRoots(count int) func() error {
	return func() error {
		if held, _ := harness.ParseCertificates([]byte(harness.Get[corev1.ConfigMap](f, f.c, f.namespace, "roots").Data["ca.crt"])); len(held) != count {
			return fmt.Errorf("it has %d roots", len(held))
		}
		return nil
	}
}

func (f *fleet) awaitRoots(count int) {
	f.Helper()
	harness.Eventually(f, "the ConfigMap's roots", f.hasRoots(count))
}
