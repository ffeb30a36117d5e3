package e2e

import (
	"fmt"
	"strings"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/test/harness"
)

func TestAdmissionKeepsARequestImmutable(t *testing.T) {
	t.Parallel()
	eachJudge(t, func(t *testing.T, cluster *harness.Cluster, j judge, namespace string) {
		request := manifest(t, "CertificateRequest", namespace, `duration: 24h, isCA: false, issuerRef: {name: ca, kind: ""}`)
		request.SetAnnotations(map[string]string{cmapi.CertificateNameKey: "app"})
		cluster.Create(t, request)
		for patch, reason := range map[string]string{
			`metadata: {labels: {a: b}, annotations: {venafi.cert-manager.io/pickup-id: "1"}}`: "",
			`spec: {duration: 1440m, isCA: null}`:                                              "",

			`spec: {duration: 25h}`:                    "a change to duration",
			`spec: {duration: null}`:                   "a change to duration",
			`spec: {request: aGk=}`:                    "a change to request",
			`spec: {isCA: true, usages: [cert sign]}`:  "a change to usages and isCA",
			`spec: {issuerRef: {name: other}}`:         "a change to issuerRef",
			`spec: {issuerRef: {kind: ClusterIssuer}}`: "a change to issuerRef",
			`spec: {username: abc, uid: "123"}`:        "a change to username and uid",
			`spec: {groups: [admins]}`:                 "a change to groups",
			`spec: {extra: {scope: [all]}}`:            "a change to extra",
			`spec: null`:                               "a change to request",

			`metadata: {annotations: {cert-manager.io/certificate-name: other}}`:    `a change to "cert-manager.io/certificate-name"`,
			`metadata: {annotations: null}`:                                         `a change to "cert-manager.io/certificate-name"`,
			`metadata: {annotations: {cert-manager.io/private-key-secret-name: s}}`: "metadata.annotations",
			`metadata: {annotations: {acme.cert-manager.io/order: o}}`:              "metadata.annotations",
		} {
			t.Run(patch, func(t *testing.T) {
				j.want(t, cluster.Client.Patch(t.Context(), request.DeepCopy(), mergePatch(t, patch), client.DryRunAll), reason)
			})
		}
		// A typed client rewrites the duration and drops the empty fields.
		harness.Update(t, cluster, namespace, request.GetName(), func(r *cmapi.CertificateRequest) { r.Labels = map[string]string{"a": "b"} })
	})
}

const forged = `username: admin, uid: "1", groups: ["system:masters"], extra: {scope: [all]}`

func TestAdmissionRefusesAForgedIdentity(t *testing.T) {
	t.Parallel()
	cluster := judges(t)
	name, user := requester(t, cluster)
	namespace := judgedBy(t, cluster, byPolicies)
	own := `username: ` + name + `, groups: ["system:authenticated", team]`
	const reason = "not that of the requester"
	for fields, reason := range map[string]string{
		``:                                    "",
		`username: "", groups: [], extra: {}`: "",
		`username: "system:unrecorded"`:       "",
		`username: "system:unrecorded", groups: [team]`: reason,
		own:                             "",
		forged:                          reason,
		`groups: ["system:masters"]`:    reason,
		`extra: {scope: [all]}`:         reason,
		own + `, uid: "1"`:              reason,
		own + `, extra: {scope: [all]}`: reason,
		`username: ` + name + `, groups: ["system:authenticated", team, admins]`: reason,
		`username: ` + name + `, groups: ["system:authenticated"]`:               reason,
	} {
		t.Run(fields, func(t *testing.T) {
			byPolicies.want(t, user.Create(t.Context(), manifest(t, "CertificateRequest", namespace, fields), client.DryRunAll), reason)
		})
	}
}

func TestIdentityIsOverwrittenAsByTheWebhook(t *testing.T) {
	t.Parallel()
	cluster := judges(t)
	name, user := requester(t, cluster)
	// A ServiceAccount has a uid and extra fields; the user has neither.
	home := judgedBy(t, cluster)
	cluster.Apply(t, home, `
apiVersion: v1
kind: ServiceAccount
metadata: {name: robot}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: $NAMESPACE}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: `+name+`}
subjects: [{kind: ServiceAccount, namespace: $NAMESPACE, name: robot}]`)
	robot := harness.NewClient(t, cluster.ServiceAccountConfig(t, home, "robot"))
	harness.Eventually(t, "the role to take effect", func() error { return robot.List(t.Context(), &cmapi.CertificateRequestList{}) })

	for username, creator := range map[string]client.Client{name: user, "system:serviceaccount:" + home + ":robot": robot} {
		create := func(fields string, js ...judge) cmapi.CertificateRequestSpec {
			request := manifest(t, "CertificateRequest", judgedBy(t, cluster, js...), fields)
			harness.Must(t, creator.Create(t.Context(), request))
			return harness.Get[cmapi.CertificateRequest](t, cluster, request.GetNamespace(), request.GetName()).Spec
		}
		want := create(forged, byWebhook)
		if want.Username != username {
			t.Fatalf("the webhook wrote the name %q, want %q", want.Username, username)
		}
		for _, got := range []cmapi.CertificateRequestSpec{
			create("", byIdentity, byPolicies),
			create(forged, byIdentity, byPolicies),
			create(forged, byWebhook, byPolicies),
			create(forged, byIdentity, byWebhook, byPolicies),
		} {
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("for %s (-webhook +policies):\n%s", username, diff)
			}
		}
	}
}

