package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/acm/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/certlet/certlet/internal/acm/acmtest"
	"github.com/certlet/certlet/test/harness"
)

// Each failure comes with a renewal, so that there is something that must not be written.
func TestImportKeepsTheLastGoodSecret(t *testing.T) {
	t.Parallel()
	refusal := func(code string) acmtest.Fault { return acmtest.Fault{Status: http.StatusBadRequest, Code: code} }
	next := importCA.Issue(importedName, time.Hour)
	mismatched := &acmtest.Issued{Certificate: next.Certificate, Issuer: importCA, Key: acmtest.NewKey()}
	cases := map[string]struct {
		entry     acmtest.Certificate
		operation string
		fault     acmtest.Fault
		fix       string
	}{
		"NotFound":      {fix: "Check the ARN"},
		"NotExportable": {entry: acmtest.Certificate{Issued: next, Type: types.CertificateTypeAmazonIssued}, fix: "Export=ENABLED"},
		"NotIssued":     {entry: acmtest.Certificate{Issued: next, Status: types.CertificateStatusPendingValidation}, fix: "domain validation"},
		"Expired":       {entry: acmtest.Certificate{Issued: importCA.Issue(importedName, -time.Minute)}, fix: "Renew it"},
		"Revoked":       {entry: acmtest.Certificate{Issued: next, Status: types.CertificateStatusRevoked}, fix: "Request a new"},
		"MalformedKey":  {entry: acmtest.Certificate{Issued: next, Damage: func(e *acmtest.Envelope) { e.IV = nil }}, fix: "renew the certificate"},
		"KeyMismatch":   {entry: acmtest.Certificate{Issued: mismatched}, fix: "Renew the certificate"},
		"AccessDenied":  {acmtest.Certificate{Issued: next}, acmtest.Export, refusal("AccessDeniedException"), "acm:ExportCertificate"},
		"Throttled":     {acmtest.Certificate{Issued: next}, acmtest.Export, refusal("ThrottlingException"), "refreshInterval"},
		"Unreachable":   {acmtest.Certificate{Issued: next}, acmtest.Get, acmtest.Fault{Status: http.StatusBadGateway}, "proxy"},
	}
	// The cases go through each step together, since each step is mostly waiting for a poll.
	teams, good := map[string]*importer{}, map[string]*corev1.Secret{}
	for reason, tc := range cases {
		i := newImporter(t)
		teams[reason], good[reason] = i, i.start()
		i.account.Fail(tc.operation, tc.fault)
		if tc.operation == acmtest.Get {
			i.wait(reason) // a poll that is past the fault already must not see the renewal
		}
		i.account.Put(i.arn, tc.entry)
	}
	for reason, i := range teams {
		imp := i.wait(reason, cases[reason].fix, "keeps a certificate that is valid until")
		i.WaitEvent(t, "CertificateImport", i.namespace, "shop", "Warning "+reason)
		i.wantUntouched(good[reason])
		if imp.Status.ARN != i.arn || !imp.Status.NotAfter.Time.Equal(i.leaf.Certificate.NotAfter) {
			t.Errorf("%s: the status no longer describes the Secret: %+v", reason, imp.Status)
		}
		i.renew()
		i.account.Fail(cases[reason].operation, acmtest.Fault{})
	}
	for _, i := range teams {
		i.waitSynced()
		i.wantExports(len(i.auditLines()))
	}
}

func TestImportStaysReadyWhileThrottled(t *testing.T) {
	t.Parallel()
	i := newImporter(t)
	i.start()
	i.account.Fail(acmtest.Describe, acmtest.Throttling)
	i.WaitEvent(t, "CertificateImport", i.namespace, "shop", "Warning Throttled", "acm:DescribeCertificate")
	harness.Must(t, i.writes().AtMost(2)) // the Secret and the first status

	i.renew()
	i.account.Fail(acmtest.Describe, acmtest.Fault{})
	i.waitSynced()
}

func TestImportRetriesQuietly(t *testing.T) {
	t.Parallel()
	i := newImporter(t)
	i.account.Put(i.arn, acmtest.Certificate{Issued: i.leaf, Damage: func(e *acmtest.Envelope) { e.Salt = nil }})
	i.Create(t, i.newImport("shop"))
	i.wait("MalformedKey")
	i.waitCalls(acmtest.Get, 2)
	if exports, polls := i.account.Count(acmtest.Export), i.account.Count(acmtest.Get); exports >= polls {
		t.Errorf("%d exports in %d polls: a bad export is repeated at every retry", exports, polls)
	}
	harness.Must(t, i.writes().AtMost(1)) // the status
}

func TestImportNoticesExpiryBetweenPolls(t *testing.T) {
	t.Parallel()
	i := newImporter(t)
	i.account.Put(i.arn, acmtest.Certificate{Issued: importCA.Issue(importedName, 8*time.Second)})
	imp := i.newImport("shop")
	hourly(imp)
	i.Create(t, imp)
	i.wait("Expired")
}

func TestImportExportsOnceForARefusedWrite(t *testing.T) {
	t.Parallel()
	i := newImporter(t)
	quota := i.LeaveNoRoom(t, i.newSecret("sample", nil))
	i.Create(t, i.newImport("shop"))
	i.wait("SecretNotWritable", "exceeded quota")
	i.Delete(t, quota)
	i.waitSynced()
	i.wantExports(1)
}

func TestImportIntoAnImmutableSecret(t *testing.T) {
	t.Parallel()
	i := newImporter(t)
	i.start()
	secret := harness.Update(t, i.Cluster, i.namespace, "shop", func(s *corev1.Secret) { s.Immutable = new(true) })
	i.waitCalls(acmtest.Get, 2)
	i.wait("Synced")
	i.renew()
	i.wait("SecretNotWritable", "immutable", "Delete it")
	i.wantExports(1)
	i.Delete(t, secret)
	i.waitSynced()
}

func TestImportThatHangsStallsNobodyElse(t *testing.T) {
	t.Parallel()
	const imports = 24
	slow := newImporter(t)
	slow.account.Fail(acmtest.Describe, acmtest.Fault{Hang: true})
	for n := range imports {
		imp := slow.newImport(fmt.Sprint("shop-", n))
		hourly(imp)
		slow.Create(t, imp)
	}

	newImporter(t).start()
	slow.Apply(t, slow.namespace, importRival("other", "other"))
	slow.WaitReady(t, slow.namespace, "other")
	if got := slow.account.Count(acmtest.Describe); got == 0 || got >= imports {
		t.Errorf("%d of one namespace's %d imports have been given a worker, want a few", got, imports)
	}

	slow.account.Fail(acmtest.Describe, acmtest.Fault{})
	for n := range imports {
		slow.WaitImport(t, slow.namespace, fmt.Sprint("shop-", n), "Synced")
	}
}
