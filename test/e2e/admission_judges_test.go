package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/certlet/certlet/test/harness"
)

// A judge is a part of admission. In the cluster of judges, each acts only in
// namespaces that carry its name as a label.
type judge string

const (
	byPolicies judge = "validation" // config/policy/validation
	byIdentity judge = "identity"   // config/policy/identity
	// byReadable is the policy certlet-readable alone. Those that fail open may stumble over what it refuses.
	byReadable judge = "readable"
	byWebhook  judge = "webhook" // cert-manager's real webhook
)

func (j judge) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{string(j): "on"}}
}

// refused returns nil if err is this judge's refusal, and not the schema's or an outage.
func (j judge) refused(err error) error {
	mark := "ValidatingAdmissionPolicy 'certlet-"
	if j == byWebhook {
		mark = `admission webhook "webhook.cert-manager.io" denied`
	}
	if err == nil {
		return fmt.Errorf("%s accepted it", j)
	}
	if !strings.Contains(err.Error(), mark) {
		return fmt.Errorf("want a refusal by %s, got: %w", j, err)
	}
	return nil
}

// want checks an answer. An empty reason wants acceptance; otherwise a policy
// must give that reason, while the webhook has words of its own.
func (j judge) want(t *testing.T, err error, reason string) {
	t.Helper()
	if reason == "" {
		if err != nil {
			t.Errorf("%s refused it: %v", j, err)
		}
	} else if problem := j.refused(err); problem != nil {
		t.Error(problem)
	} else if j != byWebhook && !strings.Contains(err.Error(), reason) {
		t.Errorf("want the reason %q, got: %v", reason, err)
	}
}

// judges is a cluster with admission and no controller, so that whatever
// happens to an object is the work of admission. Every policy in it fails closed.
var judges = lazyCluster(func(t harness.T) *harness.Cluster {
	cluster := harness.StartCluster(t, harness.Options{NoControllers: true})
	// The policies come before the CRDs, as they may in an install.
	applyStrictGuard(t, cluster)
	for _, j := range []judge{byIdentity, byPolicies} {
		objects := cluster.StrictPolicies(t, "policy/"+string(j))
		for _, object := range objects {
			if strings.HasSuffix(object.GetKind(), "Binding") {
				harness.Must(t, unstructured.SetNestedStringMap(object.Object, j.selector().MatchLabels, "spec", "matchResources", "namespaceSelector", "matchLabels"))
			}
		}
		cluster.ApplyObjects(t, "", objects...)
	}
	cluster.Create(t, &admissionregistrationv1.ValidatingAdmissionPolicyBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "readable-alone"},
		Spec: admissionregistrationv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName: "certlet-readable", ValidationActions: []admissionregistrationv1.ValidationAction{admissionregistrationv1.Deny},
			MatchResources: &admissionregistrationv1.MatchResources{NamespaceSelector: byReadable.selector()},
		},
	})
	startJudgeWebhook(t, cluster)

	for _, j := range []judge{byPolicies, byReadable, byWebhook} {
		namespace := judgedBy(t, cluster, j)
		harness.Eventually(t, string(j)+" to judge", func() error {
			return j.refused(cluster.Client.Create(context.Background(), manifest(t, "CertificateRequest", namespace, `request: aGk=, duration: 90d`), client.DryRunAll))
		})
	}
	if cluster.MutatingPolicyVersion == "" {
		return cluster
	}
	namespace := judgedBy(t, cluster, byIdentity)
	harness.Eventually(t, "a request's identity to be filled in", func() error {
		request := manifest(t, "CertificateRequest", namespace, "")
		if err := cluster.Client.Create(context.Background(), request, client.DryRunAll); err != nil {
			return err
		}
		if _, found, _ := unstructured.NestedStringSlice(request.Object, "spec", "groups"); !found {
			return errors.New("it is blank")
		}
		return nil
	})
	return cluster
})