func decision(conditions ...string) string {
	return `status: {conditions: [{` + strings.Join(conditions, "}, {") + `}]}`
}

const (
	approvedCondition = `type: Approved, status: "True"`
	deniedCondition   = `type: Denied, status: "True"`
	pendingCondition  = `type: Ready, status: "False", reason: Pending`
)

func TestAdmissionMakesADecisionFinal(t *testing.T) {
	t.Parallel()
	eachJudge(t, func(t *testing.T, cluster *harness.Cluster, j judge, namespace string) {
		request := manifest(t, "CertificateRequest", namespace, "")
		cluster.Create(t, request)
		write := func(writer client.Client, status, reason string) {
			t.Helper()
			j.want(t, writer.Status().Patch(t.Context(), request.DeepCopy(), mergePatch(t, status)), reason)
		}
		const approval = approvedCondition + `, reason: Policy, message: "", lastTransitionTime: "2030-01-01T02:00:00+02:00"`
		_, signer := requester(t, cluster)

		write(signer, decision(pendingCondition), "")
		write(cluster.Client, decision(`type: Approved, status: "False"`), "want True")
		write(cluster.Client, decision(approvedCondition, deniedCondition), "more than one decision")
		write(cluster.Client, decision(approval), "")
		write(cluster.Client, decision(approval, deniedCondition), "more than one decision")
		write(cluster.Client, decision(deniedCondition), "changed or removed")
		write(cluster.Client, `status: null`, "changed or removed")
		write(cluster.Client, decision(strings.Replace(approval, "Policy", "Other", 1)), "changed or removed")
		write(cluster.Client, decision(strings.Replace(approval, "2030", "2031", 1)), "changed or removed")

		// A signer needs no right to approve, though its typed client rewrites the approval.
		typed := harness.Get[cmapi.CertificateRequest](t, cluster, namespace, request.GetName())
		typed.Status.Certificate = []byte("issued")
		j.want(t, signer.Status().Update(t.Context(), typed), "")
	})
}

