package e2e

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/acm/acmtest"
	"github.com/certlet/certlet/test/harness"
)

func TestImportFollowsRenewals(t *testing.T) {
	t.Parallel()
	i := newImporter(t)
	secret := i.start()
	if secret.Type != corev1.SecretTypeTLS || !bytes.Equal(secret.Data["ca.crt"], importCA.Issuer.PEM()) ||
		!bytes.Equal(secret.Data["tls.crt"], slices.Concat(i.leaf.PEM(), importCA.PEM())) {
		t.Errorf("got a Secret of type %s with tls.crt:\n%s\nca.crt:\n%s", secret.Type, secret.Data["tls.crt"], secret.Data["ca.crt"])
	}
	first := i.wait("Synced").Status
	if first.ARN != i.arn || !first.NotAfter.Time.Equal(i.leaf.Certificate.NotAfter) || first.LastSyncTime == nil {
		t.Errorf("got the status %+v", first)
	}
	table := i.Kubectl(t, "get", "certificateimports", "-n", i.namespace, "-o", "wide").Must(t)
	for _, cell := range []string{"True", "Synced", i.arn, first.Serial, first.NotAfter.UTC().Format(time.RFC3339)} {
		if !strings.Contains(table, cell) {
			t.Errorf("kubectl does not show %s:\n%s", cell, table)
		}
	}

	i.waitCalls(acmtest.Get, 3)
	i.wantExports(1)
	harness.Must(t, i.writes().AtMost(2)) // the Secret and the status

	i.renew()
	i.waitSynced()
	i.waitCalls(acmtest.Get, 2)
	i.wantExports(2)
	harness.Must(t, i.writes().AtMost(4))
	status := i.wait("Synced").Status
	if !first.LastSyncTime.Before(status.LastSyncTime) {
		t.Errorf("the last sync is still %s", status.LastSyncTime)
	}
	i.WaitEvent(t, "CertificateImport", i.namespace, "shop", "Normal Synced", status.Serial)

	lines := i.auditLines()
	if len(lines) != 2 {
		t.Fatalf("want one log line for each export, got %q", lines)
	}
	for _, part := range []string{i.leaf.Certificate.SerialNumber.Text(16), importedName, "Example Issuing CA", "CertificateChanged", i.namespace} {
		if !strings.Contains(lines[1], part) {
			t.Errorf("the log line does not say %s: %s", part, lines[1])
		}
	}
	visible := i.Certlet.Log() + i.Kubectl(t, "get", "certificateimports,events", "-n", i.namespace, "-o", "json").Must(t)
	key := i.leaf.KeyPEM()
	for _, private := range []string{strings.Fields(string(key))[4], base64.StdEncoding.EncodeToString(key), i.account.SecretAccessKey, i.account.Calls(acmtest.Export)[1].Passphrase} {
		if strings.Contains(visible, private) {
			t.Errorf("the log, an Event or the status holds %s", private)
		}
	}
}

func TestImportMetrics(t *testing.T) {
	t.Parallel()
	i := newImporter(t)
	i.start(hourly)
	labels := fmt.Sprintf(`{name="shop",namespace=%q} `, i.namespace)
	page := i.Certlet.Metrics(t)
	for _, sample := range []string{
		fmt.Sprint("certlet_import_expiration_timestamp_seconds", labels, float64(i.leaf.Certificate.NotAfter.Unix()), "\n"),
		"certlet_import_ready" + labels + "1\n",
		"certlet_import_last_poll_timestamp_seconds" + labels,
	} {
		if !strings.Contains(page, sample) {
			t.Errorf("the metrics lack %q", sample)
		}
	}
	i.Delete(t, i.newImport("shop"))
	harness.Eventually(t, "the series to go", func() error {
		if strings.Contains(i.Certlet.Metrics(t), labels) {
			return fmt.Errorf("%s is still there", labels)
		}
		return nil
	})
}

func TestImportByDomainName(t *testing.T) {
	t.Parallel()
	i := newImporter(t)
	for range 3 {
		i.account.Add(acmtest.Certificate{Issued: importCA.Issue("other.example.com", time.Hour)})
	}
	i.renew() // moves it to the second page
	secret := i.start(func(imp *certletv1.CertificateImport) {
		imp.Spec.ACM.ARN, imp.Spec.ACM.DomainName, imp.Spec.ACM.Region = "", importedName, acmtest.Region
	})

	old := i.arn
	i.arn = i.account.NewARN()
	i.renew()
	i.wait("SeveralMatches", old, i.arn, "Set arn")
	i.wantUntouched(secret)

	i.account.Put(old, acmtest.Certificate{})
	i.waitSynced()
	if got := i.wait("Synced").Status.ARN; got != i.arn {
		t.Errorf("the status names %s, want %s", got, i.arn)
	}
}

