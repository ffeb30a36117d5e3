package e2e

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/certlet/certlet/test/faults"
	"github.com/certlet/certlet/test/harness"
)

// Doctor's exit code is about the whole cluster, so these steps take turns on one of their own,
// with no certlet in it. Each removes its targets when it ends.
func TestDoctor(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, harness.Options{NoControllers: true})
	kubelet := startMockKubelet(t, cluster)
	run := func(name string, step func(*testing.T, *mockKubelet)) {
		t.Run(name, func(t *testing.T) { step(t, kubelet) })
	}
	run("bare cluster", doctorOnBareCluster)
	run("Helm", doctorExplainsServerSideApply)
	run("migrate", doctorPlansMigration)
	run("leftover", doctorFindsLeftoverWebhook)
	// The steps above leave cert-manager's CRDs behind.
	run("rights", doctorWithFewerRights)
	run("kinds", doctorCoversEveryKind)
	run("odd pods", doctorOnOddPods)
	run("unreadable Certificate", doctorNamesUnreadableCertificate)
	run("faults", func(t *testing.T, k *mockKubelet) { faults.Check(t, k.cluster, k.Node) })
	run("controller", doctorMissesTheController)
}

func doctorOnBareCluster(t *testing.T, k *mockKubelet) {
	if out := k.cluster.CLI(t, "doctor").Must(t); !strings.Contains(out, "has no webhook") {
		t.Errorf("on an empty cluster doctor printed %q", out)
	}
	if out := k.cluster.CLI(t, "doctor", "--migrate").Must(t); strings.Count(out, "cert-manager") != 1 || !strings.Contains(out, "cert-manager is not installed") {
		t.Errorf("with no cert-manager doctor printed %q", out)
	}
	wantOutput(t, k.cluster.CLI(t, "doctor", "-n", "absent"), 1, `no namespace "absent"`)

	stage := faults.NewStage(t, k.cluster, k.Node)
	stage.Deploy()
	healthy := faults.Diagnose(t, k.cluster)
	healthy.Want(t, stage.Namespace, "", "1 pod serving Secret "+stage.Namespace+"/tls")
	healthy.WantCode(t, 0)

	stage.Configuration.Annotations = map[string]string{"cert-manager.io/inject-ca-from": stage.Namespace + "/hook"}
	harness.Must(t, k.cluster.Client.Update(t.Context(), stage.Configuration))
	noCRD := faults.Diagnose(t, k.cluster)
	noCRD.Want(t, stage.Namespace, "unchecked CheckPrevented, warning CompetingManager", "CRD is not installed")
	noCRD.WantCode(t, 3)
}

// doctorUser binds a new user to the role in the manual, less one resource, and returns the flag
// that makes doctor run as them.
func doctorUser(t *testing.T, cluster *harness.Cluster, name, without string) (flag string) {
	t.Helper()
	manual, err := os.ReadFile(filepath.Join(harness.Root(), "docs", "reference", "doctor.md"))
	harness.Must(t, err)
	_, example, _ := strings.Cut(string(manual), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	return userWithRole(t, cluster, name, example, without)
}

// releasedDoctorRole is the role in the manual of release ae8cd50, and must not be edited.
const releasedDoctorRole = `
rules:
  - {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations], verbs: [list]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list]}
  - {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [list]}
  - {apiGroups: [""], resources: [namespaces, services, pods, secrets, events], verbs: [get, list]}
  - {apiGroups: [""], resources: [pods/portforward], verbs: [get, create]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get]}
  - {apiGroups: [cert-manager.io], resources: [certificates, issuers, clusterissuers], verbs: [get, list]}
  - {apiGroups: [certlet.dev], resources: [certletissuers, certletclusterissuers], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments], verbs: [list]}
  - {apiGroups: [gateway.networking.k8s.io], resources: [gateways, listenersets], verbs: [list]}
  - {apiGroups: [policy.cert-manager.io], resources: [certificaterequestpolicies], verbs: [list]}
`

func userWithRole(t *testing.T, cluster *harness.Cluster, name, manifest, without string) (flag string) {
	t.Helper()
	var role rbacv1.ClusterRole
	harness.Must(t, yaml.UnmarshalStrict([]byte(manifest), &role))
	role.Name = name
	for _, rule := range role.Rules {
		if i := slices.Index(rule.Resources, without); i >= 0 {
			rule.Resources[i] = "nothing"
		}
	}
	cluster.Create(t, &role, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: name},
		Subjects:   []rbacv1.Subject{{Kind: "User", Name: name}},
	})
	user := cluster.As(t, name)
	harness.Eventually(t, "the role to apply", func() error {
		return user.List(t.Context(), &corev1.EventList{}, client.Limit(1))
	})
	return "--kubeconfig=" + cluster.WriteKubeconfig(t, cluster.ConfigAs(name))
}

