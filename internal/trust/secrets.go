package trust

import (
	"bytes"
	"context"
	"crypto/x509"
	"slices"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/tlssecret"
)

// rootField indexes leaf Secrets by their own root.
const rootField = "root"

// unlistedSecrets stands in for the stragglers while the cache cannot be read.
const unlistedSecrets = "the Secrets, which cannot be listed"

// leafSecrets are the Secrets of Certificates. They hold roots in ca.crt, but do not
// implement Reader: the Surveyor also needs them as the origins from which the Readers
// get their roots.
type leafSecrets struct {
	cluster *kube.Cluster
	// backlogs are those of the controllers that act on Certificates.
	backlogs []*kube.Backlog
}

func newLeafSecrets(c *kube.Cluster, backlogs []*kube.Backlog) leafSecrets {
	c.Index(&corev1.Secret{}, rootField, func(obj client.Object) []string {
		if root := tlssecret.OwnRootFingerprint(obj.(*corev1.Secret)); root != "" {
			return []string{root}
		}
		return nil
	})
	return leafSecrets{c, backlogs}
}

// using names the Secrets whose certificate is under root.
func (l leafSecrets) using(ctx context.Context, root *x509.Certificate) (lag Lag) {
	secrets, err := l.under(ctx, root)
	if err != nil {
		return Lag{Stragglers: []string{unlistedSecrets}}
	}
	for i := range secrets {
		l.addStraggler(&lag, &secrets[i])
	}
	return lag
}

// peers splits the Secrets under old into those whose ca.crt holds next, and those
// whose ca.crt does not.
func (l leafSecrets) peers(ctx context.Context, old, next *x509.Certificate) (holding []Origin, lacking Lag) {
	secrets, err := l.under(ctx, old)
	if err != nil {
		return nil, Lag{Stragglers: []string{unlistedSecrets}}
	}
	wanted := pki.PEM(next)
	for i := range secrets {
		if secret := &secrets[i]; bytes.Contains(tlssecret.FilesOf(secret).CAPEM, wanted) {
			holding = append(holding, FromSecret(client.ObjectKeyFromObject(secret)))
		} else {
			l.addStraggler(&lacking, secret)
		}
	}
	return holding, lacking
}

// under lists the Secrets whose own root is root. It leaves out a Secret whose
// Certificate is gone or names another Secret, since nothing will ever reissue it.
func (l leafSecrets) under(ctx context.Context, root *x509.Certificate) ([]corev1.Secret, error) {
	var list corev1.SecretList
	if err := l.cluster.List(ctx, &list, client.MatchingFields{rootField: pki.Fingerprint(root)}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	var crt cmapi.Certificate // one for all, as a fleet is counted again and again
	return slices.DeleteFunc(list.Items, func(secret corev1.Secret) bool {
		err := l.cluster.Get(ctx, client.ObjectKey{Namespace: secret.Namespace, Name: tlssecret.CertificateOf(&secret)}, &crt, client.UnsafeDisableDeepCopy)
		return apierrors.IsNotFound(err) || err == nil && crt.Spec.SecretName != secret.Name
	}), nil
}

func (l leafSecrets) addStraggler(lag *Lag, secret *corev1.Secret) {
	lag.Stragglers = append(lag.Stragglers, "Secret/"+client.ObjectKeyFromObject(secret).String())
	certificate := kube.NewKey(secret.Namespace, tlssecret.CertificateOf(secret))
	lag.Backlogged = lag.Backlogged || slices.ContainsFunc(l.backlogs, func(b *kube.Backlog) bool { return b.Has(certificate, l.cluster.Now()) })
}
