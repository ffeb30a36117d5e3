//go:build cluster

package cluster

import (
	"crypto/x509"
	"errors"
	"slices"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

// Pods are called without a break while their certificates and roots change and certlet is
// killed. Beside them run controls, whose calls must fail. The scenarios mostly wait, so
// they share one certlet.
func TestPodsFollow(t *testing.T) {
	removeCertletAtEnd(t)
	certlet := startProcess(t)
	for name, scenario := range map[string]func(*testing.T, *process){
		"mutual":    mutualTLSWithRestarts,
		"subPath":   selfSignedWebhookWithRestarts,
		"no Secret": podCertificatesThroughARotation,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scenario(t, certlet)
		})
	}
}

func mutualTLSWithRestarts(t *testing.T, certlet *process) {
	ca := newIssuer(t, certletv1.IssuerSpec{})
	peers, control := startSecretPair(t, ca, readsOnce, asksForRestarts), startSecretPair(t, ca, readsOnce)
	for _, side := range peers {
		side.awaitFollowed(t)
	}
	peerCalls, controlCalls := keepCalling(t, peers.routes()...), keepCallingControl(t, control.routes()...)
	stops := []func(){peers[0].deleteAtRandom(t), peers[1].deleteAtRandom(t)}
	first := ca.awaitSigner(t, nil)

	// A renewal takes one rollout. certlet dies between the change and the rollout.
	for _, side := range peers {
		renew(t, side.namespace)
	}
	certlet.kill(t)
	peers.wantRollouts(t, 1)
	peerCalls.wantNoFailures(t, "after a renewal")
	controlCalls.wantNoFailures(t, "after a renewal")

	// A rotation takes one to trust the new root, in which certlet dies, and one to switch.
	cluster.CLI(t, "rotate", ca.name).Must(t)
	peers[0].awaitBegun(t, 2)
	certlet.kill(t)
	peers.wantRollouts(t, 3)
	second := ca.awaitSigner(t, first)
	peerCalls.wantNoFailures(t, "after a rotation")

	// One rescheduled pod breaks the control in both directions: its peers refuse it as a
	// server and as a client.
	for _, side := range control {
		awaitLeafUnder(t, side.namespace, second)
	}
	control[0].replaceOnePod(t)
	controlCalls.wantFailures(t)

	// The distrust of a previous root takes one.
	ca.distrust(t, first)
	peers.wantRollouts(t, 4)
	peers.awaitDistrust(t, first)
	peerCalls.wantNoFailures(t, "after a distrust")

	// The distrust of the signing root takes three. certlet dies in that of the Switch,
	// for which the old root has to stay.
	cluster.CLI(t, "rotate", ca.name, "--distrust").Must(t)
	peers[0].awaitBegun(t, 5)
	peers[0].awaitBegun(t, 6)
	certlet.kill(t)
	peers.wantRollouts(t, 7)
	peers.awaitDistrust(t, second)

	certlet.wantAtRest(t, peers[0].workload, peers[1].workload)
	for _, stop := range stops {
		stop()
	}
	peerCalls.wantNoFailures(t, "after a rotation with a distrust")
	ca.wantNoWarning(t)
	control.wantRollouts(t, 0)
	if pods := control.trusting(t, first); pods != 4 {
		t.Errorf("%d pods of the control trust the first root, want all four", pods)
	}
}

func selfSignedWebhookWithRestarts(t *testing.T, certlet *process) {
	webhook := startSelfSignedOperator(t, readsOnce, bySubPath, asksForRestarts)
	control := startSelfSignedOperator(t, readsOnce, bySubPath)
	pods := webhook.workload()
	pods.awaitFollowed(t)
	webhookCalls, controlCalls := keepCalling(t, webhook.route()), keepCallingControl(t, control.route())

	// certlet dies between a change and its rollout.
	old := renew(t, webhook.namespace)
	certlet.kill(t)
	pods.wantRollouts(t, 1)
	webhook.awaitReplaced(t, old)
	renew(t, control.namespace)
	webhookCalls.wantNoFailures(t, "after a renewal")
	controlCalls.wantNoFailures(t, "after a renewal")

	// No Certificate may last less than an hour, so a distrust ends the old ones. certlet
	// dies in the rollout for which they have to stay.
	old = renew(t, webhook.namespace, "--distrust")
	pods.awaitBegun(t, 2)
	certlet.kill(t)
	webhook.awaitDropped(t, old)
	pods.wantRollouts(t, 2)
	renew(t, control.namespace, "--distrust")
	controlCalls.wantFailures(t)

	certlet.wantAtRest(t, pods)
	webhookCalls.wantNoFailures(t, "after a renewal with a distrust")
}