func doctorWithFewerRights(t *testing.T, k *mockKubelet) {
	stage := faults.NewStage(t, k.cluster, k.Node)
	stage.Deploy()
	faults.Diagnose(t, k.cluster, doctorUser(t, k.cluster, "doctor", "")).WantCode(t, 0)
	changes := k.cluster.Writes(t).By("doctor").Where(func(w harness.Write) bool { return w.Subresource != "portforward" })
	harness.Must(t, changes.AtMost(0))
	faults.Diagnose(t, k.cluster, userWithRole(t, k.cluster, "released", releasedDoctorRole, "")).WantCode(t, 0)

	for i, resource := range []string{"secrets", "pods", "pods/portforward", "services", "endpointslices", "namespaces", "apiservices"} {
		diagnosis := faults.Diagnose(t, k.cluster, doctorUser(t, k.cluster, fmt.Sprint("doctor-", i), resource))
		diagnosis.WantCode(t, 3)
		name := stage.Namespace
		if resource == "apiservices" {
			name = ""
		}
		diagnosis.Want(t, name, "unchecked CheckPrevented", "a user who may", " "+resource)
	}

	// A tenant has the same role, in one namespace only.
	k.cluster.Create(t, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: stage.Namespace, Name: "tenant"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "doctor"},
		Subjects:   []rbacv1.Subject{{Kind: "User", Name: "tenant"}},
	})
	tenant := k.cluster.As(t, "tenant")
	harness.Eventually(t, "the role to apply", func() error {
		return tenant.List(t.Context(), &corev1.PodList{}, client.InNamespace(stage.Namespace))
	})
	own := faults.Diagnose(t, k.cluster, "-n", stage.Namespace, "--kubeconfig="+k.cluster.WriteKubeconfig(t, k.cluster.ConfigAs("tenant")))
	own.WantCode(t, 0)
	if len(own.Notes) != 1 || !strings.Contains(own.Notes[0], "list validatingwebhookconfigurations") {
		t.Errorf("a tenant got the notes %q", own.Notes)
	}
}

