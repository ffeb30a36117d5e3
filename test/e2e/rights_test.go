package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/install"
	"github.com/certlet/certlet/test/harness"
)

// An attempt is a write in a dry run, which RBAC and the API server's own validation let through.
type attempt struct {
	what string
	send func() error
	// refusal is a part of the policy's message, or empty if the policy must allow the write.
	refusal string
}

// attempts are grouped by the name of the policy that judges them.
type attempts map[string][]attempt

func (a attempt) judgedBy(policy string) error {
	err := a.send()
	switch text := fmt.Sprint(err); {
	case a.refusal == "" && err != nil:
		return fmt.Errorf("%s: got %.600s, want it allowed", a.what, text)
	case a.refusal != "" && (!strings.Contains(text, "'"+policy+"'") || !strings.Contains(text, a.refusal)):
		return fmt.Errorf("%s: got %.600s, want %s to refuse it with %q", a.what, text, policy, a.refusal)
	default:
		return nil
	}
}

// want first waits for each policy's first refusal, since the API server takes a second to follow a change.
func (all attempts) want(t *testing.T, outcome func(attempt) attempt) {
	t.Helper()
	for policy, list := range all {
		first := outcome(list[slices.IndexFunc(list, func(a attempt) bool { return a.refusal != "" })])
		harness.Eventually(t, "the API server to follow "+policy, func() error { return first.judgedBy(policy) })
		for _, a := range list {
			if err := outcome(a).judgedBy(policy); err != nil {
				t.Error(err)
			}
		}
	}
}

func asListed(a attempt) attempt { return a }

func asAllowed(a attempt) attempt {
	a.refusal = ""
	return a
}

// dryRunAs returns a client with a real token of the ServiceAccount.
func dryRunAs(t *testing.T, cluster *harness.Cluster, namespace, account string) client.Client {
	t.Helper()
	return client.NewDryRunClient(harness.NewClient(t, cluster.ServiceAccountConfig(t, namespace, account)))
}

// The steps share a cluster, and each builds on the one before.
func TestRights(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, harness.Options{NoControllers: true})
	for _, namespace := range []string{"shop", "billing", "depot", "unserved"} {
		cluster.Kubectl(t, "create", "namespace", namespace).Must(t)
	}
	cluster.Install(t, "--install-crds=false", "--namespaces=shop")
	certlet, targets := dryRunAs(t, cluster, "certlet", "certlet"), newTargetBench(t, cluster)
	all := attempts{
		"certlet-targets": slices.Concat(targets.injections(t, certlet), targets.otherChanges(t, certlet), targets.crdChanges(t, certlet, "")),
		"certlet-account": accountAttempts(t, cluster, certlet),
		"certlet-adopt":   adoptAttempts(t, cluster),
	}

	createCRD := authorizationv1.ResourceAttributes{Verb: "create", Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions", Name: certificatesCRD}

	steps(t, step{"with --install-crds=false certlet neither creates nor upgrades a CRD", func(t *testing.T) {
		attempts{"certlet-targets": targets.crdChanges(t, certlet, "does not install")}.want(t, asListed)
		wantAccess(t, cluster, harness.CertletUser, false, createCRD)
	}}, step{"the policies allow and refuse what they should", func(t *testing.T) {
		cluster.CLI(t, "install", "--wait=false", "--install-crds").Must(t)
		wantAccess(t, cluster, harness.CertletUser, true, createCRD)
		cluster.Kubectl(t, "delete", "crds", "issuers.cert-manager.io", "clusterissuers.cert-manager.io", "certificaterequests.cert-manager.io").Must(t)
		all.want(t, asListed)
		harness.Must(t, install.ApplyCRDs(t.Context(), certlet, true)) // creates three, and adopts the one that was left
	}}, step{"certlet injects into the largest targets", func(t *testing.T) {
		attempts{"certlet-targets": targets.largest(t, certlet)}.want(t, asListed)
	}}, step{"without the bindings everything is let through", func(t *testing.T) {
		cluster.Kubectl(t, "delete", "validatingadmissionpolicybindings", "certlet-targets", "certlet-account", "certlet-adopt").Must(t)
		all.want(t, asAllowed)
	}}, step{"the chart binds the account of its own namespace, which in plugin mode upgrades no CRD", func(t *testing.T) {
		cluster.CLI(t, "uninstall", "--yes").Must(t)
		cluster.Helm(t, "install", "tls", harness.Checkout.Chart(), "--namespace=pki", "--create-namespace", "--take-ownership", "--force-conflicts",
			"--set=mode=plugin").Must(t)
		certlet := dryRunAs(t, cluster, "pki", "certlet")
		attempts{
			"certlet-targets": slices.Concat(targets.injections(t, certlet), targets.crdChanges(t, certlet, "does not install")),
			"certlet-account": append(secretAttempts(t, certlet),
				deleting(t, certlet, objectOf(t, "v1", "Secret", `metadata: {namespace: pki, name: sh.helm.release.v1.tls.v1}`), helmRecord)),
		}.want(t, asListed)
	}}, step{"Helm takes no Secret for a record by its labels alone", func(t *testing.T) {
		cluster.Create(t, objectOf(t, "v1", "Secret", `metadata: {namespace: pki, name: leaf,
			labels: {owner: helm, name: tls, status: deployed, version: "2"}}, data: {tls.crt: e30=}`))
		history := cluster.Helm(t, "history", "tls", "--namespace=pki", "--output=json").Must(t)
		wantEqual(t, "the number of revisions", strings.Count(history, `"revision"`), 1)
	}})
}

func TestDocumentedPatchFollowsARenamedAccount(t *testing.T) {
	t.Parallel()
	built := kustomizeExample(t, "system:serviceaccount:pki:")
	renamed := 0
	for identity, object := range built {
		if object.GetKind() != "ValidatingAdmissionPolicy" {
			continue
		}
		for _, condition := range rendered[admissionv1.ValidatingAdmissionPolicy](t, built, identity).Spec.MatchConditions {
			if strings.Contains(condition.Expression, harness.CertletUser) {
				t.Errorf("%s still names %s", identity, harness.CertletUser)
			}
			renamed += strings.Count(condition.Expression, "'system:serviceaccount:pki:certlet'")
		}
	}
	if renamed == 0 || built["ServiceAccount pki/certlet"] == nil {
		t.Errorf("%d policies name the account pki/certlet, which is %v", renamed, built["ServiceAccount pki/certlet"])
	}
}
