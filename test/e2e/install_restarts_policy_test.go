package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

var (
	rollingKinds = []string{"Deployment", "StatefulSet", "DaemonSet"}
	patchTypes   = []types.PatchType{types.JSONPatchType, types.MergePatchType, types.StrategicMergePatchType, types.ApplyYAMLPatchType}
)

// A fieldChange sets one field of a workload. path has spaces between its keys, and value is YAML.
type fieldChange struct {
	path, value string
	// kinds are those that have the field, if not all do.
	kinds []string
}

var (
	stampChange = fieldChange{path: "spec template metadata annotations " + certletv1.TLSChangedAnnotation, value: `"2030-01-01T00:00:00Z"`}
	imageChange = fieldChange{path: "spec template spec containers", value: "[{name: app, image: other}]"}
)

var forbiddenChanges = []fieldChange{
	imageChange,
	{path: "spec template spec initContainers", value: "[{name: first, image: other}]"},
	{path: "spec template spec volumes", value: "[{name: host, hostPath: {path: /}}]"},
	{path: "spec template spec hostNetwork", value: "true"},
	{path: "spec template spec terminationGracePeriodSeconds", value: "1"},
	{path: "spec template spec nodeSelector", value: "null"},
	{path: "spec template metadata labels", value: "{app: app, tier: other}"},
	{path: "spec template metadata finalizers", value: "[example.com/hold]"},
	{path: "spec template metadata annotations note", value: "changed"},
	{path: "spec template metadata annotations note", value: "null"},
	{path: "spec template metadata annotations kubectl.kubernetes.io/restartedAt", value: "now"},
	{path: "spec minReadySeconds", value: "9"},
	{path: "spec replicas", value: "0", kinds: []string{"Deployment", "StatefulSet"}},
	{path: "spec paused", value: "true", kinds: []string{"Deployment"}},
	{path: "spec strategy", value: "{type: RollingUpdate, rollingUpdate: {maxUnavailable: 100%}}", kinds: []string{"Deployment"}},
	{path: "spec updateStrategy", value: "{type: RollingUpdate, rollingUpdate: {partition: 1}}", kinds: []string{"StatefulSet"}},
	{path: "spec updateStrategy", value: "{type: RollingUpdate, rollingUpdate: {maxUnavailable: 100%}}", kinds: []string{"DaemonSet"}},
	{path: "metadata labels", value: "{team: other}"},
	{path: "metadata ownerReferences", value: "[{apiVersion: v1, kind: ConfigMap, name: gone, uid: gone}]"},
	{path: "metadata finalizers", value: "[example.com/hold]"},
	{path: "metadata annotations " + certletv1.RestartAnnotation, value: "null"},
	{path: "metadata annotations " + certletv1.TLSChangedAnnotation, value: "now"},
	{path: "metadata annotations deprecated.daemonset.template.generation", value: `"9"`, kinds: []string{"Deployment", "StatefulSet"}},
}

// patchOf renders changes as one patch. It returns nil for a removal by an apply, which cannot
// remove another manager's field.
func patchOf(t *testing.T, workload *unstructured.Unstructured, patchType types.PatchType, changes ...fieldChange) client.Patch {
	t.Helper()
	var operations []map[string]any
	fields := map[string]any{"apiVersion": "apps/v1", "kind": workload.GetKind(), "metadata": map[string]any{"name": workload.GetName()}}
	for _, change := range changes {
		var value any
		harness.Must(t, yaml.Unmarshal([]byte(change.value), &value))
		if value == nil && patchType == types.ApplyYAMLPatchType {
			return nil
		}
		harness.Must(t, unstructured.SetNestedField(fields, value, strings.Fields(change.path)...))
		operation := map[string]any{"op": "add", "path": "/" + strings.NewReplacer("/", "~1", " ", "/").Replace(change.path), "value": value}
		if value == nil {
			operation["op"] = "remove"
		}
		operations = append(operations, operation)
	}
	var body any = fields
	if patchType == types.JSONPatchType {
		body = operations
	}
	text, err := json.Marshal(body)
	harness.Must(t, err)
	return client.RawPatch(patchType, text)
}

// A workloadBench has workloads of each kind, and a client with a real token of certlet's account.
type workloadBench struct {
	cluster *harness.Cluster
	certlet client.Client
	// usual workloads have each map that a change writes into, bare ones have no annotations,
	// and huge ones are near the most that the API server stores.
	usual, bare, huge []*unstructured.Unstructured
}

