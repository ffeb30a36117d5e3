//go:build stress

package stress

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

const corpCA = "corp-ca"

// publishIn has the fleet's issuer publish in its own namespace and some others.
func (f *fleet) publishIn(others ...string) {
	f.Helper()
	f.editIssuer(func(spec *certletv1.IssuerSpec) {
		spec.Publish = &certletv1.Publish{ConfigMap: corpCA, NamespaceSelector: harness.SelectorOf(append(others, f.namespace)...), PKCS12: true}
	})
	f.c.AwaitPublished(f, f.namespace, f.namespace)
}

func (f *fleet) editIssuer(change func(*certletv1.IssuerSpec)) {
	f.Helper()
	harness.Update(f, f.c, "", f.namespace, func(issuer *certletv1.CertletClusterIssuer) { change(&issuer.Spec) })
}

func (f *fleet) publishedRoots(namespace string) []*x509.Certificate {
	f.Helper()
	return harness.Roots(f, []byte(harness.Get[corev1.ConfigMap](f, f.c, namespace, corpCA).Data["ca.crt"]))
}

func (f *fleet) awaitDropped(root *x509.Certificate) {
	f.Helper()
	harness.Await(f, f.c, f.namespace, corpCA, func(m *corev1.ConfigMap) error { return without(root, []byte(m.Data["ca.crt"])) })
}

// wantIssuerWarnings compares the reasons of all of the issuer's Warnings, repeats included.
func (f *fleet) wantIssuerWarnings(want ...string) {
	f.Helper()
	var got, messages []string
	for _, event := range f.c.Events(f, certletv1.ClusterIssuerKind, "", f.namespace) {
		if event.Type == corev1.EventTypeWarning {
			got, messages = append(got, slices.Repeat([]string{event.Reason}, max(int(event.Count), 1))...), append(messages, event.Message)
		}
	}
	if !slices.Equal(got, want) {
		f.Errorf("the issuer's Warnings are %v, want %v: %q", got, want, messages)
	}
}

func TestPublish(t *testing.T) {
	t.Parallel()
	c, kubelet := startWithRestarts(t)
	for name, test := range map[string]func(*fleet){
		"a lagging client fails no handshake": laggingClientFailsNoHandshake,
		"others' ConfigMaps are left alone":   foreignConfigMapsAreLeftAlone,
		"sick namespaces hold up no other":    sickNamespacesHoldUpNoOther,
		"a lost root stays until distrusted":  lostRootStaysPublished,
		"workloads roll and are waited for":   publishedRootsRollWorkloads,
		"a bad selector deletes nothing":      badSelectorDeletesNothing,
		"a supplied CA publishes its root":    suppliedCAPublishesItsRoot,
		"they go with their issuer":           configMapsGoWithTheirIssuer,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newFleet(t, c, kubelet))
		})
	}
}

func laggingClientFailsNoHandshake(f *fleet) {
	const lag = time.Second // half of --trust-settle
	clients := f.c.Namespace(f)
	f.publishIn(clients)
	server := serveUnder(f.T, f.c, f.namespace, "web", clusterIssuerRef(f.namespace))
	mount := f.c.MountConfigMap(f, clients, corpCA, lag)
	calls := harness.KeepCalling(f, 20*time.Millisecond, func() error {
		config := &tls.Config{ServerName: server.DNSName(), RootCAs: x509.NewCertPool()}
		config.RootCAs.AppendCertsFromPEM(mount.Data()["ca.crt"])
		connection, err := (&tls.Dialer{Config: config}).DialContext(f.Context(), "tcp", fmt.Sprintf("127.0.0.1:%d", server.Port))
		if err == nil {
			_ = connection.Close()
		}
		return err
	})
	first := f.publishedRoots(clients)[0]

	// The leaf and its webhook have the new root at once, so only the ConfigMap can hold the Switch back.
	hanging := f.c.Hang(f, harness.HangOptions{Namespaces: []string{clients}, Resources: []string{"configmaps"}})
	f.c.CLI(f, "rotate", f.namespace).Must(f)
	hanging.WaitHeld(f, clients, "configmaps")
	harness.Eventually(f, "Trust", f.inStep("Trust"))
	harness.Consistently(f, 6*time.Second, "Trust waits for the ConfigMap", f.inStep("Trust"))
	hanging.Recover()
	harness.Eventually(f, "the rotation to end", f.inStep(""))
	second := rootOf(f.T, f.c, f.namespace, "web")
	if second.Equal(first) {
		f.Fatal("the leaf is under the first root")
	}

	f.c.CLI(f, "rotate", f.namespace, "--distrust").Must(f)
	harness.Eventually(f, "the client to lose the old roots", func() error {
		return errors.Join(without(first, mount.Data()["ca.crt"]), without(second, mount.Data()["ca.crt"]))
	})
	calls.WantNoFailures(f)
	f.wantIssuerWarnings()
}