func startJudgeWebhook(t harness.T, cluster *harness.Cluster) {
	// cainjector is needed only until the webhook has its CA.
	cluster.InstallCertManager(t, "--set=replicaCount=0").Injector.Stop(t)
	harness.Update(t, cluster, "", "cert-manager-webhook", func(c *admissionregistrationv1.ValidatingWebhookConfiguration) {
		c.Webhooks[0].NamespaceSelector = byWebhook.selector()
	})
	harness.Update(t, cluster, "", "cert-manager-webhook", func(c *admissionregistrationv1.MutatingWebhookConfiguration) {
		c.Webhooks[0].NamespaceSelector = byWebhook.selector()
	})
}

// judgedBy creates a namespace in which only these judges act.
func judgedBy(t harness.T, cluster *harness.Cluster, js ...judge) string {
	t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "judged-", Labels: map[string]string{}}}
	for _, j := range js {
		namespace.Labels[string(j)] = "on"
	}
	cluster.Create(t, namespace)
	return namespace.Name
}

// eachJudge runs a test once under the policies and once under the real webhook.
func eachJudge(t *testing.T, test func(t *testing.T, cluster *harness.Cluster, j judge, namespace string)) {
	t.Helper()
	cluster := judges(t)
	for _, j := range []judge{byPolicies, byWebhook} {
		t.Run(string(j), func(t *testing.T) { test(t, cluster, j, judgedBy(t, cluster, j)) })
	}
}

// manifest returns a valid object of one of cert-manager's kinds with fields,
// in YAML's flow style, in place of those of its spec. An Issuer has no others.
func manifest(t harness.T, kind, namespace, fields string) *unstructured.Unstructured {
	t.Helper()
	base := map[string]string{
		"Certificate":        `secretName: tls, issuerRef: {name: ca}, dnsNames: [app.test]`,
		"CertificateRequest": `issuerRef: {name: ca}, request: ` + plainCSR(),
	}[kind]
	decode := func(spec string) *unstructured.Unstructured {
		return harness.Decode(t, "apiVersion: cert-manager.io/v1\nkind: "+kind+"\nspec: {"+spec+"}")[0]
	}
	object := decode(base)
	spec, _, _ := unstructured.NestedMap(decode(fields).Object, "spec")
	for field, value := range spec {
		harness.Must(t, unstructured.SetNestedField(object.Object, value, "spec", field))
	}
	object.SetNamespace(namespace)
	object.SetGenerateName("object-")
	return object
}

// mergePatch is a JSON merge patch written in YAML's flow style.
func mergePatch(t *testing.T, fields string) client.Patch {
	t.Helper()
	patch, err := yaml.YAMLToJSON([]byte("{" + fields + "}"))
	harness.Must(t, err)
	return client.RawPatch(types.MergePatchType, patch)
}

// requester returns the client of a new user who may do anything to
// CertificateRequests, and approve for these signers.
func requester(t *testing.T, cluster *harness.Cluster, signers ...string) (string, client.Client) {
	t.Helper()
	role := &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "requester-"},
		Rules: []rbacv1.PolicyRule{{
			APIGroups: []string{"cert-manager.io"}, Resources: []string{"certificaterequests", "certificaterequests/status"}, Verbs: []string{"*"},
		}},
	}
	if len(signers) > 0 {
		role.Rules = append(role.Rules, rbacv1.PolicyRule{
			APIGroups: []string{"cert-manager.io"}, Resources: []string{"signers"}, Verbs: []string{"approve"}, ResourceNames: signers,
		})
	}
	cluster.Create(t, role)
	cluster.Create(t, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: role.Name},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: role.Name}},
	})
	user := cluster.As(t, role.Name, "team")
	harness.Eventually(t, "the role to take effect", func() error {
		return user.List(t.Context(), &cmapi.CertificateRequestList{}, client.InNamespace("default"))
	})
	return role.Name, user
}
