package certificate

import (
	"context"
	"crypto"
	"fmt"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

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
	c, fault := p.newCandidate(tlssecret.Files{KeyPEM: keyPEM, CertPEM: request.Status.Certificate, CAPEM: request.Status.CA})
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
