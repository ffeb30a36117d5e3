package e2e

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/certlet/certlet/test/harness"
)

const (
	guardedService    = `service: {namespace: absent, name: webhook}`
	guardedAnnotation = `certlet.dev/serving-secret: tls`
)

// applyStrictGuard installs a guard that fails closed, if the cluster can have one.
func applyStrictGuard(t harness.T, cluster *harness.Cluster) {
	cluster.ApplyObjects(t, "", cluster.StrictPolicies(t, "policy/guard")...)
	awaitGuard(t, cluster, cluster.MutatingPolicyVersion != "")
}

// awaitGuard waits until the API server keeps, or no longer keeps, a caBundle.
// It probes with a CRD, whose schema the API server is the last to learn.
func awaitGuard(t harness.T, cluster *harness.Cluster, on bool) {
	t.Helper()
	bundle := harness.NewCA(t, "probe", time.Hour).CertPEM
	probe := harness.Target{Kind: "CustomResourceDefinition", Group: "probe.guard.test", Annotations: `cert-manager.io/inject-ca-from: absent/tls`, Client: guardedService}
	created := probe.Render(t, caBundleField(bundle))
	cluster.Create(t, created)
	harness.Eventually(t, fmt.Sprintf("the guard to be on: %t", on), func() error {
		wiped := probe.Render(t, "")
		if err := errors.Join(cluster.SyncByReplace(probe.Render(t, caBundleField(bundle))), cluster.SyncByReplace(wiped)); err != nil {
			return err
		}
		if kept := caBundlesOf(t, wiped)[0] != ""; kept != on {
			return errors.New("not yet")
		}
		return nil
	})
	cluster.Delete(t, created)
	cluster.WaitGone(t, created)
}

// No injector runs among the judges, so a bundle that survives was kept by the guard.
func TestGuardRestoresOnlyWhatIsSafe(t *testing.T) {
	t.Parallel()
	cluster := judges(t)
	old, other := harness.NewCA(t, "old", time.Hour).CertPEM, harness.NewCA(t, "other", time.Hour).CertPEM
	large := bytes.Repeat(old, 500<<10/len(old))
	const url, openShift = `url: "https://webhook.invalid"`, `service.beta.openshift.io/inject-cabundle: "true"`
	// A CRD registers an APIService for its group, so the two cannot share one.
	group := func(kind string) string { return strings.ToLower(kind) + ".rules.guard.test" }

	for _, kind := range harness.TargetKinds {
		first := harness.Target{Kind: kind, Group: group(kind), Client: guardedService}.Render(t, caBundleField(old))
		cluster.Create(t, first)
		cluster.DeleteAtEnd(t, first)
	}

	// state is a target's annotations, client and bundle; "-" stands for no annotation.
	type state struct {
		annotations, client string
		bundle              []byte
	}
	same := func(annotations string) [2]state {
		return [2]state{{annotations: annotations}, {annotations: annotations}}
	}
	for _, tc := range []struct {
		name   string
		states [2]state // before and after; before has the old bundle unless it names one
		kept   bool
		except string // a pattern for the kinds that cannot be in these states
	}{
		{name: "no bundle", kept: true},
		{name: "an empty bundle", states: [2]state{1: {bundle: []byte{}}}, kept: true},
		{name: "Cg==", states: [2]state{1: {bundle: []byte("\n")}}, kept: true},
		{name: "a PEM placeholder", states: [2]state{1: {bundle: []byte("-----BEGIN CERTIFICATE-----\n...\n-----END CERTIFICATE-----\n")}}, kept: true},
		{name: "a long placeholder", states: [2]state{1: {bundle: bytes.Repeat([]byte("replace me "), 100)}}, kept: true},
		{name: "a large old bundle", states: [2]state{{bundle: large}}, kept: true},
		{name: "a url", states: [2]state{{client: url}, {client: url}}, kept: true, except: "APIService"},
		{name: "certlet.dev/inject", states: same(`certlet.dev/inject: "true"`), kept: true},
		{name: "certlet.dev/inject of an issuer", states: same(`certlet.dev/inject: CertletClusterIssuer/default`), kept: true},
		{name: "inject-ca-from", states: same(`cert-manager.io/inject-ca-from: a/b`), kept: true},
		{name: "inject-ca-from-secret", states: same(`cert-manager.io/inject-ca-from-secret: a/b`), kept: true},
		{name: "inject-apiserver-ca", states: same(`cert-manager.io/inject-apiserver-ca: "true"`), kept: true},
		{name: "another annotation changes", states: [2]state{1: {annotations: guardedAnnotation + `, certlet.dev/issuer: Issuer/a`}}, kept: true},
		{name: "handed to certlet", states: [2]state{{annotations: "-"}}, kept: true},

		{name: "a new bundle", states: [2]state{1: {bundle: other}}},
		{name: "a new bundle at offset 1", states: [2]state{1: {bundle: append([]byte("\n"), other...)}}},
		{name: "a new bundle at offset 2", states: [2]state{1: {bundle: append([]byte("#\n"), other...)}}},
		{name: "a large new bundle", states: [2]state{1: {bundle: large}}},
		{name: "an old placeholder", states: [2]state{{bundle: []byte("\n")}}, except: "CustomResourceDefinition"},
		{name: "no annotation", states: same("-")},
		{name: "injection turned off", states: same(`certlet.dev/inject: "false"`)},
		{name: "another issuer", states: [2]state{{annotations: `certlet.dev/inject: CertletClusterIssuer/a`}, {annotations: `certlet.dev/inject: CertletClusterIssuer/b`}}},
		{name: "OpenShift's annotation", states: same(openShift)},
		{name: "annotation removed", states: [2]state{1: {annotations: "-"}}},
		{name: "annotation changed", states: [2]state{1: {annotations: `certlet.dev/serving-secret: other`}}},
		{name: "annotation added", states: [2]state{1: {annotations: guardedAnnotation + `, cert-manager.io/inject-ca-from: a/b`}}},
		{name: "handed to cainjector", states: [2]state{{annotations: "-"}, {annotations: `cert-manager.io/inject-ca-from: a/b`}}},
		{name: "handed over and moved", states: [2]state{{annotations: "-"}, {client: `service: {namespace: absent, name: other}`}}},
		{name: "another namespace", states: [2]state{1: {client: `service: {namespace: other, name: webhook}`}}},
		{name: "another port", states: [2]state{1: {client: `service: {namespace: absent, name: webhook, port: 8443}`}}},
		{name: "another url", states: [2]state{{client: url}, {client: `url: "https://other.invalid"`}}, except: "APIService"},
		{name: "insecureSkipTLSVerify", states: [2]state{1: {client: guardedService + `, insecureSkipTLSVerify: true`}}, except: "WebhookConfiguration|CustomResourceDefinition"},
	} {
		for _, kind := range harness.TargetKinds {
			if tc.except != "" && regexp.MustCompile(tc.except).MatchString(kind) {
				continue
			}
			t.Run(tc.name+"/"+kind, func(t *testing.T) {
				render := func(s state) *unstructured.Unstructured {
					target := harness.Target{Kind: kind, Group: group(kind), Annotations: cmp.Or(s.annotations, guardedAnnotation), Client: cmp.Or(s.client, guardedService)}
					if s.annotations == "-" {
						target.Annotations = ""
					}
					if s.bundle == nil {
						return target.Render(t, "")
					}
					return target.Render(t, caBundleField(s.bundle))
				}
				before, after := tc.states[0], tc.states[1]
				if before.bundle == nil {
					before.bundle = old
				}
				want := after.bundle
				if tc.kept {
					want = before.bundle
				}
				// By way of no annotation, or the guard would keep the previous row's bundle.
				harness.Must(t, cluster.SyncByReplace(render(state{"-", before.client, before.bundle})))
				harness.Must(t, cluster.SyncByReplace(render(before)))
				written := render(after)
				harness.Must(t, cluster.SyncByReplace(written))
				if got := caBundlesOf(t, written)[0]; got != string(want) {
					t.Errorf("got the bundle %.60q (%d bytes), want %.60q (%d bytes)", got, len(got), want, len(want))
				}
			})
		}
	}
}