func doctorCoversEveryKind(t *testing.T, k *mockKubelet) {
	stage := faults.NewStage(t, k.cluster, k.Node)
	stage.Serve()
	foreign := base64.StdEncoding.EncodeToString(harness.NewCA(t, "foreign\x1b[2J", 365*24*time.Hour).CertPEM)
	k.cluster.Apply(t, stage.Namespace, strings.ReplaceAll(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.doctor.example.com}
spec:
  group: doctor.example.com
  scope: Cluster
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig: {caBundle: $FOREIGN, service: {namespace: $NAMESPACE, name: hook}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: mutating
  annotations: {cert-manager.io/inject-ca-from-secret: "../../x"}
webhooks:
- {name: port.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {caBundle: Cg==, service: {namespace: $NAMESPACE, name: hook, port: 8443}}}
- {name: name.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {caBundle: $FOREIGN, service: {namespace: "a/b", name: "%"}}}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.api.doctor.example.com}
spec:
  {group: api.doctor.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 100,
   caBundle: $FOREIGN, service: {namespace: $NAMESPACE, name: hook}}`, "$FOREIGN", foreign))

	diagnosis := faults.Diagnose(t, k.cluster)
	diagnosis.Want(t, "widgets.doctor.example.com", "failing WrongCA")
	diagnosis.Want(t, "v1.api.doctor.example.com", "failing WrongCA")
	diagnosis.Want(t, "mutating", "failing PlaceholderBundle, failing NoService, failing NoService, failing BrokenInjection, failing CompetingManager",
		"has no port 8443", "Service a/b/% does not exist")
	if text := k.cluster.CLI(t, "doctor").Stdout; strings.Contains(text, "\x1b") || !strings.Contains(text, "3 failing") {
		t.Errorf("want three failing targets and no escape character in:\n%q", text)
	}
}

func doctorOnOddPods(t *testing.T, k *mockKubelet) {
	deploy := func() *faults.Stage {
		stage := faults.NewStage(t, k.cluster, k.Node)
		stage.Deploy()
		return stage
	}
	plain, mutual, closing, wrongPort := deploy(), deploy(), deploy(), deploy()
	k.setServer(plain.Pod, func(conn net.Conn) { _, _ = io.WriteString(conn, "HTTP/1.1 400 Bad Request\r\n\r\n") })
	k.setServer(closing.Pod, func(net.Conn) {})
	pair, err := tls.X509KeyPair(mutual.Secret.Data[corev1.TLSCertKey], mutual.Secret.Data[corev1.TLSPrivateKeyKey])
	harness.Must(t, err)
	k.setServer(mutual.Pod, serveTLS(&tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAnyClientCert, MaxVersion: tls.VersionTLS12}))
	harness.Update(t, k.cluster, wrongPort.Namespace, wrongPort.Pod.Name, func(s *discoveryv1.EndpointSlice) { s.Ports[0].Port = new(int32(8080)) })

	diagnosis := faults.Diagnose(t, k.cluster)
	diagnosis.Want(t, plain.Namespace, "failing HandshakeFailed", "does not look like a TLS handshake")
	diagnosis.Want(t, mutual.Namespace, "")
	diagnosis.Want(t, closing.Namespace, "unchecked CheckPrevented", "closed before the pod answered")
	diagnosis.Want(t, wrongPort.Namespace, "unchecked CheckPrevented", "port 8080", "targetPort is wrong")
}

func doctorNamesUnreadableCertificate(t *testing.T, k *mockKubelet) {
	stage := faults.NewStage(t, k.cluster, k.Node)
	stage.Deploy()
	k.cluster.DeleteAtEnd(t, k.cluster.Apply(t, stage.Namespace, `
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: hook}
spec: {secretName: tls, duration: 90d, issuerRef: {name: ca, kind: Other, group: example.com}}`)[0])
	faults.Diagnose(t, k.cluster).Want(t, stage.Namespace, "failing StuckCertificate", `"90d"`)
	faults.Diagnose(t, k.cluster, "--migrate").Want(t, stage.Namespace+"/hook", "warning ExternalIssuer")
}

// Helm itself shows that the upgrade which doctor warns of does fail, and that the fix works.
func doctorExplainsServerSideApply(t *testing.T, k *mockKubelet) {
	stage := faults.NewStage(t, k.cluster, k.Node)
	stage.Serve()
	stage.Configuration.Annotations = map[string]string{"certlet.dev/inject": "true"}
	chart := t.TempDir()
	harness.Must(t, os.Mkdir(filepath.Join(chart, "templates"), 0o700))
	harness.Must(t, os.WriteFile(filepath.Join(chart, "Chart.yaml"), []byte("{apiVersion: v2, name: hook, version: 1.0.0}"), 0o600))
	upgrade := func(bundle []byte) harness.Result {
		stage.Webhook().ClientConfig.CABundle = bundle
		template, err := yaml.Marshal(stage.Configuration)
		harness.Must(t, err)
		harness.Must(t, os.WriteFile(filepath.Join(chart, "templates", "webhook.yaml"), template, 0o600))
		return k.cluster.Helm(t, "upgrade", "--install", "hook", chart, "--namespace", stage.Namespace)
	}
	upgrade([]byte("\n")).Must(t)
	k.cluster.DeleteAtEnd(t, stage.Configuration)
	faults.Diagnose(t, k.cluster).Want(t, stage.Namespace, "failing PlaceholderBundle, failing CompetingManager", "field manager helm")

	injected := harness.Get[admissionv1.ValidatingWebhookConfiguration](t, k.cluster, "", stage.Namespace)
	injected.Webhooks[0].ClientConfig.CABundle = stage.CA.CertPEM
	harness.Must(t, k.cluster.Client.Update(t.Context(), injected, client.FieldOwner("certlet")))
	faults.Diagnose(t, k.cluster).Want(t, stage.Namespace, "warning CompetingManager", "Helm release "+stage.Namespace+"/hook", "unforced server-side apply")
	if result := upgrade([]byte("\n")); result.Code == 0 || !strings.Contains(result.Stderr, `conflict with "certlet"`) {
		t.Errorf("the upgrade did not conflict: %s", result)
	}

	upgrade(nil).Must(t)
	diagnosis := faults.Diagnose(t, k.cluster)
	diagnosis.Want(t, stage.Namespace, "")
	diagnosis.Want(t, "certlet/certlet", "failing NoController", "ValidatingWebhookConfiguration "+stage.Namespace)
	if len(diagnosis.Notes) > 0 {
		t.Errorf("after the fix: %+v", diagnosis.Report)
	}
}

// With no controller manager here, the test writes the Deployment's status.
func doctorMissesTheController(t *testing.T, k *mockKubelet) {
	cluster, namespace := k.cluster, k.cluster.Namespace(t)
	cluster.Install(t)
	cluster.Apply(t, namespace, "{apiVersion: certlet.dev/v1, kind: CertletIssuer, metadata: {name: ca}}")
	harness.UpdateStatus(t, cluster, "certlet", "certlet", func(d *appsv1.Deployment) {
		d.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentReplicaFailure, Status: corev1.ConditionTrue, Message: "exceeded quota"}}
	})
	diagnosis := faults.Diagnose(t, cluster, "-n", namespace)
	diagnosis.WantCode(t, 2)
	diagnosis.Want(t, "certlet/certlet", "failing ControllerDown", "cannot be created: exceeded quota")
	released := faults.Diagnose(t, cluster, userWithRole(t, cluster, "released-job", releasedDoctorRole, ""))
	released.Want(t, "certlet/certlet", "failing ControllerDown")
	if released.Prevented() {
		t.Errorf("the released role prevents a check: %+v", released.Results)
	}

	// That release gave the right to Deployments as one for --migrate only.
	blind := faults.Diagnose(t, cluster, "-n", namespace, userWithRole(t, cluster, "blind-job", releasedDoctorRole, "deployments"))
	blind.WantCode(t, 0)
	for _, right := range []string{"list certletissuers", "list certletclusterissuers", "list certificateimports", "list configmaps", "list ingresses", "leases and deployments"} {
		if !strings.Contains(strings.Join(blind.Notes, " "), right) {
			t.Errorf("no note says %q: %q", right, blind.Notes)
		}
	}

	cluster.Kubectl(t, "-n", "certlet", "scale", "deployment", "certlet", "--replicas=0").Must(t)
	want := `failing    Deployment certlet/certlet: ControllerDown
  cause:   certlet is not running: Deployment certlet/certlet is scaled to 0.
  also:    CertletIssuer ` + namespace + `/ca: IssuerNotReady
  fix:     kubectl -n certlet scale deployment certlet --replicas=1

2 failing
Also checked: 1 issuer.
`
	wantEqual(t, "doctor's report", cluster.CLI(t, "doctor", "-n", namespace).Stdout, want)
}
