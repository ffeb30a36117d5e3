package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/test/harness"
)

func TestGuardKeepsEveryCallWorking(t *testing.T) {
	t.Parallel()
	// A cluster of its own: the test removes the guard, and breaks an APIService.
	cluster := harness.Start(t, harness.Options{NoControllers: true})
	awaitGuard(t, cluster, true)
	rounds, renewals := 3, 1
	if harness.Soak() {
		rounds, renewals = 50, 5
	}

	eachLiveTarget(t, cluster, "with the guard", func(t *testing.T, target *liveTarget) {
		for range rounds {
			harness.Must(t, target.syncEveryWay(t))
		}
		// Renewing a self-signed certificate is a whole rotation: the new root joins
		// the bundle, then the server switches. The syncs go on throughout.
		for range renewals {
			before := harness.Leaf(t, harness.Get[corev1.Secret](t, cluster, target.namespace, "tls"))
			cluster.CLI(t, "renew", "tls", "--namespace", target.namespace).Must(t)
			harness.Eventually(t, "the server to have the new certificate", func() error {
				harness.Must(t, target.syncEveryWay(t))
				if pair, err := target.server.Mount.KeyPair(); err != nil || pair.Leaf.Equal(before) {
					return errors.New("it has the old one")
				}
				return nil
			})
			harness.Must(t, target.syncEveryWay(t))
		}
		t.Logf("%d syncs", target.syncs)
		target.calls.WantNoFailures(t)
	})

	cluster.Delete(t, cluster.MutatingPolicyBinding("certlet-ca-bundle-guard"))
	awaitGuard(t, cluster, false)

	t.Run("time to repair", func(t *testing.T) { logTimeToRepair(t, cluster, rounds) })
	eachLiveTarget(t, cluster, "without the guard", func(t *testing.T, target *liveTarget) {
		// One repair may be too quick to catch, but the injector slows down in a fight.
		harness.Eventually(t, "a call to fail", func() error {
			err := target.syncEveryWay(t)
			if refused := err != nil && strings.Contains(err.Error(), "caBundle"); refused != (target.Kind == "CustomResourceDefinition") {
				t.Fatalf("got %v; want Cg== refused in a CRD, and nothing else", err)
			}
			if target.calls.Tally().Failures == 0 {
				return errors.New("none has")
			}
			return nil
		})
		t.Logf("%d syncs: %s", target.syncs, target.calls.Stop())
	})
}

// A liveTarget leads to a running server, which the API server is made to call without end.
type liveTarget struct {
	harness.Target
	cluster   *harness.Cluster
	namespace string
	server    *harness.Webhook
	calls     *harness.Caller
	syncs     int
}

func eachLiveTarget(t *testing.T, cluster *harness.Cluster, name string, test func(*testing.T, *liveTarget)) {
	t.Run(name, func(t *testing.T) {
		for _, kind := range harness.TargetKinds {
			t.Run(kind, func(t *testing.T) { test(t, startLiveTarget(t, cluster, kind)) })
		}
	})
}

func startLiveTarget(t *testing.T, cluster *harness.Cluster, kind string) *liveTarget {
	namespace := issueSelfSignedIn(t, cluster)
	server := cluster.StartWebhook(t, harness.WebhookOptions{Namespace: namespace, Secret: "tls"})
	target, call := server.RegisterAs(t, kind, "cert-manager.io/inject-ca-from: "+namespace+"/tls")
	return &liveTarget{
		Target: target, cluster: cluster, namespace: namespace, server: server,
		calls: harness.KeepCalling(t, 2*time.Millisecond, call),
	}
}

// issueSelfSignedIn makes a namespace with a Ready Certificate "tls" for the Service "webhook".
func issueSelfSignedIn(t *testing.T, cluster *harness.Cluster) (namespace string) {
	namespace = cluster.Namespace(t)
	cluster.Apply(t, namespace, `
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: self-signed}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: tls}
spec: {secretName: tls, dnsNames: [webhook.$NAMESPACE.svc], privateKey: {algorithm: ECDSA}, issuerRef: {name: self-signed}}`)
	cluster.WaitReady(t, namespace, "tls")
	return namespace
}

// syncEveryWay writes the target in each wiping way, with a whole call after each.
func (l *liveTarget) syncEveryWay(t *testing.T) error {
	var errs []error
	for _, sync := range harness.WipingSyncs {
		if err := sync.Write(l.cluster, l.Render(t, sync.CABundle)); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", sync.Name, err))
		}
		l.syncs++
		l.calls.WaitCalls(t, 1)
	}
	return errors.Join(errs...)
}

// logTimeToRepair wipes each of some targets once, since the injector slows down
// for one that is wiped again and again. The clock runs from before the PUT is
// sent until a watch delivers the repaired object.
func logTimeToRepair(t *testing.T, cluster *harness.Cluster, targets int) {
	namespace := issueSelfSignedIn(t, cluster)
	var times []time.Duration
	for i := range targets {
		target := harness.Target{
			Kind: "ValidatingWebhookConfiguration", Group: fmt.Sprint(namespace, ".test", i),
			Annotations: "cert-manager.io/inject-ca-from: " + namespace + "/tls", Client: guardedService,
		}
		cluster.ApplyObjects(t, "", target.Render(t, ""))
		injected := harness.Await(t, cluster, "", target.Group, func(c *admissionregistrationv1.ValidatingWebhookConfiguration) error {
			_, err := harness.ParseCertificates(c.Webhooks[0].ClientConfig.CABundle)
			return err
		})
		wiped := target.Render(t, "")
		wiped.SetResourceVersion(injected.ResourceVersion)
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(wiped.GroupVersionKind())
		watcher, err := cluster.Client.Watch(t.Context(), list, client.MatchingFields{"metadata.name": target.Group},
			&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: injected.ResourceVersion, TimeoutSeconds: new(int64(harness.Patience.Seconds()))}})
		harness.Must(t, err)

		start := time.Now()
		harness.Must(t, cluster.Client.Update(t.Context(), wiped))
		for event := range watcher.ResultChan() {
			if object, ok := event.Object.(*unstructured.Unstructured); ok && caBundlesOf(t, object)[0] != "" {
				times = append(times, time.Since(start))
				break
			}
		}
		watcher.Stop()
		if len(times) <= i {
			t.Fatalf("%s was not repaired", target.Group)
		}
	}
	slices.Sort(times)
	t.Logf("time to repair %d targets: median %s, longest %s", targets, times[targets/2].Round(100*time.Microsecond), times[targets-1].Round(100*time.Microsecond))
}
