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
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/tlssecret"
)

// ownerField indexes CertificateRequests by the UID of their controller.
const ownerField = "controller"

// request is the request path: it takes the CertificateRequest of the next
// revision one step further. local tells that certlet itself will answer it.
func (p *pass) request(ctx context.Context, local bool) (attempt, error) {
	revision := revisionOf(p.current, p.crt) + 1
	name, err := requestName(p.crt, revision)
	if err != nil {
		return attempt{}, err
	}
	request := new(cmapi.CertificateRequest)
	if err := p.Cluster.Get(ctx, client.ObjectKey{Namespace: p.crt.Namespace, Name: name}, request); apierrors.IsNotFound(err) {
		request = nil
	} else if err != nil {
		return attempt{}, err
	}

	pending := attempt{keySecret: pendingKeySecret(p.crt)}
	backoff := p.backoff(request, local)
	switch v := judgeRequest(p.crt, request, backoff, p.Now); {
	case v.failure != nil:
		return attempt{issuanceErr: v.failure, uncounted: v.uncounted, retry: v.retry}, nil
	case v.obsolete:
		return pending, p.deleteRequest(ctx, request)
	}

	key, keySecret, err := p.requestKey(ctx, revision)
	if key == nil {
		return pending, err
	}
	pending = attempt{key: key, keySecret: keySecret}
	switch {
	case request == nil:
		return pending, p.createRequest(ctx, name, revision, key, keySecret)
	case !requestedFor(request, key):
		return pending, p.deleteRequest(ctx, request)
	case !answered(request):
		return pending, nil
	}

	keyPEM, err := encodeKey(p.crt, key)
	if err != nil {
		return pending, err
	}
	c, fault := newCandidate(p.crt, tlssecret.Files{KeyPEM: keyPEM, CertPEM: request.Status.Certificate, CAPEM: request.Status.CA}, p.Now)
	if fault != nil {
		return attempt{issuanceErr: withRetry(fault, p.crt, backoff), uncounted: true}, nil
	}
	pending.candidate = c
	return pending, nil
}

func (p *pass) createRequest(ctx context.Context, name string, revision int, key crypto.Signer, keySecret string) error {
	if p.memory.requested == keySecret {
		// The cache is behind the last create, or somebody deleted that request.
		err := p.Cluster.Live.Get(ctx, client.ObjectKey{Namespace: p.crt.Namespace, Name: name}, new(cmapi.CertificateRequest))
		if !apierrors.IsNotFound(err) {
			return err
		}
		if err := p.limitRepair(ctx); err != nil {
			return err
		}
	}
	request, err := newRequest(p.crt, name, revision, key, keySecret)
	if err != nil {
		return problem.New("RequestFailed", "The CertificateRequest cannot be built: %v. Correct the spec", err)
	}
	if err := p.Cluster.Create(ctx, request); err != nil {
		return fmt.Errorf("cannot create CertificateRequest %q: %w", name, err)
	}
	p.memory.requested = keySecret
	p.Cluster.Events.Normal(p.crt, "Requested", fmt.Sprintf("Created new CertificateRequest resource %q", name))
	return nil
}

func (p *pass) deleteRequest(ctx context.Context, request *cmapi.CertificateRequest) error {
	return client.IgnoreNotFound(p.Cluster.Delete(ctx, request, client.Preconditions{UID: &request.UID}))
}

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
		if err == nil && len(cmpki.PrivateKeyMatchesSpec(key, p.crt.Spec)) == 0 && !keyIsDistrusted(key, p.crt, p.current) {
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
	desired := corev1ac.Secret(name, p.crt.Namespace).
		WithLabels(map[string]string{cmapi.IsNextPrivateKeySecretLabelKey: "true", cmapi.PartOfCertManagerControllerLabelKey: "true"}).
		WithData(map[string][]byte{corev1.TLSPrivateKeyKey: keyPEM})
	if err := p.Cluster.Secrets.AddOwner(ctx, desired, secret, p.crt, kube.AsController); err != nil {
		return nil, "", err
	}
	if _, err := p.Cluster.Secrets.Apply(ctx, kube.FieldManager, desired, secret); err != nil {
		return nil, "", fmt.Errorf("cannot store the next private key: %w", err)
	}
	p.memory.dropKey()
	return key, name, nil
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

// pruneRequests deletes the Certificate's surplus CertificateRequests. Call it only when
// no issuance is under way, or it would delete the pending request.
func (p *pass) pruneRequests(ctx context.Context) error {
	var requests cmapi.CertificateRequestList
	if err := p.Cluster.List(ctx, &requests, client.InNamespace(p.crt.Namespace), client.MatchingFields{ownerField: string(p.crt.UID)}); err != nil {
		return err
	}
	for _, request := range surplusRequests(p.crt, p.current, requests.Items) {
		if err := p.deleteRequest(ctx, &request); err != nil {
			return err
		}
	}
	return nil
}
