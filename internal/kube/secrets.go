package kube

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/recent"
)

// rememberedSecrets bounds the unlabelled Secrets that are kept whole.
const rememberedSecrets = 128

// Secrets reads and writes Secrets. Those with cert-manager's label come from
// the cache; others are fetched when their cached version changes. A read
// never returns something older than a write made through it, whichever
// controller made that write.
type Secrets struct {
	cluster *Cluster
	fetched recent.Cache[client.ObjectKey, *corev1.Secret]

	mu sync.Mutex
	// written holds the version of each write that the caches have yet to show.
	written map[client.ObjectKey]string
}

func newSecrets(c *Cluster) *Secrets {
	indexAnnouncements(c)
	return &Secrets{cluster: c, fetched: recent.New[client.ObjectKey, *corev1.Secret](rememberedSecrets), written: map[client.ObjectKey]string{}}
}

// Get returns nil if there is no such Secret. The result is shared: do not
// change it.
func (s *Secrets) Get(ctx context.Context, key client.ObjectKey) (*corev1.Secret, error) {
	secret := new(corev1.Secret)
	err := s.cluster.Get(ctx, key, secret, client.UnsafeDisableDeepCopy)
	if err == nil && !s.behind(key, secret.ResourceVersion) {
		return secret, nil
	}
	if client.IgnoreNotFound(err) != nil {
		return nil, err
	}

	// A Secret in neither cache counts as older than any write.
	partial := Metadata(secret)
	partial.ResourceVersion = createOnly
	err = s.cluster.Get(ctx, key, partial, client.UnsafeDisableDeepCopy)
	if client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	if !s.behind(key, partial.ResourceVersion) {
		if err != nil {
			s.fetched.Remove(key)
			return nil, nil
		}
		if known, ok := s.fetched.Get(key); ok && !Older(known.ResourceVersion, partial.ResourceVersion) {
			return known, nil
		}
	}
	return s.Fetch(ctx, key)
}

// Fetch is Get from the API server.
func (s *Secrets) Fetch(ctx context.Context, key client.ObjectKey) (*corev1.Secret, error) {
	secret := new(corev1.Secret)
	switch err := s.cluster.Live.Get(ctx, key, secret); {
	case apierrors.IsNotFound(err):
		s.fetched.Remove(key)
		s.forgetWrite(key)
		return nil, nil
	case err != nil:
		return nil, err
	}
	s.fetched.Add(key, secret)
	return secret, nil
}

func (s *Secrets) noteWrite(key client.ObjectKey, version string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.written[key] = version
}

func (s *Secrets) forgetWrite(key client.ObjectKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.written, key)
}

// behind reports whether a cached version is from before the Secret's last write.
func (s *Secrets) behind(key client.ObjectKey, version string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if Older(version, s.written[key]) {
		return true
	}
	delete(s.written, key)
	return false
}

// createOnly is a resource version that no stored Secret has. An apply that
// names it can create a Secret, but conflicts with one that exists.
const createOnly = "1"

// Apply forces desired onto the Secret that was read as current, or creates it
// if current is nil. It returns a conflict if the Secret is no longer as it was
// read, and otherwise the new resource version.
func (s *Secrets) Apply(ctx context.Context, manager string, desired *corev1ac.SecretApplyConfiguration, current *corev1.Secret) (string, error) {
	desired.WithResourceVersion(createOnly)
	if current != nil {
		// Without the UID, the apply would bring back a Secret that has been deleted.
		desired.WithResourceVersion(current.ResourceVersion).WithUID(current.UID)
	}
	if err := s.cluster.Apply(ctx, desired, client.FieldOwner(manager), client.ForceOwnership); err != nil {
		return "", err
	}
	s.noteWrite(client.ObjectKey{Namespace: *desired.Namespace, Name: *desired.Name}, *desired.ResourceVersion)
	return *desired.ResourceVersion, nil
}

// Update makes the Secret that was read as current equal to desired, or creates
// it if current is nil. Unlike Apply, it can remove what another writer added.
// It returns a conflict if the Secret is no longer as it was read.
func (s *Secrets) Update(ctx context.Context, desired, current *corev1.Secret) error {
	var err error
	if current == nil {
		err = s.cluster.Client.Create(ctx, desired)
	} else {
		err = s.cluster.Client.Patch(ctx, desired, client.MergeFromWithOptions(current, client.MergeFromWithOptimisticLock{}))
	}
	if err == nil {
		s.noteWrite(client.ObjectKeyFromObject(desired), desired.ResourceVersion)
	}
	return err
}
