package restart_test

import (
	"context"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/controller/restart"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/published"
	"github.com/certlet/certlet/test/sim"
)

// fetchCounter counts the reads of whole ConfigMaps from the API server, by name.
type fetchCounter struct {
	client.Reader
	fetches map[string]int
}

func (f fetchCounter) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	if _, whole := obj.(*corev1.ConfigMap); whole {
		f.fetches[key.Name]++
	}
	return f.Reader.Get(ctx, key, obj, opts...)
}

func TestAPublishedConfigMapIsFetchedOnceForEachVersion(t *testing.T) {
	fetches := map[string]int{}
	c := sim.New(t, func(c *kube.Cluster) []kube.Loop {
		c.Live = fetchCounter{c.Live, fetches}
		loop, _ := restart.New(restart.Options{Cluster: c, Authorities: &authority.Store{Cluster: c, Namespace: "certlet"}, TrustBundles: c.Gate(), Concurrent: 1})
		return []kube.Loop{loop}
	})
	roots := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "roots"}}
	published.Mark(roots, "default")
	web := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", Annotations: map[string]string{certletv1.RestartAnnotation: "true"}}}
	web.Spec.Selector = &metav1.LabelSelector{}
	web.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "roots", VolumeSource: corev1.VolumeSource{
		ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: roots.Name}},
	}}}
	c.Create(roots, web)
	c.Run(0)

	c.EditStatus(web, func() { web.Status.Replicas++ })
	c.Run(0)
	if got := fetches[roots.Name]; got != 1 {
		t.Errorf("it was fetched %d times with no change, want 1", got)
	}

	root := pki.NoRootCA() // any certificate will do
	c.Edit(roots, func() { roots.Data = map[string]string{"ca.crt": string(pki.PEM(root))} })
	c.Run(0)
	record := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "certlet-restart-deployment-web"}}
	if c.Read(record); fetches[roots.Name] != 2 || !strings.Contains(record.Data["record.json"], pki.Fingerprint(root)) {
		t.Errorf("after a change it has been fetched %d times, and the record is %s; want 2, and the new root", fetches[roots.Name], record.Data)
	}
}
