package harness

import (
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Never is the lag of a server that reads its certificate only when it starts.
const Never time.Duration = math.MaxInt64

// A Mount is a Secret or ConfigMap as a pod sees it: the first content at once, each later
// one after a lag, and the last one still when the object is deleted.
type Mount struct {
	name string
	lag  time.Duration

	mu       sync.Mutex
	versions []mountedVersion
}

type mountedVersion struct {
	seen time.Time
	data map[string][]byte
}

// MountSecret follows a Secret, which need not exist yet, until t ends.
func (c *Cluster) MountSecret(t T, namespace, name string, lag time.Duration) *Mount {
	return c.mount(t, &corev1.SecretList{}, namespace, name, lag)
}

// MountConfigMap is [Cluster.MountSecret] for the text keys of a ConfigMap.
func (c *Cluster) MountConfigMap(t T, namespace, name string, lag time.Duration) *Mount {
	return c.mount(t, &corev1.ConfigMapList{}, namespace, name, lag)
}

// MountTrustBundle is [Cluster.MountSecret] for a ClusterTrustBundle, whose roots are the file ca.crt.
func (c *Cluster) MountTrustBundle(t T, name string, lag time.Duration) *Mount {
	return c.mount(t, &certificatesv1.ClusterTrustBundleList{}, "", name, lag)
}

func (c *Cluster) mount(t T, kind client.ObjectList, namespace, name string, lag time.Duration) *Mount {
	mount := &Mount{name: namespace + "/" + name, lag: lag}
	ctx, stop := context.WithCancel(background)
	t.Cleanup(stop)
	// Each new watch starts with the current state, so an outage loses nothing.
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		watcher, err := c.Client.Watch(ctx, kind, client.InNamespace(namespace), client.MatchingFields{"metadata.name": name})
		if err != nil {
			return
		}
		defer watcher.Stop()
		for event := range watcher.ResultChan() {
			if files := filesOf(event.Object); event.Type != watch.Deleted && len(files) > 0 {
				mount.mu.Lock()
				mount.versions = append(mount.versions, mountedVersion{time.Now(), files})
				mount.mu.Unlock()
			}
		}
	}, 200*time.Millisecond)
	return mount
}

func filesOf(object runtime.Object) map[string][]byte {
	files := map[string][]byte{}
	switch object := object.(type) {
	case *corev1.Secret:
		files = object.Data
	case *corev1.ConfigMap:
		maps.Copy(files, object.BinaryData)
		for key, text := range object.Data {
			files[key] = []byte(text)
		}
	case *certificatesv1.ClusterTrustBundle:
		files["ca.crt"] = []byte(object.Spec.TrustBundle)
	}
	return files
}

// Data returns what the pod would read now; nil until the object has had data.
func (m *Mount) Data() map[string][]byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, version := range slices.Backward(m.versions) {
		if i == 0 || time.Since(version.seen) >= m.lag {
			return version.data
		}
	}
	return nil
}

// Latest is [Mount.Data] without the lag.
func (m *Mount) Latest() map[string][]byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.versions) == 0 {
		return nil
	}
	return m.versions[len(m.versions)-1].data
}

// Reload skips the lag once, as a restart of the pod does.
func (m *Mount) Reload() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.versions = m.versions[max(0, len(m.versions)-1):]
}

// KeyPair returns the mounted tls.crt and tls.key.
func (m *Mount) KeyPair() (*tls.Certificate, error) {
	data := m.Data()
	pair, err := tls.X509KeyPair(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return nil, fmt.Errorf("the mounted Secret %s: %w", m.name, err)
	}
	return &pair, nil
}
