//go:build cluster

package cluster

import (
	"errors"
	"slices"
	"strings"
	"testing"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

// No workload here mounts a Secret. Those that are "rolled" read their files once and ask
// for restarts. Those that are "left" reload them and ask for nothing, so they keep their
// first certificates: the rotation must not break them, and the distrust must.
func podCertificatesThroughARotation(t *testing.T, certlet *process) {
	if err := cluster.Client.List(t.Context(), &certificatesv1.PodCertificateRequestList{}); err != nil {
		t.Fatalf("want Kubernetes 1.37 or later, for pod certificates: %v", err)
	}
	// The overlap makes up for the short --trust-settle: it lets the kubelet bring the new
	// root to the running pods in its own time.
	ca := newIssuer(t, certletv1.IssuerSpec{Overlap: &metav1.Duration{Duration: mountLag}})
	rolledPeers, rolledWebhook := startPodCertificatePair(t, ca, readsOnce, asksForRestarts), startPodCertificateOperator(t, ca, readsOnce, asksForRestarts)
	leftPeers, leftWebhook := startPodCertificatePair(t, ca), startPodCertificateOperator(t, ca)
	control := startPodCertificatePair(t, ca, readsOnce)
	rolled := []workload{rolledPeers[0].workload, rolledPeers[1].workload, rolledWebhook.workload()}
	left := []workload{leftPeers[0].workload, leftPeers[1].workload, leftWebhook.workload()}
	for _, w := range rolled {
		w.awaitFollowed(t)
	}
	leftRoutes := append(leftPeers.routes(), leftWebhook.route())
	rolledCalls, leftCalls := keepCalling(t, append(rolledPeers.routes(), rolledWebhook.route())...), keepCalling(t, leftRoutes...)
	controlCalls := keepCallingControl(t, control.routes()...)

	// Only those that read the bundle once need a rollout, in which certlet dies.
	old := ca.awaitSigner(t, nil)
	cluster.CLI(t, "rotate", ca.name).Must(t)
	rolledPeers[0].awaitBegun(t, 1)
	certlet.kill(t)
	controlCalls.wantNoFailures(t, "during Trust")
	next := ca.awaitSigner(t, old)

	// Now both roots come into use.
	for _, w := range []workload{rolledPeers[0].workload, rolledWebhook.workload(), leftPeers[0].workload, leftWebhook.workload(), control[0].workload} {
		w.replaceOnePod(t)
	}
	controlCalls.wantFailures(t)
	for _, side := range control { // a Warning names only five pods
		cluster.Kubectl(t, "delete", "deployment", side.name, "--namespace", side.namespace, "--cascade=foreground").Must(t)
	}
	for _, peers := range []pair{rolledPeers, leftPeers} {
		if before, after := peers.presenting(t, old), peers.presenting(t, next); before != 3 || after != 1 {
			t.Fatalf("%d pods are under the old root and %d under the new, want 3 and 1", before, after)
		}
	}

	// Kubernetes deletes the requests after 15 minutes. A new certlet must still keep the old
	// root, and know which pods are under it.
	for _, w := range slices.Concat(rolled, left) {
		harness.Must(t, cluster.Client.DeleteAllOf(t.Context(), &certificatesv1.PodCertificateRequest{}, client.InNamespace(w.namespace)))
		if secrets := list[corev1.SecretList](t, client.InNamespace(w.namespace)).Items; len(secrets) > 0 {
			t.Errorf("%s has the Secret %s, want none", w.namespace, secrets[0].Name)
		}
	}
	certlet.kill(t)
	harness.Consistently(t, 2*restartDelay, "the old root stays", func() error {
		bundle := harness.Get[certificatesv1.ClusterTrustBundle](t, cluster, "", ca.bundleName())
		if !slices.ContainsFunc(harness.Roots(t, []byte(bundle.Spec.TrustBundle)), old.Equal) {
			return errors.New("it has left the ClusterTrustBundle")
		}
		if !slices.ContainsFunc(leftWebhook.roots(t), old.Equal) {
			return errors.New("it has left the caBundle")
		}
		return nil
	})
	rolledPeers.wantRollouts(t, 1)
	rolledWebhook.workload().wantRollouts(t, 0)
	rolledCalls.wantNoFailures(t, "after a rotation")
	leftCalls.wantNoFailures(t, "after a rotation")
	ca.wantNoWarning(t)

	// The distrust takes one rollout for new certificates, in which certlet dies, and one
	// more where the bundle is mounted.
	for _, caller := range leftCalls {
		caller.Stop()
	}
	leftCalls = keepCallingControl(t, leftRoutes...)
	ca.distrust(t, old)
	rolledWebhook.workload().awaitBegun(t, 1)
	certlet.kill(t)
	ca.awaitDropped(t, old)
	rolledPeers.wantRollouts(t, 3)
	rolledWebhook.workload().wantRollouts(t, 1)
	rolledPeers.awaitDistrust(t, old)
	rolledWebhook.awaitDropped(t, old)

	warning := cluster.WaitEvent(t, certletv1.ClusterIssuerKind, "", ca.name, "Warning RotationDeadline").Message
	t.Log(warning)
	for _, w := range slices.Concat(rolled, left) {
		pods, err := w.pods()
		harness.Must(t, err)
		if slices.Contains(left, w) && !strings.Contains(warning, w.namespace+"/"+pods[0].Name) {
			t.Errorf("the Warning does not name the oldest pod of %s, which is under the old root", w)
		} else if slices.Contains(rolled, w) && strings.Contains(warning, w.namespace) {
			t.Errorf("the Warning names %s, which has rolled", w)
		}
	}
	for _, w := range left {
		w.syncMounts(t) // only so that their calls fail sooner
		w.wantRollouts(t, 0)
	}
	leftCalls.wantFailures(t)
	certlet.wantAtRest(t, rolled...)
	rolledCalls.wantNoFailures(t, "after a distrust")
}

func startPodCertificateOperator(t *testing.T, ca issuer, traits ...trait) operator {
	t.Helper()
	o := operator{newNamespace(t)}
	o.start(t, map[string]string{certletv1.InjectAnnotation: ca.reference()}, append(traits, withPodCertificate(ca))...)
	return o
}
