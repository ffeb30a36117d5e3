package acm

import (
	"bytes"
	"context"
	"crypto"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/acm/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/acm/acmtest"
	"github.com/certlet/certlet/internal/importsource"
	"github.com/certlet/certlet/internal/problem"
)

const shop = "shop.example.com"

var ca = acmtest.NewCA()

func useEndpoint(t *testing.T, endpoint string) {
	for _, variable := range acmtest.Env(endpoint) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
}

func startAWS(t *testing.T) *acmtest.Server {
	server := acmtest.Start(t)
	useEndpoint(t, server.URL)
	return server
}

func secretWith(data map[string][]byte) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "aws"}, Data: data}
}

func importOf(spec certletv1.ACMSource) *certletv1.CertificateImport {
	return &certletv1.CertificateImport{ObjectMeta: metav1.ObjectMeta{Namespace: "shop"}, Spec: certletv1.CertificateImportSpec{ACM: &spec}}
}

// unpacedStore leaves no gaps between calls.
func unpacedStore() *Store {
	store := NewStore()
	store.calls = callGaps{}
	return store
}

// fetch does what the mirror does on its first pass.
func fetch(ctx context.Context, spec certletv1.ACMSource, credentials *corev1.Secret) (importsource.Published, crypto.Signer, error) {
	return fetchFrom(ctx, unpacedStore(), spec, credentials)
}

func fetchFrom(ctx context.Context, store *Store, spec certletv1.ACMSource, credentials *corev1.Secret) (importsource.Published, crypto.Signer, error) {
	source, err := store.Open(ctx, importOf(spec), credentials)
	if err != nil {
		return importsource.Published{}, nil, err
	}
	current, err := source.Current(ctx)
	if err != nil {
		return importsource.Published{}, nil, err
	}
	return source.Export(ctx, current.ID)
}

func wantProblem(t *testing.T, err error, reason string, parts ...string) {
	t.Helper()
	fault := problem.From(err)
	if fault == nil || fault.Reason != reason {
		t.Fatalf("got %#v, want the reason %s", err, reason)
	}
	for _, part := range parts {
		if !strings.Contains(fault.Message, part) {
			t.Errorf("%q does not say %q", fault.Message, part)
		}
	}
}

func TestExport(t *testing.T) {
	account := startAWS(t).NewAccount()
	leaf := ca.Issue(shop, time.Hour)
	for _, entry := range []acmtest.Certificate{
		{Issued: leaf, Type: types.CertificateTypePrivate, Export: types.CertificateExportDisabled},
		{Issued: leaf, Type: types.CertificateTypeAmazonIssued, Export: types.CertificateExportEnabled},
	} {
		arn := account.Add(entry)
		got, key, err := fetch(t.Context(), certletv1.ACMSource{ARN: arn}, secretWith(account.Credentials()))
		if err != nil {
			t.Fatalf("%s: %v", entry.Type, err)
		}
		exported := acmtest.Issued{Key: key}
		if got.ID != arn || !bytes.Equal(got.Leaf, leaf.PEM()) || !bytes.Equal(got.Chain, leaf.ChainPEM()) || !bytes.Equal(exported.KeyPEM(), leaf.KeyPEM()) {
			t.Errorf("%s: the export is not what ACM holds: %s", entry.Type, got)
		}
	}
	if calls := account.Calls(acmtest.Export); len(calls) != 2 || calls[0].Passphrase == calls[1].Passphrase {
		t.Errorf("want two exports with a passphrase each, got %v", calls)
	}
}

