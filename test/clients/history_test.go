//go:build clients

package clients

import (
	"cmp"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/test/harness"
)

// A moment is the leaf's Secret and the injected or published ConfigMap as they stood together.
type moment struct {
	secret    *corev1.Secret
	configMap *corev1.ConfigMap
}

// root returns the root that the leaf is under, which ca.crt lists first.
func (m moment) root(t *testing.T) *x509.Certificate {
	t.Helper()
	return harness.Roots(t, m.secret.Data[cmmeta.TLSCAKey])[0]
}

// A volume is a directory that stands in for a pod's mounts.
type volume string

// mount gives a peer the certificate of one moment and the roots of another.
func (v volume) mount(t *testing.T, p peer, certificate, trust moment) end {
	t.Helper()
	fromSecret := func(m moment, key string) string { return v.write(t, key, m.secret.Data[key]) }
	var files credentials
	switch p.source {
	case fromJKS:
		files.certificate = fromSecret(certificate, cmapi.JKSSecretKey)
		files.key = files.certificate
	case fromPKCS12, fromConfigMapPKCS12:
		files.certificate = fromSecret(certificate, cmapi.PKCS12SecretKey)
		files.key = files.certificate
	case fromCACert, fromConfigMap:
		files.certificate, files.key = fromSecret(certificate, corev1.TLSCertKey), fromSecret(certificate, corev1.TLSPrivateKeyKey)
	}
	switch p.source {
	case fromConfigMap:
		files.trust = v.write(t, cmmeta.TLSCAKey, []byte(trust.configMap.Data[cmmeta.TLSCAKey]))
	case fromConfigMapPKCS12:
		files.trust = v.write(t, cmapi.PKCS12TruststoreKey, trust.configMap.BinaryData[cmapi.PKCS12TruststoreKey])
	default:
		files.trust = fromSecret(trust, string(p.source))
	}
	return end{p, files}
}

// write names a file after its content, so that a handshake between the same paths need not be repeated.
func (v volume) write(t *testing.T, name string, content []byte) string {
	t.Helper()
	if len(content) == 0 {
		t.Fatalf("%s is missing or empty", name)
	}
	path := filepath.Join(string(v), fmt.Sprintf("%.8x-%s", sha256.Sum256(content), name))
	if _, err := os.Stat(path); err != nil {
		harness.Must(t, os.WriteFile(path, content, 0o600))
	}
	return path
}

// A recorder sees every version of the two objects, however briefly it lasts.
type recorder struct {
	last                moment
	secrets, configMaps watch.Interface
}

func record(t *testing.T, cluster *harness.Cluster, from moment) *recorder {
	t.Helper()
	follow := func(list client.ObjectList, object client.Object) watch.Interface {
		changes, err := cluster.Client.Watch(t.Context(), list,
			client.InNamespace(object.GetNamespace()), client.MatchingFields{"metadata.name": object.GetName()},
			&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: object.GetResourceVersion()}})
		harness.Must(t, err)
		t.Cleanup(changes.Stop)
		return changes
	}
	return &recorder{last: from, secrets: follow(&corev1.SecretList{}, from.secret), configMaps: follow(&corev1.ConfigMapList{}, from.configMap)}
}

// upTo returns a moment for each write since the last call, ending with now.
func (r *recorder) upTo(t *testing.T, now moment) []moment {
	t.Helper()
	writes := slices.Concat(versions(t, r.secrets, r.last.secret, now.secret), versions(t, r.configMaps, r.last.configMap, now.configMap))
	slices.SortFunc(writes, func(a, b client.Object) int { return cmp.Compare(revision(t, a), revision(t, b)) })
	var moments []moment
	for _, object := range writes {
		switch object := object.(type) {
		case *corev1.Secret:
			r.last.secret = object
		case *corev1.ConfigMap:
			r.last.configMap = object
		}
		moments = append(moments, r.last)
	}
	return moments
}

// versions reads an object's versions after from, up to and including to.
func versions(t *testing.T, changes watch.Interface, from, to client.Object) []client.Object {
	t.Helper()
	var seen []client.Object
	for at := from; at.GetResourceVersion() != to.GetResourceVersion(); seen = append(seen, at) {
		select {
		case event := <-changes.ResultChan():
			if event.Type != watch.Modified {
				t.Fatalf("watching %s: got the event %q, want a change", to.GetName(), event.Type)
			}
			at = event.Object.(client.Object)
		case <-time.After(harness.Patience):
			t.Fatalf("the watch of %s never reached version %s", to.GetName(), to.GetResourceVersion())
		}
	}
	return seen
}

// revision orders writes of different kinds, which holds because the harness keeps them all in one etcd.
func revision(t *testing.T, object client.Object) uint64 {
	t.Helper()
	number, err := strconv.ParseUint(object.GetResourceVersion(), 10, 64)
	harness.Must(t, err)
	return number
}
