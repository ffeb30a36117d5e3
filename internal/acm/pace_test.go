package acm

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/acm/acmtest"
	"github.com/certlet/certlet/internal/importsource"
)

var (
	noon   = time.Date(2031, 3, 7, 12, 0, 0, 0, time.UTC)
	byName = certletv1.ACMSource{DomainName: shop, Region: acmtest.Region}
)

func TestTurns(t *testing.T) {
	type poll struct {
		imp  *certletv1.CertificateImport
		keys string
	}
	fresh := func(region, account string) *certletv1.CertificateImport {
		return importOf(certletv1.ACMSource{ARN: fmt.Sprintf("arn:aws:acm:%s:%s:certificate/1", region, account)})
	}
	ready := func(region, account string) *certletv1.CertificateImport {
		imp := fresh(region, account)
		imp.Status.ARN, imp.Status.Conditions = imp.Spec.ACM.ARN, []metav1.Condition{{Type: certletv1.ConditionReady, Status: metav1.ConditionTrue}}
		return imp
	}
	const west, east, ms = "eu-west-1", "us-east-1", time.Millisecond
	ours, edited, named := ready(west, "1"), ready(west, "1"), importOf(byName)
	edited.Generation++

	for name, tc := range map[string]struct {
		polls []poll
		want  []time.Duration
	}{
		"one account, whatever the keys": {[]poll{{ours, "a"}, {ours, "b"}, {ours, "c"}}, []time.Duration{0, 250 * ms, 500 * ms}},
		"other accounts and regions":     {[]poll{{ours, "a"}, {ready(west, "2"), "a"}, {ready(east, "1"), "a"}}, []time.Duration{0, 0, 0}},
		"new imports, by their keys":     {[]poll{{fresh(west, "1"), "a"}, {fresh(west, "2"), "a"}, {fresh(west, "1"), "b"}}, []time.Duration{0, 250 * ms, 0}},
		"a claim to another's account":   {[]poll{{fresh(west, "1"), "b"}, {edited, "c"}, {ours, "a"}}, []time.Duration{0, 0, 0}},
		"only the first has to list":     {[]poll{{named, "a"}, {named, "a"}, {named, "a"}}, []time.Duration{0, 2000 * ms, 2250 * ms}},
	} {
		store := NewStore()
		var got []time.Duration
		for _, p := range tc.polls {
			// The ID is the same throughout, since anyone can know it.
			keys := secretWith(map[string][]byte{keyAccessKeyID: []byte("ID"), keySecretAccessKey: []byte(p.keys)})
			got = append(got, store.Turn(p.imp, keys, noon).Sub(noon))
		}
		if !slices.Equal(got, tc.want) {
			t.Errorf("%s: the turns are at %v, want %v", name, got, tc.want)
		}
		later := noon.Add(time.Hour)
		if turn := store.Turn(ours, nil, later); !turn.Equal(later) || len(store.lanes) != 1 || len(store.listings) != 1 {
			t.Errorf("%s: an hour later the wait is %s, with %d lanes and %d listings kept", name, turn.Sub(later), len(store.lanes), len(store.listings))
		}
	}
}

func TestAListingIsSharedByEqualCallersForOneWindow(t *testing.T) {
	account, _ := withCertificate(startAWS(t))
	store, now := unpacedStore(), noon
	store.now = func() time.Time { return now }
	keys, otherKeys, withRole := secretWith(account.Credentials()), secretWith(account.Credentials()), byName
	otherKeys.Data[keySecretAccessKey], withRole.RoleARN = []byte("other"), account.RoleARN

	for _, step := range []struct {
		what        string
		after       time.Duration
		spec        certletv1.ACMSource
		credentials *corev1.Secret
		lists       bool
	}{
		{"the first poll", 0, byName, keys, true},
		{"the same keys", listingWindow - 1, byName, keys.DeepCopy(), false},
		{"other keys", 0, byName, otherKeys, true},
		{"a role", 0, withRole, keys, true},
		{"the next window", 1, byName, keys, true},
	} {
		now = now.Add(step.after)
		before := account.Count(acmtest.List)
		if _, _, err := fetchFrom(t.Context(), store, step.spec, step.credentials); err != nil {
			t.Fatalf("%s: %v", step.what, err)
		}
		if lists := account.Count(acmtest.List) > before; lists != step.lists {
			t.Errorf("%s lists: %t, want %t", step.what, lists, step.lists)
		}
	}
}

func TestAThrottledListingIsNotTriedAgainInItsWindow(t *testing.T) {
	account, _ := withCertificate(startAWS(t))
	account.Fail(acmtest.List, acmtest.Fault{Status: 400, Code: "ThrottlingException"})
	store, now := unpacedStore(), noon
	store.now = func() time.Time { return now }
	for _, step := range []struct {
		after time.Duration
		calls int
	}{{0, 1}, {listingWindow - 1, 1}, {1, 2}} {
		now = now.Add(step.after)
		_, _, err := fetchFrom(t.Context(), store, byName, secretWith(account.Credentials()))
		wantProblem(t, err, importsource.Throttled)
		if got := account.Count(acmtest.List); got != step.calls {
			t.Errorf("at %s: got %d calls, want %d", now, got, step.calls)
		}
	}
}

func TestACallThatCannotBeMadeInTimeIsThrottled(t *testing.T) {
	account, byARN := withCertificate(startAWS(t))
	keys := secretWith(account.Credentials())
	store := NewStore()
	store.calls = callGaps{read: 24 * time.Hour, page: 24 * time.Hour}
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()

	if _, _, err := fetchFrom(ctx, store, byARN, keys); err != nil {
		t.Fatal(err)
	}
	_, _, err := fetchFrom(ctx, store, byARN, keys)
	wantProblem(t, err, importsource.Throttled, actionDescribe)
	_, _, err = fetchFrom(ctx, store, byName, keys)
	wantProblem(t, err, importsource.Throttled, actionList)
	if reads, pages := account.Count(acmtest.Describe), account.Count(acmtest.List); reads != 1 || pages != 1 {
		t.Errorf("%d descriptions and %d pages, want one of each", reads, pages)
	}
}