func TestUnusableCertificateIsNotExported(t *testing.T) {
	public := types.CertificateTypeAmazonIssued
	for name, tc := range map[string]struct {
		entry  acmtest.Certificate
		reason string
		says   string
	}{
		"imported":         {acmtest.Certificate{Type: types.CertificateTypeImported}, importsource.NotExportable, "imported into ACM"},
		"export disabled":  {acmtest.Certificate{Type: public}, importsource.NotExportable, "Export=ENABLED"},
		"pending for ever": {acmtest.Certificate{Type: public, Status: types.CertificateStatusPendingValidation}, importsource.NotExportable, "without export"},
		"ACME":             {acmtest.Certificate{Type: public, Export: types.CertificateExportEnabled, Origin: types.CertificateKeyPairOriginAcme}, importsource.NotExportable, "ACME client"},
		"pending":          {acmtest.Certificate{Status: types.CertificateStatusPendingValidation}, importsource.NotIssued, "domain validation"},
		"timed out":        {acmtest.Certificate{Status: types.CertificateStatusValidationTimedOut}, importsource.NotIssued, "VALIDATION_TIMED_OUT"},
		"expired":          {acmtest.Certificate{Status: types.CertificateStatusExpired}, importsource.Expired, "Renew it"},
		"revoked":          {acmtest.Certificate{Status: types.CertificateStatusRevoked}, importsource.Revoked, "Request a new"},
	} {
		t.Run(name, func(t *testing.T) {
			account := startAWS(t).NewAccount()
			tc.entry.Issued = ca.Issue(shop, time.Hour)
			arn := account.Add(tc.entry)
			_, _, err := fetch(t.Context(), certletv1.ACMSource{ARN: arn}, secretWith(account.Credentials()))
			wantProblem(t, err, tc.reason, arn, tc.says)
			if n := account.Count(acmtest.Export); n != 0 {
				t.Errorf("%d exports, want none", n)
			}
		})
	}
}

func TestErrorsFromAWS(t *testing.T) {
	refusal := func(code, message string) acmtest.Fault {
		return acmtest.Fault{Status: http.StatusBadRequest, Code: code, Message: message}
	}
	for name, tc := range map[string]struct {
		operation string
		fault     acmtest.Fault
		reason    string
		says      string
	}{
		"not found":      {acmtest.Describe, refusal("ResourceNotFoundException", ""), importsource.NotFound, "roleARN"},
		"bad ARN":        {acmtest.Describe, refusal("InvalidArnException", ""), importsource.InvalidSpec, "Copy the ARN"},
		"read denied":    {acmtest.Get, refusal("AccessDeniedException", "User x is not authorized"), importsource.AccessDenied, "acm:GetCertificate"},
		"export denied":  {acmtest.Export, refusal("AccessDeniedException", "100%s \x1b[1mno\nTOKEN"), importsource.AccessDenied, ": 100%s [1mno. Allow"},
		"in progress":    {acmtest.Get, refusal("RequestInProgressException", ""), importsource.NotIssued, "not issued"},
		"export refused": {acmtest.Export, refusal("ValidationException", "It is not private."), importsource.NotExportable, "It is not private"},
		"throttled":      {acmtest.Describe, refusal("ThrottlingException", "Rate exceeded"), importsource.Throttled, "refreshInterval"},
		"429":            {acmtest.Export, acmtest.Fault{Status: http.StatusTooManyRequests}, importsource.Throttled, "acm:ExportCertificate"},
		"bad signature":  {acmtest.Describe, refusal("InvalidSignatureException", "x-amz-security-token:TOKEN"), importsource.InvalidCredentials, "InvalidSignatureException"},
		"expired token":  {acmtest.Describe, refusal("ExpiredTokenException", ""), importsource.InvalidCredentials, "Replace them"},
		"outage":         {acmtest.Describe, acmtest.Fault{Status: http.StatusServiceUnavailable, Message: "<html>"}, importsource.Unreachable, "HTTP 503"},
		"a proxy's page": {acmtest.Export, acmtest.Fault{Status: http.StatusOK, Message: "<html>TOKEN"}, importsource.SourceError, "proxy"},
		"empty answer":   {acmtest.Describe, acmtest.Fault{Status: http.StatusOK, Message: "{}"}, importsource.SourceError, "is empty"},
		"unknown":        {acmtest.Get, refusal("InvalidStateException", "Odd"), importsource.SourceError, "InvalidStateException: Odd"},
	} {
		t.Run(name, func(t *testing.T) {
			account := startAWS(t).NewAccount()
			spec := certletv1.ACMSource{ARN: account.Add(acmtest.Certificate{Issued: ca.Issue(shop, time.Hour)})}
			account.Fail(tc.operation, tc.fault)
			_, _, err := fetch(t.Context(), spec, secretWith(account.Credentials()))
			wantProblem(t, err, tc.reason, tc.says)
			if strings.Contains(err.Error(), "TOKEN") {
				t.Errorf("%q repeats too much of the answer", err)
			}
			if _, _, again := fetch(t.Context(), spec, secretWith(account.Credentials())); again.Error() != err.Error() {
				t.Errorf("the message changes between attempts:\n%v\n%v", err, again)
			}
		})
	}
}