func TestImportRepairsItsSecret(t *testing.T) {
	t.Parallel()
	i := newImporter(t)
	secret := i.start(hourly)
	damage := func(change func(*corev1.Secret)) {
		harness.Update(t, i.Cluster, i.namespace, "shop", change)
		secret = i.waitSynced()
	}

	damage(func(s *corev1.Secret) {
		s.Data["tls.crt"], s.Data["ca.crt"], s.Data["mine"] = []byte("junk"), nil, []byte("kept")
	})
	if string(secret.Data["mine"]) != "kept" || !bytes.Equal(secret.Data["ca.crt"], importCA.Issuer.PEM()) {
		t.Errorf("after a repair, mine is %q and ca.crt is %q", secret.Data["mine"], secret.Data["ca.crt"])
	}
	i.wantExports(1) // the key was still there

	damage(func(s *corev1.Secret) { s.Data["tls.key"] = importCA.KeyPEM() })
	i.wantExports(2)

	other := importCA.Issue(importedName, time.Hour)
	damage(func(s *corev1.Secret) {
		s.Annotations, s.Data["tls.crt"], s.Data["tls.key"] = nil, other.PEM(), other.KeyPEM()
	})
	i.wantExports(3)

	i.Delete(t, secret)
	i.waitSynced()
	i.wantExports(4)
}

func TestImportCredentials(t *testing.T) {
	t.Parallel()
	i := newImporter(t)
	imp := i.newImport("shop")
	hourly(imp)
	imp.Spec.ACM.CredentialsSecretRef.Name = "later"
	i.Create(t, imp)
	i.wait("InvalidCredentials", `Secret "later" does not exist`)
	i.Create(t, i.newSecret("later", nil))
	i.wait("InvalidCredentials", "has no AWS_ACCESS_KEY_ID")
	harness.Update(t, i.Cluster, i.namespace, "later", func(s *corev1.Secret) { s.Data = i.account.Credentials() })
	i.waitSynced()
}

func TestImportWithTheControllersIdentity(t *testing.T) {
	t.Parallel()
	i := newImporter(t)
	own := controllerAccount.Add(acmtest.Certificate{Issued: i.leaf})
	sources := map[string]certletv1.ACMSource{"own": {ARN: own}, "role": {ARN: i.arn, RoleARN: i.account.RoleARN}}

	for name, source := range sources {
		i.Create(t, harness.NewImport(i.namespace, name, source))
		i.WaitImport(t, i.namespace, name, "CredentialsRequired", "--ambient-credentials-namespaces")
	}
	if calls := controllerAccount.Count(acmtest.WebIdentity) + i.account.Count(acmtest.AssumeRole); calls != 0 {
		t.Errorf("%d calls to STS for a namespace that is not listed", calls)
	}

	i.Apply(t, "", "{apiVersion: v1, kind: Namespace, metadata: {name: "+ambientNamespace+"}}")
	stopImportsAtEnd(t, i.Cluster, ambientNamespace)
	for name, source := range sources {
		i.Create(t, harness.NewImport(ambientNamespace, name, source))
		i.WaitServes(t, ambientNamespace, name, i.leaf.Certificate, importCA.Issuer.PEM())
	}
	if got := i.account.Calls(acmtest.AssumeRole)[0].ExternalID; got != "certlet:"+ambientNamespace {
		t.Errorf("the external ID is %q", got)
	}
}

// The tests that restart certlet are not parallel, so they have the cluster to themselves.

func TestImportOfNothingCallsNobody(t *testing.T) {
	i := newImporter(t)
	i.Certlet.Kill()
	before := fakeAWS.Requests()
	i.Certlet.Start(t)
	i.Apply(t, i.namespace, importRival("other", "other"))
	i.WaitReady(t, i.namespace, "other")
	if got := fakeAWS.Requests() - before; got != 0 {
		t.Errorf("%d requests to AWS with no import", got)
	}
}

func TestImportIsQuietAfterRestartAndRestore(t *testing.T) {
	i := newImporter(t)
	secret := i.start()

	i.Certlet.Kill()
	since := time.Now()
	i.Certlet.Start(t)
	i.waitCalls(acmtest.Get, 2)
	harness.Must(t, i.CertletWrites(t).In(i.namespace).Since(since).AtMost(0))

	i.Certlet.Kill()
	i.Delete(t, secret, i.newImport("shop"))
	secret.UID, secret.ResourceVersion = "", ""
	i.Create(t, secret, i.newImport("shop"))
	since = time.Now()
	i.Certlet.Start(t)
	i.waitSynced()
	i.waitCalls(acmtest.Get, 2)
	i.wantUntouched(secret)
	i.wantExports(1)
	harness.Must(t, i.CertletWrites(t).In(i.namespace).Since(since).AtMost(1)) // the status
}

