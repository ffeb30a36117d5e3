package certificate

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/certlet/certlet/internal/certstatus"
	"github.com/certlet/certlet/internal/schedule"
	"github.com/certlet/certlet/internal/tlssecret"
)

func TestJudgeRequest(t *testing.T) {
	now := time.Date(2031, 5, 6, 7, 8, 9, 0, time.UTC)
	type (
		certificate = *cmapi.Certificate
		request     = *cmapi.CertificateRequest
	)
	fail := func(r request) request {
		r.Status.Conditions = []cmapi.CertificateRequestCondition{{Type: "Ready", Status: "False", Reason: "Failed"}}
		return r
	}
	count := func(c certificate, reason string, ago time.Duration) {
		c.Status.FailedIssuanceAttempts, c.Status.LastFailureTime = new(1), &metav1.Time{Time: now.Add(-ago)}
		statusBuilder{&c.Status, c.Generation, now}.set(cmapi.CertificateConditionIssuing, cmmeta.ConditionFalse, reason, "")
	}
	const runs, replaced, counted, waits, blocked = "runs", "replaced", "counted", "waits", "blocked"
	for name, tc := range map[string]struct {
		change func(certificate, request) request
		want   string
	}{
		"pending":               {func(_ certificate, r request) request { return r }, runs},
		"newly failed":          {func(_ certificate, r request) request { return fail(r) }, counted},
		"failed lately":         {func(c certificate, r request) request { count(c, "Failed", time.Minute); return fail(r) }, waits},
		"failed long ago":       {func(c certificate, r request) request { count(c, "Failed", time.Hour); return fail(r) }, replaced},
		"failed and gone":       {func(c certificate, _ request) request { count(c, "Failed", time.Minute); return nil }, waits},
		"gone, spec edited":     {func(c certificate, _ request) request { count(c, "Failed", time.Minute); c.Generation++; return nil }, runs},
		"somebody else's":       {func(_ certificate, r request) request { r.OwnerReferences, r.Annotations = nil, nil; return r }, blocked},
		"no longer in the way":  {func(c certificate, _ request) request { count(c, reasonNotOwned, time.Minute); return nil }, runs},
		"from before a restore": {func(c certificate, r request) request { c.UID = "new"; return r }, replaced},
		"renewed by hand": {func(c certificate, r request) request {
			count(c, "Failed", time.Minute)
			certstatus.AskForIssuance(c, "ManuallyTriggered", "", now)
			return fail(r)
		}, replaced},
		"given a duration in the spec": {func(c certificate, r request) request {
			c.Spec.Duration = &metav1.Duration{Duration: time.Hour}
			return r
		}, replaced},
		"given a duration by a policy": {func(_ certificate, r request) request {
			r.Spec.Duration = &metav1.Duration{Duration: time.Hour}
			return r
		}, runs},
		"given name constraints": {func(c certificate, r request) request {
			c.Spec.NameConstraints = &cmapi.NameConstraints{Permitted: &cmapi.NameConstraintItem{DNSDomains: []string{"test"}}}
			return r
		}, replaced},
	} {
		crt := &cmapi.Certificate{ObjectMeta: metav1.ObjectMeta{Name: "app", UID: "old"}, Spec: cmapi.CertificateSpec{
			CommonName: "app", IsCA: true, PrivateKey: &cmapi.CertificatePrivateKey{Algorithm: cmapi.Ed25519KeyAlgorithm},
		}}
		made, err := newRequest(crt, "app-1", 1, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), "key")
		if err != nil {
			t.Fatal(err)
		}
		got := runs
		switch v := judgeRequest(crt, tc.change(crt, made), schedule.Backoff{Min: time.Hour, Max: time.Hour}, now); {
		case v.obsolete:
			got = replaced
		case v.uncounted:
			got = counted
		case !v.retry.IsZero():
			got = waits
		case v.failure != nil:
			got = blocked
		}
		if got != tc.want {
			t.Errorf("%s: %s, want %s", name, got, tc.want)
		}
	}
}

func TestRequestThatTheSecretDoesNotAnswerIsSurplus(t *testing.T) {
	key, other := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, ed25519.SeedSize))
	crt := &cmapi.Certificate{Spec: cmapi.CertificateSpec{
		DNSNames: []string{"leaf.test"}, PrivateKey: &cmapi.CertificatePrivateKey{Algorithm: cmapi.Ed25519KeyAlgorithm},
	}}
	current, edited := tlssecret.Content{Key: key, Issuance: &tlssecret.Issuance{Revision: 1}}, crt.DeepCopy()
	edited.Spec.DNSNames = []string{"before.test"}
	for name, tc := range map[string]struct {
		crt     *cmapi.Certificate
		key     crypto.Signer
		surplus int
	}{
		"answered":         {crt, key, 0},
		"for another key":  {crt, other, 1},
		"for another spec": {edited, key, 1},
	} {
		request, err := newRequest(tc.crt, "leaf-1", 1, tc.key, "key")
		if err != nil {
			t.Fatal(err)
		}
		if got := surplusRequests(crt, current, []cmapi.CertificateRequest{*request}); len(got) != tc.surplus {
			t.Errorf("%s: %d are surplus, want %d", name, len(got), tc.surplus)
		}
	}
}