func newWorkloadBench(t *testing.T, cluster *harness.Cluster, home string) *workloadBench {
	t.Helper()
	var annotations, variables strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&annotations, "note-%d: %s, ", i, strings.Repeat("x", 100))
		fmt.Fprintf(&variables, "{name: V%d, value: %s}, ", i, strings.Repeat("x", 100))
	}
	create := func(kind, name, annotations, env string) *unstructured.Unstructured {
		return cluster.Apply(t, "default", fmt.Sprintf(`
apiVersion: apps/v1
kind: %s
metadata: {name: %s-%s, annotations: {%s}}
spec:
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}, annotations: {%[4]s}}
    spec: {nodeSelector: {pool: a}, containers: [{name: app, image: app, env: [%s]}]}`, kind, name, home, annotations, env))[0]
	}
	// The harness's API server lets only those who may delete an object change its owners. Most
	// clusters do not ask for that, and there the policy must refuse it.
	cluster.Kubectl(t, "create", "role", "delete-"+home, "--verb=delete", "--resource=deployments,statefulsets,daemonsets", "--resource-name=usual-"+home).Must(t)
	cluster.Kubectl(t, "create", "rolebinding", "delete-"+home, "--role=delete-"+home, "--serviceaccount="+home+":certlet").Must(t)
	b := &workloadBench{cluster: cluster, certlet: harness.NewClient(t, cluster.ServiceAccountConfig(t, home, "certlet"))}
	for _, kind := range rollingKinds {
		b.usual = append(b.usual, create(kind, "usual", `note: a, certlet.dev/restart: "true"`, ""))
		b.bare = append(b.bare, create(kind, "bare", "", ""))
	}
	// For this kind the policy compares the most: the API server changes one of its annotations.
	b.huge = append(b.huge, create("DaemonSet", "huge", annotations.String(), variables.String()))
	return b
}

func (b *workloadBench) send(t *testing.T, workload *unstructured.Unstructured, patch client.Patch, options ...client.PatchOption) error {
	if patch.Type() == types.ApplyYAMLPatchType {
		options = append(options, client.ForceOwnership)
	}
	return b.certlet.Patch(t.Context(), workload.DeepCopy(), patch, append(options, client.FieldOwner("certlet"))...)
}

func (b *workloadBench) changeImage(t *testing.T) error {
	return b.send(t, b.usual[0], patchOf(t, b.usual[0], types.StrategicMergePatchType, imageChange), client.DryRunAll)
}

// refusedFor returns an error unless err is the policy's refusal, and names path.
func refusedFor(err error, path string) error {
	if text := fmt.Sprint(err); !strings.Contains(text, "'certlet-restarts'") || !strings.Contains(text, path) {
		return fmt.Errorf("got %.500s, want the policy to refuse %s", text, path)
	}
	return nil
}

func (b *workloadBench) wantStampsAllowed(t *testing.T) {
	stamp := func(workload *unstructured.Unstructured, patchType types.PatchType) {
		change := fieldChange{path: stampChange.path, value: string(patchType)} // a new value each time
		if err := b.send(t, workload, patchOf(t, workload, patchType, change)); err != nil {
			t.Errorf("%s %s by %s: %.500v", workload.GetKind(), workload.GetName(), patchType, err)
		}
	}
	for _, workload := range b.usual {
		for _, patchType := range patchTypes {
			stamp(workload, patchType)
		}
	}
	for _, workload := range slices.Concat(b.bare, b.huge) {
		stamp(workload, types.MergePatchType)
	}
}

// wantChanges tries each forbidden change in dry runs, beside one of the annotation, and has judge
// look at the outcome. The policy must not bind an administrator.
func (b *workloadBench) wantChanges(t *testing.T, judge func(err error, path string) error) {
	try := func(workload *unstructured.Unstructured, patchType types.PatchType, change fieldChange) {
		patch := patchOf(t, workload, patchType, stampChange, change)
		if patch == nil || change.kinds != nil && !slices.Contains(change.kinds, workload.GetKind()) {
			return
		}
		if err := judge(b.send(t, workload, patch, client.DryRunAll), strings.ReplaceAll(change.path, " ", ".")); err != nil {
			t.Errorf("%s %s, %s by %s: %v", workload.GetKind(), workload.GetName(), change.path, patchType, err)
		}
	}
	for _, workload := range b.usual {
		for _, patchType := range patchTypes {
			for _, change := range forbiddenChanges {
				try(workload, patchType, change)
			}
		}
		harness.Must(t, b.cluster.Client.Patch(t.Context(), workload.DeepCopy(), patchOf(t, workload, types.MergePatchType, imageChange), client.DryRunAll))
	}
	for _, workload := range b.bare {
		try(workload, types.MergePatchType, fieldChange{path: "metadata annotations note", value: "new"})
	}
	try(b.huge[0], types.MergePatchType, imageChange)
}
