package e2e

import (
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/install"
	"github.com/certlet/certlet/internal/mode"
	"github.com/certlet/certlet/test/harness"
)

// helmTemplate renders the chart with no cluster. values is YAML.
func helmTemplate(t *testing.T, namespace, values string, flags ...string) harness.Result {
	t.Helper()
	command := exec.Command(harness.Tool(t, "helm"), "template", "certlet", harness.Checkout.Chart(), "--namespace", namespace, "--include-crds", "--values=-")
	command.Args = append(command.Args, flags...)
	command.Env, command.Stdin = []string{"HOME=" + t.TempDir()}, strings.NewReader(values)
	return harness.Exec(t, command)
}

// manifests are objects by "KIND NAMESPACE/NAME".
type manifests map[string]*unstructured.Unstructured

func manifestsOf(objects []*unstructured.Unstructured) manifests {
	all := manifests{}
	for _, object := range objects {
		all[object.GetKind()+" "+object.GetNamespace()+"/"+object.GetName()] = object
	}
	return all
}

func renderChart(t *testing.T, namespace, values string, flags ...string) manifests {
	t.Helper()
	return manifestsOf(harness.Decode(t, helmTemplate(t, namespace, values, flags...).Must(t)))
}

// rendered returns one of the manifests, which must have no field that O lacks.
func rendered[O any](t *testing.T, all manifests, identity string) *O {
	t.Helper()
	if all[identity] == nil {
		t.Fatalf("the chart has no %s", identity)
	}
	object := new(O)
	harness.Must(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(all[identity].Object, object, true))
	return object
}

// kustomize adds empty lines to folded text, which changes no CEL expression.
var sameWords = cmp.Comparer(func(a, b string) bool { return slices.Equal(strings.Fields(a), strings.Fields(b)) })

func TestChartEqualsConfig(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		values, policyVersion string
		podCertificates, crds bool
		options               install.Options
	}{
		{values: "{}", options: install.Options{Mode: mode.Auto}},
		{values: "{certManagerCRDs: {enabled: true}}", crds: true, options: install.Options{Mode: mode.Auto}},
		{values: "{mode: plugin}", options: install.Options{Mode: mode.Plugin}},
		{values: "{guard: {enabled: true, apiVersion: v1beta1}}", policyVersion: "v1beta1", options: install.Options{Mode: mode.Auto}},
		{
			values:  "{mode: standalone, namespaces: [shop, certlet, '123'], extraArgs: [-v=2], guard: {enabled: true, apiVersion: v1}}",
			options: install.Options{Mode: mode.Standalone, Namespaces: []string{"shop", "123"}, RunArgs: []string{"-v=2"}}, policyVersion: "v1",
		},
		{
			values:  "{mode: plugin, namespaces: [shop], certManagerServiceAccount: {namespace: pki, name: cm}, guard: {enabled: true, apiVersion: v1beta1}}",
			options: install.Options{Mode: mode.Plugin, Namespaces: []string{"shop"}, Approver: "pki/cm"}, policyVersion: "v1beta1",
		},
		{
			values:  "{restarts: {enabled: true}, podCertificates: {enabled: true}}",
			options: install.Options{Mode: mode.Auto, Restarts: true, RunArgs: []string{"--concurrent-restarts=5"}}, podCertificates: true,
		},
		{
			values:  "{mode: plugin, namespaces: [shop], restarts: {enabled: true, concurrent: null}, podCertificates: {enabled: true}}",
			options: install.Options{Mode: mode.Plugin, Namespaces: []string{"shop"}, Restarts: true}, podCertificates: true,
		},
	} {
		t.Run(test.values, func(t *testing.T) {
			options, defaults := test.options, install.DefaultOptions()
			options.Image, options.InstallCRDs = "certlet:dev", !test.crds
			if options.Approver == "" {
				options.Approver = defaults.Approver
			}
			objects, err := install.Render(options, install.Served{MutatingPolicyVersion: test.policyVersion, PodCertificates: test.podCertificates})
			harness.Must(t, err)
			want := manifestsOf(objects)
			delete(want, "Namespace /certlet") // Helm needs it before the release
			for _, object := range want {
				asInChart(t, object)
			}
			got := renderChart(t, "certlet", test.values)
			if test.crds { // Render leaves them out
				maps.DeleteFunc(got, func(identity string, _ *unstructured.Unstructured) bool {
					return strings.HasSuffix(identity, ".cert-manager.io")
				})
			}
			if diff := cmp.Diff(want, got, sameWords); diff != "" {
				t.Errorf("-config/ +chart (is `make generate` due?):\n%.4000s", diff)
			}
		})
	}
}

