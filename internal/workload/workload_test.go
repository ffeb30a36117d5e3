package workload

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestMounts(t *testing.T) {
	pod := parse[corev1.PodSpec](t, `
initContainers:
- name: init
  env: [{name: A, value: a}, {name: B, valueFrom: {secretKeyRef: {name: env, key: tls.crt}}}, {name: C, valueFrom: {configMapKeyRef: {name: env, key: ca.crt}}}]
  envFrom: [{configMapRef: {name: all}}, {secretRef: {name: all, optional: true}}]
containers:
- name: server
  volumeMounts:
  - {name: plain, mountPath: /a}
  - {name: file, mountPath: /b, subPath: tls.crt}
  - {name: expression, mountPath: /c, subPathExpr: $(FILE)}
  - {name: projected, mountPath: /d, subPath: seen/}
volumes:
- {name: plain, secret: {secretName: plain}}
- {name: file, secret: {secretName: file}}
- {name: expression, configMap: {name: expression}}
- {name: unused, secret: {secretName: unused}}
- {name: other, emptyDir: {}}
- name: projected
  projected:
    sources:
    - secret: {name: items, items: [{key: tls.crt, path: seen/crt}, {key: ca.crt, path: seen-not/ca}]}
    - clusterTrustBundle: {signerName: certletclusterissuers.certlet.dev/default, labelSelector: {}, path: seen/ca}
    - clusterTrustBundle: {name: hidden, path: ca}
    - podCertificate: {signerName: a.example/b, keyType: ED25519, credentialBundlePath: seen/pair}`)
	want := []Mount{
		{Material: Material{Secret, "env"}, Keys: []string{"tls.crt"}, Listed: true, Frozen: true},
		{Material: Material{ConfigMap, "env"}, Keys: []string{"ca.crt"}, Listed: true, Frozen: true},
		{Material: Material{ConfigMap, "all"}, Whole: true, Frozen: true},
		{Material: Material{Secret, "all"}, Whole: true, Optional: true, Frozen: true},
		{Material: Material{Secret, "plain"}, Whole: true},
		{Material: Material{Secret, "file"}, Keys: []string{"tls.crt"}, Frozen: true},
		{Material: Material{ConfigMap, "expression"}, Whole: true, Frozen: true},
		{Material: Material{Secret, "unused"}},
		{Material: Material{Secret, "items"}, Keys: []string{"tls.crt"}, Listed: true, Frozen: true},
		{Material: Material{TrustBundle, "certletclusterissuers.certlet.dev:default:roots"}, Whole: true, Frozen: true},
		{Material: Material{TrustBundle, "hidden"}, Frozen: true, Stale: 5 * time.Minute},
		{Material: Material{Signer, "a.example/b"}, Whole: true, Frozen: true, Lifetime: 24 * time.Hour},
	}
	if diff := cmp.Diff(want, Mounts(pod)); diff != "" {
		t.Error(diff)
	}
}

func TestRemaining(t *testing.T) {
	for status, want := range map[string]int32{
		`observedGeneration: 2, replicas: 2, updatedReplicas: 2, availableReplicas: 2`: 0,
		`observedGeneration: 1, replicas: 2, updatedReplicas: 2, availableReplicas: 2`: 2,
		`observedGeneration: 2, replicas: 3, updatedReplicas: 2, availableReplicas: 2`: 1,
		`observedGeneration: 2, replicas: 2, updatedReplicas: 2, availableReplicas: 1`: 1,
		`observedGeneration: 2`: 4,
	} {
		w := From(parse[appsv1.Deployment](t, `{metadata: {generation: 2}, spec: {replicas: 2}, status: {`+status+`}}`))
		if w.Remaining != want {
			t.Errorf("%s: got %d, want %d", status, w.Remaining, want)
		}
	}
}

func TestPodsOfOverlappingSelectors(t *testing.T) {
	long := strings.Repeat("a", 253)
	deployment := func(name string) Workload { return From(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name}}) }
	set := From(&appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: "web", UID: "own"}})
	if bare := new(metav1.ObjectMeta); !deployment("web").isAnothers(bare) || set.isAnothers(bare) {
		t.Error("a pod with no owner is not a Deployment's, and a StatefulSet adopts it")
	}
	for _, c := range []struct {
		w          Workload
		kind, name string
		uid        types.UID
		anothers   bool
	}{
		{w: deployment("web"), kind: "ReplicaSet", name: "web-abc"},
		{w: deployment(long), kind: "ReplicaSet", name: long[:249] + "-abc"},
		{w: deployment("web"), kind: "ReplicaSet", name: "web-canary-abc", anothers: true},
		{w: deployment("web-canary"), kind: "ReplicaSet", name: "web-abc", anothers: true},
		{w: deployment("web"), kind: "Job", name: "web", anothers: true},
		{w: set, kind: "StatefulSet", name: "web", uid: "own"},
		{w: set, kind: "StatefulSet", name: "web-2", uid: "other", anothers: true},
	} {
		pod := &metav1.ObjectMeta{
			Labels:          map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: "abc"},
			OwnerReferences: []metav1.OwnerReference{{Kind: c.kind, Name: c.name, UID: c.uid, Controller: new(true)}},
		}
		if got := c.w.isAnothers(pod); got != c.anothers {
			t.Errorf("for %s %s, a pod of %s %s is another's: %t", c.w.Kind, c.w.GetName(), c.kind, c.name, got)
		}
	}
}
