package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/install"
	"github.com/certlet/certlet/test/harness"
)

const certificatesCRD = "certificates.cert-manager.io"

// wantOutput checks a command's exit code and that its standard error has every part.
func wantOutput(t *testing.T, result harness.Result, code int, parts ...string) {
	t.Helper()
	if result.Code != code || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(result.Stderr, part) }) {
		t.Fatalf("want exit code %d and %q, got %s", code, parts, result)
	}
}

// wantAccess waits until the API server's answer to `kubectl auth can-i` is want.
func wantAccess(t *testing.T, cluster *harness.Cluster, user string, want bool, action authorizationv1.ResourceAttributes) {
	t.Helper()
	harness.Eventually(t, "the rights of "+user, func() error {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: &action}}
		cluster.Create(t, review)
		if review.Status.Allowed != want {
			return fmt.Errorf("allowed is %t for %+v", !want, action)
		}
		return nil
	})
}

func installedArgs(t *testing.T, cluster *harness.Cluster) string {
	t.Helper()
	return strings.Join(harness.Get[appsv1.Deployment](t, cluster, "certlet", "certlet").Spec.Template.Spec.Containers[0].Args, " ")
}

// The steps share a cluster, and each builds on the one before.
func TestInstall(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, harness.Options{})
	hasGuard := cluster.MutatingPolicyVersion != ""
	approve := authorizationv1.ResourceAttributes{Verb: "approve", Group: "cert-manager.io", Resource: "signers", Name: "certletissuers.certlet.dev/*"}
	readSecrets := func(namespace string) authorizationv1.ResourceAttributes {
		return authorizationv1.ResourceAttributes{Verb: "list", Resource: "secrets", Namespace: namespace}
	}
	run := func(t *testing.T, args ...string) harness.Result {
		return cluster.CLI(t, append([]string{"install", "--wait=false"}, args...)...)
	}
	steps(t, step{"bad input and a dry run change nothing", func(t *testing.T) {
		wantOutput(t, run(t, "--namespaces=absent"), 1, `no namespace "absent"`)
		wantOutput(t, run(t, "--namespaces=Not_A_Name"), 1, "want a namespace's name")
		wantOutput(t, run(t, "--cert-manager-service-account=x"), 1, "NAMESPACE/NAME")
		wantOutput(t, run(t, "--image="), 1, "--image")
		wantOutput(t, run(t, "plugin"), 1, "takes no arguments")
		wantOutput(t, run(t, "--", "--injcet=always"), 1, "unknown flag")
		wantOutput(t, run(t, "--", "--mode=plugin"), 1, "give it before --")
		wantOutput(t, run(t, "--", "--certificate-requests=never"), 1, "--certificate-requests")
		wantOutput(t, run(t, "--kubeconfig", cluster.WriteKubeconfig(t, cluster.ConfigAs("nobody"))), 1, "forbidden")
		var kinds []string
		for _, object := range harness.Decode(t, run(t, "--dry-run").Must(t)) {
			kinds = append(kinds, object.GetKind())
		}
		if !slices.Contains(kinds, "Deployment") || slices.Contains(kinds, "MutatingAdmissionPolicy") != hasGuard {
			t.Errorf("the dry run printed only %q", kinds)
		}
		harness.Must(t, cluster.Writes(t).Where(func(w harness.Write) bool { return strings.Contains(w.Name, "cert") && w.Verb == "patch" }).AtMost(0))
	}}, step{"a controller that does not start is a failure", func(t *testing.T) {
		wantOutput(t, run(t), 0, "mode: auto", "cert-manager's CRDs: 4 created")
		wantOutput(t, run(t, "--wait", "--timeout=1s"), 1, "gave up waiting for the controller")
	}}, step{"a second run changes nothing", func(t *testing.T) {
		harness.UpdateStatus(t, cluster, "certlet", "certlet", func(d *appsv1.Deployment) {
			d.Status = appsv1.DeploymentStatus{ObservedGeneration: d.Generation, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: 1, AvailableReplicas: 1}
		})
		start := time.Now()
		result := run(t, "--wait")
		wantOutput(t, result, 0, "the controller is running")
		if strings.Contains(result.Stderr, "created") || strings.Contains(result.Stderr, "updated") || strings.Contains(result.Stderr, "removed") {
			t.Errorf("%s", result)
		}
		harness.Must(t, install.ApplyCRDs(t.Context(), cluster.Client, false))
		harness.Must(t, cluster.Writes(t).Since(start).To("customresourcedefinitions", "", certificatesCRD).AtMost(0))
	}}, step{"the pod is restricted", func(t *testing.T) {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "certlet", Name: "probe"},
			Spec:       harness.Get[appsv1.Deployment](t, cluster, "certlet", "certlet").Spec.Template.Spec,
		}
		harness.Must(t, cluster.Client.Create(t.Context(), pod.DeepCopy(), client.DryRunAll))
		pod.Spec.SecurityContext = nil
		if err := cluster.Client.Create(t.Context(), pod, client.DryRunAll); err == nil {
			t.Error("the namespace admits a pod that may run as root")
		}
	}}, step{"editors get cert-manager's rights and no more", func(t *testing.T) {
		cluster.Kubectl(t, "create", "rolebinding", "editor", "--clusterrole=edit", "--user=editor").Must(t)
		action := authorizationv1.ResourceAttributes{Namespace: "default", Verb: "create", Group: "certlet.dev", Resource: "certletissuers"}
		wantAccess(t, cluster, "editor", true, action)
		action.Group, action.Resource = "cert-manager.io", "certificaterequests"
		wantAccess(t, cluster, "editor", true, action)
		action.Verb, action.Subresource = "update", "status"
		wantAccess(t, cluster, "editor", false, action)
	}}, step{"the controller may create cert-manager's CRDs and no other", func(t *testing.T) {
		crd := harness.Get[apiextensionsv1.CustomResourceDefinition](t, cluster, "", certificatesCRD)
		cluster.Delete(t, crd)
		cluster.WaitGone(t, crd)
		harness.Must(t, install.ApplyCRDs(t.Context(), cluster.As(t, harness.CertletUser), false))
		harness.Get[apiextensionsv1.CustomResourceDefinition](t, cluster, "", certificatesCRD)
		wantAccess(t, cluster, harness.CertletUser, false, authorizationv1.ResourceAttributes{
			Verb: "create", Group: apiextensionsv1.GroupName, Resource: "customresourcedefinitions", Name: "widgets.example.com",
		})
	}}, step{"someone else's CRD stays until it is adopted", func(t *testing.T) {
		description := func() string {
			return harness.Get[apiextensionsv1.CustomResourceDefinition](t, cluster, "", certificatesCRD).Spec.Versions[0].Schema.OpenAPIV3Schema.Description
		}
		harness.Update(t, cluster, "", certificatesCRD, func(crd *apiextensionsv1.CustomResourceDefinition) {
			crd.Labels["app.kubernetes.io/managed-by"] = "Helm"
			crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Description = "theirs"
		})
		wantOutput(t, run(t), 0, "1 left to another owner", "--adopt-crds")
		harness.Must(t, install.ApplyCRDs(t.Context(), cluster.Client, false))
		if got := description(); got != "theirs" {
			t.Fatalf("their CRD was overwritten: its description is %q", got)
		}
		wantOutput(t, run(t, "--adopt-crds"), 0, "cert-manager's CRDs: 1 updated")
		if got := description(); got != "" {
			t.Fatalf("the CRD was not adopted: its description is %q", got)
		}
	}}, step{"--namespaces takes cluster-wide Secrets away, and an upgrade keeps that", func(t *testing.T) {
		wantAccess(t, cluster, harness.CertletUser, true, readSecrets(""))
		run(t, "--namespaces=default", "--cert-manager-service-account=pki/cm", "--", "--inject=always").Must(t)
		run(t, "--image=registry.example.com/certlet:next").Must(t)
		if got, want := installedArgs(t, cluster), "run --mode=auto --namespaces=certlet,default --inject=always"; got != want {
			t.Errorf("got arguments %q, want %q", got, want)
		}
		wantAccess(t, cluster, harness.CertletUser, false, readSecrets("kube-system"))
		wantAccess(t, cluster, harness.CertletUser, true, readSecrets("default"))
		wantAccess(t, cluster, "system:serviceaccount:pki:cm", true, approve)
		wantAccess(t, cluster, "system:serviceaccount:cert-manager:cert-manager", false, approve)

		run(t, "--namespaces=", "--").Must(t)
		if got, want := installedArgs(t, cluster), "run --mode=auto"; got != want {
			t.Errorf("got arguments %q, want %q", got, want)
		}
		if left := cluster.Kubectl(t, "get", "roles,rolebindings", "-o=name").Must(t); strings.Contains(left, "certlet") {
			t.Errorf("left behind:\n%s", left)
		}
	}}, step{"beside cert-manager it is a plugin that cannot approve", func(t *testing.T) {
		wantAccess(t, cluster, harness.CertletUser, true, approve)
		cluster.Apply(t, "kube-public", `
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: cert-manager-controller}
spec: {holderIdentity: them, leaseDurationSeconds: 3600, renewTime: "`+time.Now().UTC().Format(metav1.RFC3339Micro)+`"}`)
		wantOutput(t, run(t, "--dry-run"), 0, "mode: auto") // a Lease elsewhere does not count
		wantOutput(t, run(t, "--", "-v", "1", "--cert-manager-lease-namespaces", "kube-public"), 0, "mode: plugin")
		wantOutput(t, run(t), 0, "mode: plugin")
		wantOutput(t, cluster.CLI(t, "uninstall", "--purge", "--dry-run"), 0, "cert-manager uses them")
		if got, want := installedArgs(t, cluster), "run --mode=plugin -v 1 --cert-manager-lease-namespaces kube-public"; got != want {
			t.Errorf("got arguments %q, want %q", got, want)
		}
		wantAccess(t, cluster, harness.CertletUser, false, approve)
		left := cluster.Kubectl(t, "get", "validatingadmissionpolicies", "-o=jsonpath={.items[*].metadata.name}").Must(t)
		wantEqual(t, "the validating policies", left, "certlet-account certlet-adopt certlet-targets")
		if hasGuard && (!cluster.Exists(t, cluster.MutatingPolicyBinding("certlet-ca-bundle-guard")) || cluster.Exists(t, cluster.MutatingPolicyBinding("certlet-identity"))) {
			t.Error("want the guard, and no policy on identity")
		}
	}}, step{"Helm's install is not touched", func(t *testing.T) {
		cluster.Kubectl(t, "label", "--overwrite", "clusterrole/certlet-cluster", "app.kubernetes.io/managed-by=Helm").Must(t)
		wantOutput(t, run(t), 1, "managed by Helm")
		wantOutput(t, cluster.CLI(t, "uninstall", "--yes"), 1, "managed by Helm")
	}})
}

type step struct {
	name string
	run  func(*testing.T)
}

// steps runs subtests in order, up to the first that fails.
func steps(t *testing.T, all ...step) {
	t.Helper()
	for _, step := range all {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}
