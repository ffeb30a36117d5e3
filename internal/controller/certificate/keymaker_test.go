package certificate

import (
	"crypto"
	"slices"
	"sync"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
)

func TestFirstKeyWaitsForNoReissueAndNoSlowerKey(t *testing.T) {
	withKey := func(size int, notAfter *metav1.Time) *cmapi.Certificate {
		return &cmapi.Certificate{
			Spec:   cmapi.CertificateSpec{PrivateKey: &cmapi.CertificatePrivateKey{Size: size}},
			Status: cmapi.CertificateStatus{NotAfter: notAfter},
		}
	}
	m := newKeyMaker(new(kube.Activity))
	m.ready = func(kube.Key) {}
	for _, blocker := range []*cmapi.Certificate{withKey(4096, new(metav1.Now())), withKey(8192, nil)} {
		m.laneOf(blocker).add("other", func() { <-t.Context().Done() })
	}
	select {
	case <-m.start(withKey(3072, nil)).done:
	case <-time.After(time.Minute):
		t.Error("the key is still waiting")
	}
}

func TestNamespacesTakeTurns(t *testing.T) {
	l := &lane{jobs: map[string][]func(){}, running: true}
	var order []string
	for _, namespace := range []string{"a", "a", "a", "b", "c", "b"} {
		l.add(namespace, func() { order = append(order, namespace) })
	}
	for job := l.next(); job != nil; job = l.next() {
		job()
	}
	if want := []string{"a", "b", "c", "a", "b", "a"}; !slices.Equal(order, want) {
		t.Errorf("the order is %q, want %q", order, want)
	}
}

func TestNoKeyIsHandedOutTwice(t *testing.T) {
	m := newKeyMaker(new(kube.Activity))
	keys := make([]crypto.Signer, 4)
	var takers sync.WaitGroup
	for i := range keys {
		takers.Go(func() { keys[i] = m.start(new(cmapi.Certificate)).key })
	}
	takers.Wait()
	for i, key := range keys {
		if fields := cmpki.PrivateKeyMatchesSpec(key, cmapi.CertificateSpec{}); len(fields) > 0 {
			t.Errorf("key %d does not match %s", i, fields)
		}
		if slices.ContainsFunc(keys[:i], func(other crypto.Signer) bool { return pki.KeyMatches(key, other.Public()) }) {
			t.Errorf("key %d is an earlier one", i)
		}
	}
}