func foreignConfigMapsAreLeftAlone(f *fleet) {
	byHand, byRival, copied := f.c.Namespace(f), f.c.Namespace(f), f.c.Namespace(f)
	theirs := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: byHand, Name: corpCA}, Data: map[string]string{"ca.crt": "theirs"}}
	f.c.Create(f, theirs)
	f.c.CreatePublisher(f, byRival, certletv1.Publish{ConfigMap: corpCA, NamespaceSelector: harness.SelectorOf(byRival)})
	rivals := f.c.AwaitPublished(f, byRival, byRival)
	f.publishIn(byHand, byRival)
	duplicate := harness.Get[corev1.ConfigMap](f, f.c, f.namespace, corpCA)
	duplicate.Namespace, duplicate.ResourceVersion = copied, ""
	f.c.Create(f, duplicate)
	f.c.WaitEvent(f, certletv1.ClusterIssuerKind, "", f.namespace, "Warning ConfigMapTaken", byHand+"/"+corpCA, "someone else")
	f.c.WaitEvent(f, certletv1.ClusterIssuerKind, "", f.namespace, "Warning ConfigMapTaken", byRival+"/"+corpCA, "CertletClusterIssuer "+byRival)

	old := f.publishedRoots(f.namespace)[0]
	f.c.CLI(f, "rotate", f.namespace, "--distrust").Must(f)
	f.awaitDropped(old)
	f.wantIssuerWarnings("ConfigMapTaken", "ConfigMapTaken") // and so no RotationDeadline

	// A name that is given up goes to the issuer that was waiting for it.
	harness.Must(f, f.c.CertletWrites(f).To("configmaps", byRival, corpCA).Since(rivals.CreationTimestamp.Add(2*time.Second)).AtMost(0))
	harness.Update(f, f.c, "", byRival, func(issuer *certletv1.CertletClusterIssuer) { issuer.Spec.Publish = nil })
	last := f.c.AwaitPublished(f, f.namespace, byRival)
	f.editIssuer(func(spec *certletv1.IssuerSpec) { spec.Publish = nil })
	f.c.WaitGone(f, last)
	harness.Consistently(f, time.Second, "the others' are untouched", func() error {
		writes := f.c.CertletWrites(f)
		return errors.Join(writes.In(byHand).AtMost(0), writes.In(copied).AtMost(0))
	})
}

func sickNamespacesHoldUpNoOther(f *fleet) {
	hung, refusing, leaving, later := f.c.Namespace(f), f.c.Namespace(f), f.c.Namespace(f), f.c.Namespace(f)
	hanging := f.c.Hang(f, harness.HangOptions{Namespaces: []string{hung}, Resources: []string{"configmaps"}})
	f.c.Hang(f, harness.HangOptions{Namespaces: []string{refusing}, Resources: []string{"configmaps"}}).Refuse()
	f.publishIn(hung, refusing, leaving)
	hanging.WaitHeld(f, hung, "configmaps")
	f.publishIn(hung, refusing, leaving, later)
	f.c.AwaitPublished(f, f.namespace, later)
	wantNoWaitFor(f.T, hanging)
	f.c.WaitEvent(f, certletv1.ClusterIssuerKind, "", f.namespace, "Warning PublishFailed", refusing+"/"+corpCA, harness.RefusalText)
	hanging.Recover()
	f.c.AwaitPublished(f, f.namespace, hung)

	// The finalizer keeps the namespace terminating.
	f.c.Create(f, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: leaving, Name: "held", Finalizers: []string{"example.com/held"}}})
	gone := f.c.AwaitPublished(f, f.namespace, leaving)
	f.c.Delete(f, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: leaving}})
	f.c.WaitGone(f, gone)
	old := f.publishedRoots(f.namespace)[0]
	f.c.CLI(f, "rotate", f.namespace, "--distrust").Must(f)
	f.awaitDropped(old)
	harness.Must(f, f.c.CertletWrites(f).In(leaving).AtMost(1))
	for _, event := range f.c.Events(f, certletv1.ClusterIssuerKind, "", f.namespace) {
		if event.Reason == "RotationDeadline" || strings.Contains(event.Message, leaving) {
			f.Errorf("the issuer got %s: %s", event.Reason, event.Message)
		}
	}
}

