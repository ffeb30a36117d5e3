//go:build upgrade

package upgrade

import (
	"bytes"
	"errors"
	"fmt"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/test/harness"
)

// A snapshot is the cluster's Certificates and Secrets at one time.
type snapshot struct {
	certificates map[client.ObjectKey]cmapi.Certificate
	secrets      map[client.ObjectKey]corev1.Secret
}

func takeSnapshot(t *testing.T, cluster *harness.Cluster) snapshot {
	t.Helper()
	var certificates cmapi.CertificateList
	var secrets corev1.SecretList
	harness.Must(t, errors.Join(cluster.Client.List(t.Context(), &certificates), cluster.Client.List(t.Context(), &secrets)))
	s := snapshot{map[client.ObjectKey]cmapi.Certificate{}, map[client.ObjectKey]corev1.Secret{}}
	for _, certificate := range certificates.Items {
		s.certificates[client.ObjectKeyFromObject(&certificate)] = certificate
	}
	for _, secret := range secrets.Items {
		s.secrets[client.ObjectKeyFromObject(&secret)] = secret
	}
	return s
}

// checkIssuances returns nil if, by the later snapshot, a Certificate is Ready
// and has been issued exactly once more if it was due, and otherwise not at all.
func (s snapshot) checkIssuances(later snapshot, key client.ObjectKey, due bool) error {
	before, after := s.certificates[key], later.certificates[key]
	if after.UID != before.UID {
		return errors.New("it was deleted")
	}
	revision, wantRevision := ptr.Deref(after.Status.Revision, 0), ptr.Deref(before.Status.Revision, 0)
	if due {
		wantRevision++
	}
	secret := client.ObjectKey{Namespace: key.Namespace, Name: before.Spec.SecretName}
	replaced := !bytes.Equal(s.secrets[secret].Data[corev1.TLSCertKey], later.secrets[secret].Data[corev1.TLSCertKey])
	if replaced != due || revision != wantRevision {
		return fmt.Errorf("got reissued=%t and revision %d, want reissued=%t and revision %d", replaced, revision, due, wantRevision)
	}
	return harness.Ready(&after)
}

// checkUntouched returns nil if, in the later snapshot, a Secret still has every
// key and annotation as it was. It may have gained some.
func (s snapshot) checkUntouched(later snapshot, key client.ObjectKey) error {
	before, after := s.secrets[key], later.secrets[key]
	if before.UID == "" || after.UID != before.UID {
		return fmt.Errorf("its UID went from %q to %q", before.UID, after.UID)
	}
	var changes []error
	for name, value := range before.Data {
		if !bytes.Equal(after.Data[name], value) {
			changes = append(changes, fmt.Errorf("its %s has changed", name))
		}
	}
	for name, value := range before.Annotations {
		if now := after.Annotations[name]; now != value {
			changes = append(changes, fmt.Errorf("its annotation %s went from %q to %q", name, value, now))
		}
	}
	return errors.Join(changes...)
}