func TestUnreachable(t *testing.T) {
	account := startAWS(t).NewAccount()
	spec, credentials := certletv1.ACMSource{ARN: account.NewARN()}, secretWith(account.Credentials())

	account.Fail(acmtest.Describe, acmtest.Fault{Hang: true})
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, _, err := fetch(ctx, spec, credentials)
	wantProblem(t, err, importsource.Unreachable, "no answer in time")

	untrusted := httptest.NewTLSServer(http.NotFoundHandler())
	useEndpoint(t, untrusted.URL)
	_, _, err = fetch(t.Context(), spec, credentials)
	wantProblem(t, err, importsource.Unreachable, "not trusted")

	untrusted.Close()
	_, _, err = fetch(t.Context(), spec, credentials)
	wantProblem(t, err, importsource.Unreachable, "connection refused", acmtest.Region)
}

func TestTheSDKRepeatsReadsButNotExports(t *testing.T) {
	account := startAWS(t).NewAccount()
	t.Setenv("AWS_MAX_ATTEMPTS", "2")
	arn := account.Add(acmtest.Certificate{Issued: ca.Issue(shop, time.Hour)})
	account.Fail(acmtest.Export, acmtest.Fault{Status: http.StatusInternalServerError})
	_, _, err := fetch(t.Context(), certletv1.ACMSource{ARN: arn}, secretWith(account.Credentials()))
	wantProblem(t, err, importsource.Unreachable)
	if n := account.Count(acmtest.Export); n != 1 {
		t.Errorf("%d exports, want 1", n)
	}

	account.Fail(acmtest.Get, acmtest.Fault{Status: http.StatusBadRequest, Code: "ThrottlingException"})
	_, _, err = fetch(t.Context(), certletv1.ACMSource{ARN: arn}, secretWith(account.Credentials()))
	wantProblem(t, err, importsource.Throttled)
	if n := account.Count(acmtest.Get) - 1; n != 2 {
		t.Errorf("%d attempts at a read, want 2", n)
	}
}

func TestMalformedKey(t *testing.T) {
	for name, damage := range map[string]func(*acmtest.Envelope){
		"short IV":         func(e *acmtest.Envelope) { e.IV = e.IV[1:] },
		"short ciphertext": func(e *acmtest.Envelope) { e.Ciphertext = e.Ciphertext[1:] },
		"no ciphertext":    func(e *acmtest.Envelope) { e.Ciphertext = nil },
		"wrong passphrase": func(e *acmtest.Envelope) { e.Salt[0]++ },
	} {
		t.Run(name, func(t *testing.T) {
			account := startAWS(t).NewAccount()
			arn := account.Add(acmtest.Certificate{Issued: ca.Issue(shop, time.Hour), Damage: damage})
			_, _, err := fetch(t.Context(), certletv1.ACMSource{ARN: arn}, secretWith(account.Credentials()))
			wantProblem(t, err, importsource.MalformedKey, arn)
		})
	}
	for _, notEncrypted := range [][]byte{nil, []byte("text"), ca.KeyPEM()} {
		if _, err := decryptKey(notEncrypted, newPassphrase()); err == nil {
			t.Errorf("%.20q passed for an encrypted key", notEncrypted)
		}
	}
}
