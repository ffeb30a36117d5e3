package certificate

import (
	"context"
	"crypto"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/tlssecret"
)

// requestKey returns the pending key and the Secret that keeps it, or nil
// while the key is being made.
func (p *pass) requestKey(ctx context.Context, revision int) (crypto.Signer, string, error) {
	// The status may name a key Secret that cert-manager made. certlet's own has a
	// deterministic name, so a pass after a crash finds it even if the status was never
	// written, and no key Secret is orphaned.
	name := keySecretName(p.crt, revision)
	var secret *corev1.Secret
	for _, secretName := range []string{ptr.Deref(p.crt.Status.NextPrivateKeySecretName, name), name} {
		var err error
		if secret, err = p.Cluster.Secrets.Get(ctx, client.ObjectKey{Namespace: p.crt.Namespace, Name: secretName}); err != nil {
			return nil, "", err
		}
		if !isKeySecretOf(secret, p.crt) {
			continue
		}
		key, err := tlssecret.FilesOf(secret).PrivateKey()
		if err == nil && len(cmpki.PrivateKeyMatchesSpec(key, p.crt.Spec)) == 0 && !keyIsDistrusted(key, p.current, p.allDistrusts()) {
			return key, secretName, nil
		}
	}
	if secret != nil && !isKeySecretOf(secret, p.crt) {
		return nil, "", problem.New(reasonNotOwned, "Secret %q is in the way of the next private key; delete it", name)
	}

	key, err := p.nextKey()
	if key == nil {
		return nil, "", err
	}
	keyPEM, err := cmpki.EncodePKCS8PrivateKey(key)
	if err != nil {
		return nil, "", err
	}
	if err := p.storeKey(ctx, corev1ac.Secret(name, p.crt.Namespace).WithData(map[string][]byte{corev1.TLSPrivateKeyKey: keyPEM}), secret); err != nil {
		return nil, "", err
	}
	p.memory.dropKey()
	return key, name, nil
}

// storeKey writes a key Secret over current, which may be nil.
func (p *pass) storeKey(ctx context.Context, desired *corev1ac.SecretApplyConfiguration, current *corev1.Secret) error {
	desired.WithLabels(map[string]string{cmapi.IsNextPrivateKeySecretLabelKey: "true", cmapi.PartOfCertManagerControllerLabelKey: "true"})
	if err := p.Cluster.Secrets.AddOwner(ctx, desired, current, p.crt, kube.AsController); err != nil {
		return err
	}
	if _, err := p.Cluster.Secrets.Apply(ctx, kube.FieldManager, desired, current); err != nil {
		return fmt.Errorf("cannot store the next private key: %w", err)
	}
	return nil
}

func keySecretName(crt *cmapi.Certificate, revision int) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s/%d/%d", crt.UID, revision, failuresOf(crt)))
	return fmt.Sprintf("%s-%x", strings.TrimRight(crt.Name[:min(len(crt.Name), 52)], ".-"), sum[:4])
}

func isKeySecretOf(secret *corev1.Secret, crt *cmapi.Certificate) bool {
	return secret != nil && secret.Labels[cmapi.IsNextPrivateKeySecretLabelKey] == "true" && metav1.IsControlledBy(secret, crt)
}

// deleteKeySecrets deletes the named Secrets that hold one of this Certificate's pending
// keys, except the one named keep.
func (p *pass) deleteKeySecrets(ctx context.Context, keep string, names ...string) error {
	for _, name := range slices.Compact(names) {
		if name == "" || name == keep {
			continue
		}
		secret, err := p.Cluster.Secrets.Get(ctx, client.ObjectKey{Namespace: p.crt.Namespace, Name: name})
		if err == nil && isKeySecretOf(secret, p.crt) {
			err = p.Cluster.Delete(ctx, secret.DeepCopy(), client.Preconditions{UID: &secret.UID})
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