// asInChart makes the only changes that the chart may make to an object of config/.
func asInChart(t *testing.T, object *unstructured.Unstructured) {
	set := func(value string, path ...string) {
		harness.Must(t, unstructured.SetNestedField(object.Object, value, append([]string{"metadata"}, path...)...))
	}
	set("Helm", "labels", certletv1.ManagedByLabel)
	switch object.GetKind() {
	case "CustomResourceDefinition", "Namespace":
		set("keep", "annotations", "helm.sh/resource-policy")
		set("Prune=false,Delete=false", "annotations", "argocd.argoproj.io/sync-options")
		set("disabled", "annotations", "kustomize.toolkit.fluxcd.io/prune")
	case "Deployment":
		harness.Must(t, unstructured.SetNestedField(object.Object, int64(1), "spec", "replicas"))
	}
}

func wantYAML[T any](t *testing.T, got T, text string) {
	t.Helper()
	var want T
	harness.Must(t, yaml.UnmarshalStrict([]byte(text), &want))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestChartValues(t *testing.T) {
	t.Parallel()
	digest := "sha256:" + strings.Repeat("a", 64)
	all := renderChart(t, "pki", `
image: {repository: "registry.example.com:5000/certlet", tag: "1.10", digest: "`+digest+`", pullPolicy: Always}
imagePullSecrets: [{name: pull}]
replicas: 3
podDisruptionBudget: {maxUnavailable: 50%}
resources: {limits: {memory: 1Gi}}
priorityClassName: "true"
nodeSelector: {pool: "1"}
tolerations: [{operator: Exists}]
affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]}}
topologySpreadConstraints: [{topologyKey: zone}]
podLabels: {team: "no", app.kubernetes.io/name: other}
podAnnotations: {note: "{{ .Release.Name }}: a\n---\nb"}
extraArgs: ["--cluster-domain=a: #b"]
extraEnv: [{name: HTTPS_PROXY, value: "http://proxy.example.com"}]
approveSigners: [issuers.example.com/*]
serviceAccount: {annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::1:role/x"}}
networkPolicy: {enabled: true, metricsFrom: [], egress: [{to: [{ipBlock: {cidr: 192.0.2.1/32}}]}]}
serviceMonitor: {enabled: true, labels: {release: monitoring}}
`)
	deployment := rendered[appsv1.Deployment](t, all, "Deployment pki/certlet")
	wantYAML(t, deployment.Spec.Replicas, "3")
	wantYAML(t, deployment.Spec.Template.ObjectMeta, `{labels: {team: "no", app.kubernetes.io/name: certlet}, annotations: {note: "{{ .Release.Name }}: a\n---\nb"}}`)
	pod := deployment.Spec.Template.Spec
	container := pod.Containers[0]
	pod.Containers, pod.SecurityContext = nil, nil
	wantYAML(t, pod, `
serviceAccountName: certlet
enableServiceLinks: false
imagePullSecrets: [{name: pull}]
priorityClassName: "true"
nodeSelector: {pool: "1", kubernetes.io/os: linux}
tolerations: [{operator: Exists}]
affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]}}
topologySpreadConstraints: [{topologyKey: zone}]`)
	wantYAML(t, container.Image, "registry.example.com:5000/certlet:1.10@"+digest)
	wantYAML(t, container.ImagePullPolicy, "Always")
	wantYAML(t, container.Args, `[run, --mode=auto, --approve-signers=issuers.example.com/*, "--cluster-domain=a: #b"]`)
	wantYAML(t, container.Env, `[{name: HTTPS_PROXY, value: "http://proxy.example.com"}]`)
	wantYAML(t, container.Resources, "{requests: {cpu: 10m, memory: 80Mi}, limits: {memory: 1Gi}}")
	wantYAML(t, approvable(t, all), "[[issuers.example.com/*]]")
	wantYAML(t, rendered[policyv1.PodDisruptionBudget](t, all, "PodDisruptionBudget pki/certlet").Spec.MaxUnavailable, "50%")
	wantYAML(t, rendered[corev1.ServiceAccount](t, all, "ServiceAccount pki/certlet").Annotations, `{eks.amazonaws.com/role-arn: "arn:aws:iam::1:role/x"}`)
	wantYAML(t, rendered[networkingv1.NetworkPolicy](t, all, "NetworkPolicy pki/certlet").Spec, `
podSelector: {matchLabels: {app.kubernetes.io/name: certlet}}
policyTypes: [Ingress, Egress]
egress: [{to: [{ipBlock: {cidr: 192.0.2.1/32}}]}]`)
	wantYAML(t, rendered[corev1.Service](t, all, "Service pki/certlet").Spec.Selector, "{app.kubernetes.io/name: certlet}")
	wantYAML(t, all["ServiceMonitor pki/certlet"].GetLabels()["release"], "monitoring")

	for identity, object := range all {
		if text, _ := yaml.Marshal(object); strings.Contains(string(text), "namespace: certlet") {
			t.Errorf("%s names the namespace certlet, and the release is in pki", identity)
		}
	}
}

func TestChartGuardFollowsTheCluster(t *testing.T) {
	t.Parallel()
	serves := func(version string) string {
		return "--api-versions=admissionregistration.k8s.io/" + version + "/MutatingAdmissionPolicy"
	}
	for _, test := range []struct{ guard, cluster, want string }{
		{"{}", serves("v1"), "v1"},
		{"{}", serves("v1beta1"), ""},
		{"{}", "--kube-version=1.30", ""},
		{"{apiVersion: v1}", "--kube-version=1.37", "v1"},
		{"{enabled: false}", serves("v1"), ""},
		{"{enabled: true}", serves("v1beta1"), "v1beta1"},
		{"{enabled: true}", "--kube-version=1.35.1-gke.1", "v1beta1"},
		{"{enabled: true}", "--kube-version=1.36.0-eks-1", "v1"},
		{"{enabled: true, apiVersion: v1beta1}", serves("v1"), "v1"},
	} {
		var got string
		if guard := renderChart(t, "certlet", "guard: "+test.guard, test.cluster)["MutatingAdmissionPolicy /certlet-ca-bundle-guard"]; guard != nil {
			got = guard.GroupVersionKind().Version
		}
		if got != test.want {
			t.Errorf("guard: %s with %s: got the version %q, want %q", test.guard, test.cluster, got, test.want)
		}
	}
}

func TestChartPodCertificatesFollowTheCluster(t *testing.T) {
	t.Parallel()
	const served = "--api-versions=certificates.k8s.io/v1/PodCertificateRequest"
	for _, test := range []struct {
		value, cluster string
		want           bool
	}{
		{"{}", served, true},
		{"{}", "--api-versions=certificates.k8s.io/v1/ClusterTrustBundle", true},
		{"{}", "--api-versions=certificates.k8s.io/v1beta1/PodCertificateRequest", false},
		{"{enabled: false}", served, false},
		{"null", served, true}, // as under --reuse-values
	} {
		role := renderChart(t, "certlet", "podCertificates: "+test.value, test.cluster)["ClusterRole /certlet-pod-certificates-cluster"]
		wantEqual(t, "whether "+test.value+" with "+test.cluster+" gives the rights", role != nil, test.want)
	}
}

func TestChartLeavesOutTheFieldThatKubernetes130Drops(t *testing.T) {
	t.Parallel()
	for release, want := range map[string]bool{"1.30.9": false, "1.31.0-gke.1": true} {
		all := helmTemplate(t, "certlet", "certManagerCRDs: {enabled: true}", "--kube-version="+release).Must(t)
		wantEqual(t, "whether the CRDs for "+release+" have selectableFields", strings.Contains(all, "selectableFields"), want)
	}
}

func TestChartLabelsSecurityContextsAndExtraObjects(t *testing.T) {
	t.Parallel()
	all := renderChart(t, "pki", `
commonLabels: {cost-centre: "042", team: platform, app.kubernetes.io/name: other}
podLabels: {team: pods}
podSecurityContext: {runAsUser: 1000, seccompProfile: null}
securityContext: {readOnlyRootFilesystem: false}
replicas: 2
priorityClassName: system-cluster-critical
guard: {enabled: true}
certManagerCRDs: {enabled: true}
networkPolicy: {enabled: true}
serviceMonitor: {enabled: true, labels: {team: monitoring}}
prometheusRule: {enabled: true}
grafanaDashboard: {enabled: true}
extraObjects:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: plain}, data: {text: "{{ $labels.name }}\n---\n"}}
  - "{apiVersion: v1, kind: ConfigMap, metadata: {name: template, namespace: {{ .Release.Namespace }} }}"
`)
	rendered[corev1.ConfigMap](t, all, "ConfigMap pki/template")
	delete(all, "ConfigMap pki/template")
	for identity, object := range all {
		if labels := object.GetLabels(); labels["cost-centre"] != "042" || labels["app.kubernetes.io/name"] != "certlet" {
			t.Errorf("%s has the labels %q", identity, labels)
		}
	}
	wantYAML(t, rendered[corev1.ConfigMap](t, all, "ConfigMap /plain").Data, `{text: "{{ $labels.name }}\n---\n"}`)
	wantYAML(t, all["ServiceMonitor pki/certlet"].GetLabels()["team"], "monitoring")

	deployment := rendered[appsv1.Deployment](t, all, "Deployment pki/certlet").Spec
	wantYAML(t, deployment.Selector.MatchLabels, "{app.kubernetes.io/name: certlet}")
	wantYAML(t, deployment.Template.Labels, `{app.kubernetes.io/name: certlet, cost-centre: "042", team: pods}`)
	wantYAML(t, deployment.Template.Spec.SecurityContext, "{runAsNonRoot: true, runAsUser: 1000}")
	container := deployment.Template.Spec.Containers[0]
	wantYAML(t, container.SecurityContext, "{allowPrivilegeEscalation: false, readOnlyRootFilesystem: false, capabilities: {drop: [ALL]}}")
	wantYAML(t, container.Args, "[run, --mode=auto, --install-crds=false]")
}

func TestChartDashboardIsWhereTheSidecarLooks(t *testing.T) {
	t.Parallel()
	const own = "app.kubernetes.io/name: certlet, app.kubernetes.io/managed-by: Helm"
	for _, test := range []struct{ values, namespace, labels, annotations string }{
		{"", "pki", `grafana_dashboard: "1"`, "null"},
		{"labels: null", "pki", `grafana_dashboard: "1"`, "null"}, // as under --reuse-values
		{"labels: {team: a}", "pki", `grafana_dashboard: "1", team: a`, "null"},
		{`namespace: "123", labels: {grafana_dashboard: null, board: "true"}, annotations: {folder: "a: {{ b }}"}`, "123", `board: "true"`, `{folder: "a: {{ b }}"}`},
	} {
		all := renderChart(t, "pki", "grafanaDashboard: {enabled: true, "+test.values+"}")
		configMap := rendered[corev1.ConfigMap](t, all, "ConfigMap "+test.namespace+"/certlet-dashboard")
		wantYAML(t, configMap.Labels, "{"+own+", "+test.labels+"}")
		wantYAML(t, configMap.Annotations, test.annotations)
	}
}

// approvable returns the signers of each rule that lets certlet approve.
func approvable(t *testing.T, all manifests) (signers [][]string) {
	for _, rule := range rendered[rbacv1.ClusterRole](t, all, "ClusterRole /certlet-standalone-cluster").Rules {
		if slices.Contains(rule.Verbs, "approve") {
			signers = append(signers, rule.ResourceNames)
		}
	}
	return signers
}

func TestChartWithNoSignersMayApproveNothing(t *testing.T) {
	t.Parallel()
	all := renderChart(t, "certlet", "approveSigners: []")
	wantYAML(t, approvable(t, all), "null")
	wantYAML(t, rendered[appsv1.Deployment](t, all, "Deployment certlet/certlet").Spec.Template.Spec.Containers[0].Args, "[run, --mode=auto, --approve-signers=]")
}

func TestChartRefusesBadValues(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"mode: Standalone":                                   "'auto', 'standalone', 'plugin'",
		"replicaCount: 2":                                    "replicaCount",
		"namespaces: ['shop,billing']":                       "/namespaces/0",
		"image: {repository: 'certlet:v1'}":                  "/image/repository",
		"image: {tag: 1.10}":                                 "/image/tag",
		"guard: true":                                        "/guard",
		"guard: {enabled: 'yes'}":                            "/guard/enabled",
		"commonLabels: {tier: 1}":                            "/commonLabels/tier",
		"extraObjects: [{metadata: {name: a}}]":              "/extraObjects/0",
		"{mode: plugin, certManagerCRDs: {enabled: true}}":   "found true in plugin mode",
		"networkPolicy: {egress: []}":                        "/networkPolicy/egress",
		"extraArgs: [--namespaces, shop]":                    "set the value namespaces instead",
		"extraArgs: [--restarts]":                            "set the value restarts.enabled instead",
		"restarts: {concurrent: 0}":                          "/restarts/concurrent",
		"grafanaDashboard: {namespace: Monitoring}":          "/grafanaDashboard/namespace",
		"grafanaDashboard: {labels: {grafana_dashboard: 1}}": "/grafanaDashboard/labels/grafana_dashboard",
		"podCertificates: {enabled: 'yes'}":                  "/podCertificates/enabled",
		"extraArgs: [--mode=plugin]":                         "set the value mode instead",
		"prometheusRule: {enabled: true, disabled: [Down]}":  `found "Down", want the name of an alert`,
	} {
		wantOutput(t, helmTemplate(t, "certlet", values), 1, want)
	}
}