// Helm and Flux wait while observedGeneration is present and behind, and then while Ready is False.
func TestImportObservedGeneration(t *testing.T) {
	i := newImporter(t)
	want := func(imp *certletv1.CertificateImport, generation int64) {
		t.Helper()
		if imp.Status.ObservedGeneration != generation {
			t.Errorf("observedGeneration is %d, want %d", imp.Status.ObservedGeneration, generation)
		}
	}
	i.Certlet.Kill()
	imp := i.newImport("shop")
	imp.Spec.ACM.ARN = i.account.NewARN()
	i.Create(t, imp)
	want(harness.Get[certletv1.CertificateImport](t, i.Cluster, i.namespace, "shop"), -1)

	i.Certlet.Start(t)
	want(i.wait("NotFound"), 1)
	harness.Update(t, i.Cluster, i.namespace, "shop", func(imp *certletv1.CertificateImport) { imp.Spec.ACM.ARN = i.arn })
	want(i.wait("Synced"), 2)
}

func TestImportUnderOnce(t *testing.T) {
	i := newImporter(t)
	i.Certlet.Kill()
	defer i.Certlet.Start(t)
	missing := i.newImport("missing")
	missing.Spec.ACM.ARN = i.account.NewARN()
	i.Create(t, i.newImport("shop"), missing)

	wantFailure := func(want string) {
		t.Helper()
		once := i.NewCertlet(t, "--once", "--leader-elect=false")
		once.Env = i.Certlet.Env
		once.Launch(t)
		code := once.Process.Wait(t)
		if _, left, _ := strings.Cut(once.Log(), "this is left"); code == 0 || !strings.Contains(left, want) {
			t.Errorf("got exit code %d, want a failure with %q", code, want)
		}
	}
	wantFailure(i.namespace + "/missing is not Ready (NotFound)")
	i.waitSynced()

	i.Delete(t, missing)
	i.account.Fail(acmtest.Describe, acmtest.Throttling)
	wantFailure("quota for acm:DescribeCertificate")
	i.wait("Synced")
}

func TestImportValidation(t *testing.T) {
	t.Parallel()
	i := newImporter(t)
	admit := func(manifest string) error {
		object := harness.Decode(t, manifest)[0]
		object.SetNamespace(i.namespace)
		return i.Client.Create(t.Context(), object, client.DryRunAll)
	}
	arn := "arn: '" + i.arn + "'"
	for spec, want := range map[string]string{
		"secretName: s, acm: {" + arn + "}, refreshInterval: 1h30m":                               "",
		"secretName: s, acm: {domainName: '*.example.com', region: us-gov-west-1}":                "",
		"secretName: s, acm: {arn: 'arn:aws-eusc:acm:eusc-de-east-1:111122223333:certificate/a'}": "",
		"secretName: s":          "spec.acm: Required",
		"secretName: s, acm: {}": "set either arn",
		"secretName: s, acm: {" + arn + ", domainName: a.example, region: eu-west-1}":           "set either arn",
		"secretName: s, acm: {" + arn + ", region: eu-west-1}":                                  "names its own region",
		"secretName: s, acm: {domainName: a.example}":                                           "go together",
		"secretName: s, acm: {domainName: a.example, region: s3-us-west-2}":                     "must be an AWS region",
		"secretName: s, acm: {domainName: 'https://a.example', region: eu-west-1}":              "must be a domain name",
		"secretName: s, acm: {arn: 'arn:aws:acm:eu-west-1.example:111122223333:certificate/a'}": "must have the form",
		"secretName: s, acm: {" + arn + ", roleARN: reader}":                                    "role/NAME",
		"secretName: S, acm: {" + arn + "}":                                                     "must be a Secret's name",
		"secretName: s, acm: {" + arn + ", credentialsSecretRef: {name: other/aws}}":            "must be a Secret's name",
		"secretName: s, acm: {" + arn + ", credentialsSecretRef: {name: s}}":                    "must differ",
		"secretName: s, acm: {" + arn + "}, refreshInterval: 1d":                                "at least 1s",
		"secretName: s, acm: {" + arn + "}, refreshInterval: 0s":                                "at least 1s",
		"secretName: s, acm: {" + arn + "}, refreshInterval: 99999999999h":                      "at least 1s",
	} {
		err := admit("{apiVersion: certlet.dev/v1, kind: CertificateImport, metadata: {name: shop}, spec: {" + spec + "}}")
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}

	page, err := os.ReadFile(filepath.Join(harness.Root(), "docs", "reference", "acm.md"))
	harness.Must(t, err)
	_, example, _ := strings.Cut(string(page), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	if err := admit(example); err != nil {
		t.Errorf("the example in the docs: %v", err)
	}
}