func TestPodsFollowBesideCertManager(t *testing.T) {
	removeCertletAtEnd(t)
	startCertManager(t)
	certlet := startProcess(t)
	ca := newIssuer(t, certletv1.IssuerSpec{})
	annotations := map[string]string{certletv1.ServingSecretAnnotation: "tls", certletv1.IssuerAnnotation: ca.reference()}
	webhook, control := operator{newNamespace(t)}, operator{newNamespace(t)}
	webhook.start(t, annotations, readsOnce, bySubPath, asksForRestarts)
	control.start(t, annotations, readsOnce, bySubPath)
	if requests := list[cmapi.CertificateRequestList](t).Items; len(requests) == 0 {
		t.Fatal("there is no CertificateRequest, so cert-manager did not issue the certificates")
	}
	pods := webhook.workload()
	pods.awaitFollowed(t)
	webhookCalls, controlCalls := keepCalling(t, webhook.route()), keepCallingControl(t, control.route())

	// certlet dies between the first change and its rollout, and in the second rollout.
	renew(t, webhook.namespace)
	certlet.kill(t)
	pods.wantRollouts(t, 1)
	old := renew(t, webhook.namespace)
	pods.awaitBegun(t, 2)
	certlet.kill(t)
	pods.wantRollouts(t, 2)
	webhook.awaitReplaced(t, old)
	webhookCalls.wantNoFailures(t, "after two renewals")
	controlCalls.wantNoFailures(t, "after two renewals")

	// certlet dies as the Switch begins.
	root := ca.awaitSigner(t, nil)
	cluster.CLI(t, "rotate", ca.name, "--distrust").Must(t)
	ca.awaitSigner(t, root)
	certlet.kill(t)
	webhook.awaitDropped(t, root)
	controlCalls.wantFailures(t)
	last := harness.Await(t, cluster, webhook.namespace, "tls", func(secret *corev1.Secret) error {
		if slices.ContainsFunc(harness.Roots(t, secret.Data["ca.crt"]), root.Equal) {
			return errors.New("the old root is in ca.crt")
		}
		return nil
	})
	webhook.awaitServing(t, harness.Leaf(t, last))

	certlet.wantAtRest(t, pods)
	webhookCalls.wantNoFailures(t, "after a rotation with a distrust")
	ca.wantNoWarning(t)
	// Each of the three steps is a reissue, and two that come close together share a rollout.
	if got := pods.rollouts(t) - 2; got > 3 {
		t.Errorf("the rotation took %d rollouts, want three at most", got)
	}
}

// startCertManager installs cert-manager's chart with no pods, and runs its controllers
// beside the test. Its webhook is left out, since not every API server could reach it there,
// and so is cainjector, which would keep a distrusted root and so let the control work.
func startCertManager(t *testing.T) {
	t.Helper()
	certManager := cluster.NewCertManager(t)
	certManager.Helm(t, "--set=replicaCount=0,webhook.replicaCount=0,cainjector.enabled=false,crds.keep=false").Must(t)
	t.Cleanup(func() {
		certManager.Uninstall(t)
		cluster.Kubectl(t, "delete", "lease", "cert-manager-controller", "--namespace=kube-system", "--ignore-not-found").Must(t)
	})
	cluster.Kubectl(t, "delete", "mutatingwebhookconfiguration,validatingwebhookconfiguration", "cert-manager-webhook").Must(t)
	certManager.Controller.Start(t)
}

// renew has the Certificate "tls" reissued, and returns what its Secret held before.
func renew(t *testing.T, namespace string, flags ...string) (old *x509.Certificate) {
	t.Helper()
	old = harness.Leaf(t, cluster.WaitReady(t, namespace, "tls"))
	cluster.CLI(t, append([]string{"renew", "tls", "--namespace", namespace}, flags...)...).Must(t)
	harness.Await(t, cluster, namespace, "tls", func(secret *corev1.Secret) error {
		if harness.Leaf(t, secret).Equal(old) {
			return errors.New("it has not been renewed")
		}
		return nil
	})
	return old
}

func awaitLeafUnder(t *testing.T, namespace string, root *x509.Certificate) {
	t.Helper()
	harness.Await(t, cluster, namespace, "tls", func(secret *corev1.Secret) error { return harness.Leaf(t, secret).CheckSignatureFrom(root) })
}