func TestChartAlertsHaveRunbooks(t *testing.T) {
	t.Parallel()
	const page = "https://example.com/runbooks.md"
	all := renderChart(t, "certlet", "prometheusRule: {enabled: true, disabled: [CertletDown], runbookURL: '"+page+"'}")
	text, err := yaml.Marshal(all["PrometheusRule certlet/certlet"])
	harness.Must(t, err)
	var linked, written []string
	for _, match := range regexp.MustCompile(`runbook_url: `+page+`#(\w+)`).FindAllStringSubmatch(string(text), -1) {
		linked = append(linked, match[1])
	}
	for _, match := range regexp.MustCompile(`(?m)^## (Certlet\w+)$`).FindAllStringSubmatch(readFile(t, "docs/guides/runbooks.md"), -1) {
		written = append(written, strings.ToLower(match[1]))
	}
	if diff := cmp.Diff(written, append([]string{"certletdown"}, linked...)); diff != "" {
		t.Errorf("-runbooks +alerts:\n%s", diff)
	}
}

// A misspelt metric gives no error in Prometheus, only an alert that never fires.
func TestChartAlertsUseRealMetrics(t *testing.T) {
	t.Parallel()
	var sources string
	for _, file := range []string{"certlet.go", "certmanager.go", "imports.go", "rotation.go"} {
		sources += readFile(t, "internal/metrics/"+file)
	}
	for _, metric := range regexp.MustCompile(`cert(let|manager)_\w+`).FindAllString(readFile(t, "deploy/chart/certlet/alerts.yaml"), -1) {
		if !strings.Contains(sources, `"`+metric+`"`) {
			t.Errorf("certlet has no metric %s", metric)
		}
	}
}