func TestAdmissionRequiresTheApproveVerb(t *testing.T) {
	t.Parallel()
	cluster := judges(t)
	cluster.ApplyConfig(t, "crd/certlet")
	// Neither plural nor scope can be guessed from these kinds.
	for _, crd := range [][3]string{{"Local", "authorities", "Namespaced"}, {"Global", "issuers", "Cluster"}} {
		cluster.Apply(t, "", fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]s.signers.test}
spec:
  group: signers.test
  names: {kind: %[1]s, plural: %[2]s}
  scope: %[3]s
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]`, crd[0], crd[1], crd[2]))
	}

	const mayNot = "may not approve or deny this request"
	eachJudge(t, func(t *testing.T, cluster *harness.Cluster, j judge, namespace string) {
		decide := func(user client.Client, ref, condition string) error {
			request := manifest(t, "CertificateRequest", namespace, `issuerRef: {name: ca, `+ref+`}`)
			cluster.Create(t, request)
			return user.Status().Patch(t.Context(), request, mergePatch(t, decision(condition)))
		}
		_, nobody := requester(t, cluster)
		for _, ref := range []string{
			`group: certlet.dev, kind: CertletIssuer`, `group: certlet.dev, kind: CertletClusterIssuer`,
			`group: signers.test, kind: Local`, `group: signers.test, kind: Global`,
		} {
			harness.Eventually(t, "the new CRDs to be known", func() error {
				if err := decide(cluster.Client, ref, approvedCondition); err != nil {
					return err
				}
				return j.refused(decide(nobody, ref, approvedCondition))
			})
		}

		for _, tc := range []struct{ ref, signer, reason string }{
			{``, "issuers.cert-manager.io/*", ""},
			{``, "issuers.cert-manager.io/NS.ca", ""},
			{`group: "", kind: Issuer`, "issuers.cert-manager.io/NS.ca", ""},
			{``, "issuers.cert-manager.io/ca", mayNot},
			{``, "issuers.cert-manager.io/NS.other", mayNot},
			{``, "clusterissuers.cert-manager.io/*", `named issuers.cert-manager.io/* or "issuers.cert-manager.io/NS.ca"`},
			{`kind: ClusterIssuer`, "clusterissuers.cert-manager.io/ca", ""},
			{`kind: ClusterIssuer`, "clusterissuers.cert-manager.io/NS.ca", mayNot},
			{`group: certlet.dev, kind: CertletIssuer`, "certletissuers.certlet.dev/NS.ca", ""},
			{`group: certlet.dev, kind: CertletClusterIssuer`, "certletclusterissuers.certlet.dev/*", ""},
			{`group: certlet.dev, kind: CertletClusterIssuer`, "certletissuers.certlet.dev/*", mayNot},
			{`group: certlet.dev`, "issuers.certlet.dev/*", "want a kind of issuer that certlet.dev has"},
			{`group: signers.test, kind: Local`, "authorities.signers.test/*", ""},
			{`group: signers.test, kind: Local`, "authorities.signers.test/NS.ca", ""},
			{`group: signers.test, kind: Local`, "authorities.signers.test/ca", mayNot},
			{`group: signers.test, kind: Local`, "issuers.signers.test/*", mayNot},
			{`group: signers.test, kind: Global`, "issuers.signers.test/ca", ""},
			{`group: signers.test, kind: Global`, "issuers.signers.test/NS.ca", mayNot},
			{`group: signers.test`, "issuers.cert-manager.io/*", mayNot},
		} {
			t.Run(tc.ref+" "+tc.signer, func(t *testing.T) {
				expand := strings.NewReplacer("NS", namespace).Replace
				_, user := requester(t, cluster, expand(tc.signer))
				j.want(t, decide(user, tc.ref, approvedCondition), expand(tc.reason))
				j.want(t, decide(user, tc.ref, deniedCondition), expand(tc.reason))
			})
		}

		j.want(t, decide(nobody, `group: signers.test, kind: Local`, pendingCondition), "")
		// The known gap: CEL cannot see that no CRD has a kind.
		absent := map[judge]string{byWebhook: "does not exist", byPolicies: ""}
		j.want(t, decide(nobody, `group: signers.test, kind: Absent`, approvedCondition), absent[j])
	})
}

// An object stored before the policies came must be able to say what is wrong
// with it, to be repaired and to go.
func TestAdmissionLetsStoredInvalidObjectsBe(t *testing.T) {
	t.Parallel()
	cluster := judges(t)
	namespace := judgedBy(t, cluster)
	stored := map[*unstructured.Unstructured]client.Object{
		manifest(t, "Certificate", namespace, `duration: 30m, ipAddresses: [x], issuerRef: {name: ""}`):    &cmapi.Certificate{},
		manifest(t, "Issuer", namespace, `ca: {secretName: "", ocspServers: []}`):                          &cmapi.Issuer{},
		manifest(t, "CertificateRequest", namespace, `request: aGk=, duration: 1h, issuerRef: {name: ""}`): &cmapi.CertificateRequest{},
		manifest(t, "Certificate", namespace, `duration: 90d`):                                             &unstructured.Unstructured{},
	}
	for object := range stored {
		object.SetFinalizers([]string{"example.com/hold"})
		cluster.Create(t, object)
	}
	broken := manifest(t, "Certificate", namespace, `duration: 90d`)
	cluster.Create(t, broken)
	harness.Update(t, cluster, "", namespace, func(n *corev1.Namespace) { n.Labels[string(byPolicies)] = "on" })
	harness.Eventually(t, "the policies to judge", func() error {
		return byPolicies.refused(cluster.Client.Patch(t.Context(), broken.DeepCopy(), mergePatch(t, `spec: {duration: 5m}`), client.DryRunAll))
	})
	harness.Must(t, cluster.Client.Patch(t.Context(), broken, mergePatch(t, `spec: {duration: 2160h}`)))

	for object, typed := range stored {
		harness.Must(t, cluster.Client.Patch(t.Context(), object, mergePatch(t, `metadata: {labels: {a: b}}`)))
		harness.Must(t, cluster.Client.Status().Patch(t.Context(), object, mergePatch(t, decision(pendingCondition))))
		cluster.Delete(t, object)
		typed.GetObjectKind().SetGroupVersionKind(object.GroupVersionKind())
		harness.Must(t, cluster.Lookup(namespace, object.GetName(), typed))
		typed.SetFinalizers(nil)
		harness.Must(t, cluster.Client.Update(t.Context(), typed))
		cluster.WaitGone(t, object)
	}
}