func lostRootStaysPublished(f *fleet) {
	f.publishIn()
	lost := f.publishedRoots(f.namespace)[0]
	f.c.Delete(f, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "certlet", Name: "certlet-cluster-ca-" + f.namespace}})
	issuer := harness.Await(f, f.c, "", f.namespace, func(issuer *certletv1.CertletClusterIssuer) error {
		if roots := issuer.Status.Roots; len(roots) != 2 || roots[1].State != certletv1.RootOrphaned || len(f.publishedRoots(f.namespace)) != 2 {
			return fmt.Errorf("its roots are %v, and not both published", roots)
		}
		return nil
	})
	harness.Consistently(f, time.Second, "the lost root stays", func() error {
		if !slices.ContainsFunc(f.publishedRoots(f.namespace), lost.Equal) {
			return errors.New("it is gone")
		}
		return nil
	})
	f.c.CLI(f, "distrust", f.namespace, issuer.Status.Roots[1].Fingerprint).Must(f)
	f.awaitDropped(lost)
}

func publishedRootsRollWorkloads(f *fleet) {
	f.publishIn()
	only := func(key string) string {
		return fmt.Sprintf("configMap: {name: %s, items: [{key: %s, path: roots}]}", corpCA, key)
	}
	f.start(app{name: "pem", volume: only("ca.crt")}, app{name: "java", volume: only("truststore.p12")})
	release := f.kubelet.Hold(f.namespace, "java")
	f.c.CLI(f, "rotate", f.namespace, "--distrust").Must(f)
	harness.Eventually(f, "both to roll", f.are(rollouts{"pem": 1, "java": 1}))
	harness.Consistently(f, pastDeadline, "Trust waits for the rollout", f.inStep("Trust"))
	release()
	f.wantRollouts(rollouts{"pem": 2, "java": 2})
	f.wantIssuerWarnings()
}

func suppliedCAPublishesItsRoot(f *fleet) {
	f.publishIn()
	root := harness.NewCA(f, "company", 2*365*24*time.Hour)
	intermediate := root.Intermediate(f, "cluster", 365*24*time.Hour)
	files := intermediate.Data()
	files["ca.crt"] = root.CertPEM
	f.c.Create(f, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "certlet", Name: f.namespace}, Data: files})
	f.editIssuer(func(spec *certletv1.IssuerSpec) { spec.CA = &certletv1.SuppliedCA{SecretName: f.namespace} })
	harness.Eventually(f, "the company's root to follow the issuer's own", func() error {
		if roots := f.publishedRoots(f.namespace); len(roots) != 2 || !roots[1].Equal(root.Certificate) {
			return fmt.Errorf("the last of %d is %s", len(roots), roots[len(roots)-1].Subject)
		}
		return nil
	})
}

func badSelectorDeletesNothing(f *fleet) {
	f.publishIn()
	before := harness.Get[corev1.ConfigMap](f, f.c, f.namespace, corpCA)
	f.editIssuer(func(spec *certletv1.IssuerSpec) {
		spec.Publish.NamespaceSelector.MatchExpressions[0].Operator = "Among"
	})
	f.c.WaitEvent(f, certletv1.ClusterIssuerKind, "", f.namespace, "Warning InvalidSelector", "Among")
	f.c.CLI(f, "rotate", f.namespace, "--distrust").Must(f)
	f.awaitDropped(harness.Roots(f, []byte(before.Data["ca.crt"]))[0])
	if f.c.AwaitPublished(f, f.namespace, f.namespace).UID != before.UID {
		f.Error("the ConfigMap was deleted")
	}
}

func configMapsGoWithTheirIssuer(f *fleet) {
	f.publishIn()
	issuer := harness.Get[certletv1.CertletClusterIssuer](f, f.c, "", f.namespace)
	kept := harness.Get[corev1.ConfigMap](f, f.c, f.namespace, corpCA)
	harness.Must(f, f.c.Client.Delete(f.Context(), issuer, client.PropagationPolicy(metav1.DeletePropagationOrphan)))
	f.c.WaitGone(f, issuer)

	successor := f.c.CreatePublisher(f, issuer.Name, *issuer.Spec.Publish)
	if f.c.AwaitPublished(f, issuer.Name, f.namespace).UID != kept.UID {
		f.Error("the orphaned ConfigMap was not taken up")
	}
	f.c.Delete(f, successor)
	f.c.WaitGone(f, kept)
}