func TestGuardMatchesWebhooksByName(t *testing.T) {
	t.Parallel()
	cluster := judges(t)
	target := harness.Target{Kind: "MutatingWebhookConfiguration", Group: "names.guard.test", Annotations: guardedAnnotation, Client: guardedService}
	render := func(webhooks []string) *unstructured.Unstructured {
		object := target.Render(t, "")
		object.Object["webhooks"] = harness.Decode(t, "apiVersion: v1\nkind: Webhooks\nwebhooks: ["+strings.Join(webhooks, ", ")+"]")[0].Object["webhooks"]
		return object
	}
	var before, after, want []string
	for i := range 200 {
		name, bundle := fmt.Sprint("hook", i), harness.NewCA(t, "old", time.Hour).CertPEM
		before = append(before, target.Webhook(name, guardedService+", "+caBundleField(bundle)))
		clientConfig := guardedService
		switch i {
		case 0: // replaced by a webhook of another name
			name, bundle = "added", nil
		case 1: // moved
			clientConfig, bundle = `service: {namespace: absent, name: other}`, nil
		case 2: // brings its own
			bundle = harness.NewCA(t, "own", time.Hour).CertPEM
			clientConfig += ", " + caBundleField(bundle)
		}
		after, want = append(after, target.Webhook(name, clientConfig)), append(want, string(bundle))
	}
	slices.Reverse(after)
	slices.Reverse(want)

	cluster.Create(t, render(before))
	written := render(after)
	cluster.DeleteAtEnd(t, written)
	harness.Must(t, cluster.SyncByReplace(written))
	if !slices.Equal(caBundlesOf(t, written), want) {
		t.Error("the webhooks do not have the bundles that they had under their names")
	}

	// Neither losing the last webhook nor gaining the first trips an expression.
	harness.Must(t, cluster.SyncByReplace(render(nil)))
	harness.Must(t, cluster.SyncByReplace(render(after[:1])))
}
