package kube

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestGateOpensOnceAndAnOutageDecidesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, started := time.Now(), new(atomic.Int32)
		c := Connect(Connection{MayList: func(context.Context, client.Object) (bool, error) {
			if time.Since(began) < 5*time.Second {
				return false, errors.New("the API server is down")
			}
			return time.Since(began) >= time.Minute, nil
		}})
		gate := c.Gate(&certificatesv1.ClusterTrustBundle{})
		part := gate.onceOpen([]Feed{func(context.Context, Queue) { started.Add(1) }})
		want := func(after time.Duration, undecided, open bool, feeds int32) {
			t.Helper()
			time.Sleep(after)
			synctest.Wait()
			if gate.Undecided() != undecided || gate.Open() != open || started.Load() != feeds || c.Activity.IdleFor(0) == undecided {
				t.Fatalf("after %s: undecided %t, open %t, %d feeds started, idle %t", time.Since(began), gate.Undecided(), gate.Open(), started.Load(), c.Activity.IdleFor(0))
			}
		}
		part(t.Context(), Queue{})
		want(4*time.Second, true, false, 0)
		want(55*time.Second, false, false, 0)
		want(11*time.Second, false, true, 1)
		part(t.Context(), Queue{})
		want(time.Hour, false, true, 2)
	})
}

func TestOtherSignersRequestIsCachedAsAName(t *testing.T) {
	for signerName, kept := range map[string]bool{"example.com/signer": false, "certletissuers.certlet.dev/shop.ca": true} {
		request := &certificatesv1.PodCertificateRequest{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "req"},
			Spec:       certificatesv1.PodCertificateRequestSpec{SignerName: signerName, StubPKCS10Request: make([]byte, 1000)},
			Status:     certificatesv1.PodCertificateRequestStatus{CertificateChain: string(make([]byte, 1000))},
		}
		if _, err := slimObject(request); err != nil || request.Name != "req" || (request.Size() > 100) != kept {
			t.Errorf("a request to %s is cached in %d bytes (%v)", signerName, request.Size(), err)
		}
	}
}