func TestPublishCostsOnlyWhatItMust(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, harness.Options{NoControllers: true})
	c.Install(t)
	watches := newWatches(t, c, "namespaces")
	certlet := c.RunCertlet(t, "--trust-settle=2s", "--leader-elect=false")
	f := newFleet(t, c, nil, "tls")
	harness.Must(t, watches(0)())

	namespaces := make([]string, 100)
	for i := range namespaces {
		namespaces[i] = c.Namespace(t)
	}
	everywhere := func(spec *certletv1.IssuerSpec) { spec.Publish = &certletv1.Publish{ConfigMap: corpCA, PKCS12: true} }
	wantWritesEach := func(want int) {
		t.Helper()
		for _, namespace := range namespaces {
			c.AwaitPublished(t, f.namespace, namespace)
		}
		harness.Consistently(t, 2*time.Second, "there are no more writes", func() error {
			writes := c.CertletWrites(t)
			for _, namespace := range namespaces {
				if err := writes.In(namespace).AtMost(want); err != nil {
					return err
				}
			}
			return nil
		})
	}
	f.editIssuer(everywhere)
	wantWritesEach(1)
	harness.Must(t, watches(1)())

	// The quickest of three, so that a busy machine does not fail it.
	var delays []time.Duration
	for range 3 {
		namespace, created := c.Namespace(t), time.Now()
		harness.Await[corev1.ConfigMap](t, c, namespace, corpCA, nil)
		delays = append(delays, time.Since(created))
	}
	if t.Logf("new namespaces had it after %v", delays); slices.Min(delays) > time.Second {
		t.Error("want under a second")
	}

	old := f.publishedRoots(f.namespace)[0]
	c.CLI(t, "rotate", f.namespace, "--distrust").Must(t)
	f.awaitDropped(old)
	wantWritesEach(3) // one for the new root, one for the old, and none for the Switch
	certlet.Restart(t)
	c.AwaitPublished(t, f.namespace, c.Namespace(t))
	wantWritesEach(3)

	last := c.AwaitPublished(t, f.namespace, f.namespace)
	f.editIssuer(func(spec *certletv1.IssuerSpec) { spec.Publish = nil })
	c.WaitGone(t, last)
	harness.Eventually(t, "the watch to end", watches(0))
	f.editIssuer(everywhere)
	c.AwaitPublished(t, f.namespace, f.namespace)

	certlet.Stop(t)
	f.editIssuer(func(spec *certletv1.IssuerSpec) { spec.Publish.ConfigMap = "renamed" })
	certlet.Start(t)
	c.WaitGone(t, last)
	renamed := c.AwaitPublished(t, f.namespace, f.namespace)

	certlet.Stop(t)
	theirs := &corev1.ConfigMap{ObjectMeta: *renamed.ObjectMeta.DeepCopy()}
	theirs.Name, theirs.ResourceVersion, theirs.OwnerReferences = "copy", "", nil
	c.Create(t, theirs)
	c.CLI(t, "uninstall", "--purge", "--yes").Must(t)
	if c.Exists(t, renamed) || !c.Exists(t, theirs) {
		t.Error("want a purge to take the published ConfigMap, and to leave a copy of it")
	}
}

func TestPublishAsAPluginForSomeNamespaces(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, harness.Options{NoControllers: true})
	shop, billing, outside := c.Namespace(t), c.Namespace(t), c.Namespace(t)
	c.ApplyConfig(t, "crd/cert-manager")
	c.Install(t, "--mode=plugin", "--namespaces="+shop+","+billing)
	certlet := c.RunCertlet(t, "--trust-settle=6s")
	for _, beyond := range []authorizationv1.ResourceAttributes{{Verb: "list"}, {Verb: "watch"}, {Verb: "get", Namespace: outside, Name: outside}} {
		beyond.Resource = "namespaces"
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: harness.CertletUser, ResourceAttributes: &beyond}}
		if c.Create(t, review); review.Status.Allowed {
			t.Errorf("certlet may %+v", beyond)
		}
	}

	c.CreatePublisher(t, "corp", certletv1.Publish{ConfigMap: corpCA, NamespaceSelector: &metav1.LabelSelector{
		MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "opted-out", Operator: metav1.LabelSelectorOpDoesNotExist}},
	}})
	c.AwaitPublished(t, "corp", shop)
	optedOut := c.AwaitPublished(t, "corp", billing)
	c.Kubectl(t, "label", "namespace", billing, "opted-out=yes").Must(t)
	c.WaitGone(t, optedOut)
	harness.Must(t, c.CertletWrites(t).In(outside).AtMost(0))

	// The settle time counts from the ConfigMap's write, however late that is.
	inTrust := (&fleet{T: t, c: c, namespace: "corp"}).inStep("Trust")
	hanging := c.Hang(t, harness.HangOptions{Namespaces: []string{shop}, Resources: []string{"configmaps"}})
	c.CLI(t, "rotate", "corp").Must(t)
	harness.Eventually(t, "Trust", inTrust)
	harness.Consistently(t, 5*time.Second, "Trust waits for the write", inTrust)
	hanging.Recover()
	harness.Consistently(t, 4*time.Second, "Trust waits for pods to load it", inTrust)

	if log := certlet.Log(); strings.Contains(log, "forbidden") {
		t.Errorf("certlet asked for more than its Roles give:\n%s", log)
	}
}
