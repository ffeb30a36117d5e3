package acm

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/acm/acmtest"
	"github.com/certlet/certlet/internal/importsource"
)

// withCertificate returns a new account and a reference to a certificate in it.
func withCertificate(server *acmtest.Server) (*acmtest.Account, certletv1.ACMSource) {
	account := server.NewAccount()
	return account, certletv1.ACMSource{ARN: account.Add(acmtest.Certificate{Issued: ca.Issue(shop, time.Hour)})}
}

func TestOnlyARegionReachesTheHostName(t *testing.T) {
	server := startAWS(t)
	credentials := secretWith(server.NewAccount().Credentials())
	arnIn := func(region string) string { return "arn:aws:acm:" + region + ":111122223333:certificate/1" }

	bad := []certletv1.ACMSource{{}, {ARN: "shop"}, {ARN: "arn:aws:iam:eu-west-1:111122223333:certificate/1"}, {ARN: arnIn("eu-west-1"), DomainName: shop}}
	for _, region := range []string{"", "s3", "s3-us-west-2", "x.s3.eu-west-1", "eu-west-1.example.test/", "eu-west-1@example.test#", "eu-west-1\n", "EU-WEST-1"} {
		bad = append(bad, certletv1.ACMSource{ARN: arnIn(region)}, certletv1.ACMSource{DomainName: shop, Region: region})
	}
	for _, spec := range bad {
		_, _, err := fetch(t.Context(), spec, credentials)
		wantProblem(t, err, importsource.InvalidSpec)
	}
	if n := server.Requests(); n != 0 {
		t.Errorf("%d requests, want none", n)
	}

	for _, region := range []string{"us-east-1", "ap-southeast-7", "cn-northwest-1", "us-gov-west-1", "us-isob-east-1", "eusc-de-east-1"} {
		if got, err := regionOf(&certletv1.ACMSource{ARN: arnIn(region)}); got != region {
			t.Errorf("got %q (%v), want %s", got, err, region)
		}
	}
}

func TestCredentialsSecret(t *testing.T) {
	server := startAWS(t)
	account, spec := withCertificate(server)
	// The controller's own keys would work, and must never stand in for a Secret's.
	t.Setenv(keyAccessKeyID, account.AccessKeyID)
	t.Setenv(keySecretAccessKey, account.SecretAccessKey)
	t.Setenv("AWS_REGION", "us-east-2")

	for _, tc := range []struct{ key, value, says string }{
		{keyAccessKeyID, account.AccessKeyID + "\r\n", ""},
		{"AWS_ENDPOINT_URL", server.URL + "/ignored\x00", ""},
		{keyAccessKeyID, "", "has no AWS_ACCESS_KEY_ID"},
		{keySecretAccessKey, " \n", "has no AWS_SECRET_ACCESS_KEY"},
		{keySessionToken, "export TOKEN", "AWS_SESSION_TOKEN in Secret"},
		{keyAccessKeyID, "UNKNOWN", "rejected the credentials"},
	} {
		data := account.Credentials()
		data[tc.key] = []byte(tc.value)
		_, _, err := fetch(t.Context(), spec, secretWith(data))
		if tc.says != "" {
			wantProblem(t, err, importsource.InvalidCredentials, tc.says)
		} else if err != nil {
			t.Errorf("%s=%q: %v", tc.key, tc.value, err)
		}
	}
}

func TestRole(t *testing.T) {
	server := startAWS(t)
	owner, spec := withCertificate(server)
	credentials := secretWith(server.NewAccount().Credentials())
	_, _, err := fetch(t.Context(), spec, credentials)
	wantProblem(t, err, importsource.NotFound, "roleARN")

	spec.RoleARN = owner.RoleARN
	if _, _, err := fetch(t.Context(), spec, credentials); err != nil {
		t.Fatal(err)
	}
	if calls := owner.Calls(acmtest.AssumeRole); len(calls) != 1 || calls[0].ExternalID != "certlet:shop" {
		t.Errorf("want one AssumeRole with the namespace's external ID, got %v", calls)
	}

	owner.Fail(acmtest.AssumeRole, acmtest.Fault{Status: http.StatusForbidden, Code: "AccessDenied"})
	_, _, err = fetch(t.Context(), spec, credentials)
	wantProblem(t, err, importsource.AccessDenied, "sts:AssumeRole on "+owner.RoleARN, "sts:TagSession", "trust policy")
}

func TestOwnIdentity(t *testing.T) {
	tokenFile := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(tokenFile, []byte("projected-token"), 0o600); err != nil {
		t.Fatal(err)
	}

	t.Run("none", func(t *testing.T) {
		_, spec := withCertificate(startAWS(t))
		_, _, err := fetch(t.Context(), spec, nil)
		wantProblem(t, err, importsource.InvalidCredentials, "none was found", "IRSA")
	})

	t.Run("IRSA", func(t *testing.T) {
		account, spec := withCertificate(startAWS(t))
		t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", tokenFile)
		t.Setenv("AWS_ROLE_ARN", account.RoleARN)
		if _, _, err := fetch(t.Context(), spec, nil); err != nil {
			t.Fatal(err)
		}
		account.Fail(acmtest.WebIdentity, acmtest.Fault{Status: http.StatusForbidden, Code: "AccessDenied"})
		_, _, err := fetch(t.Context(), spec, nil)
		wantProblem(t, err, importsource.InvalidCredentials, "AWS answered AccessDenied")
		account.Fail(acmtest.WebIdentity, acmtest.Fault{Status: http.StatusBadGateway})
		_, _, err = fetch(t.Context(), spec, nil)
		wantProblem(t, err, importsource.Unreachable, "sts:AssumeRoleWithWebIdentity")
	})

	t.Run("Pod Identity", func(t *testing.T) {
		account, spec := withCertificate(startAWS(t))
		agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.Contains(r.Header.Get("Authorization"), "projected-token") {
				_, _ = fmt.Fprintf(w, `{"AccessKeyId": %q, "SecretAccessKey": %q}`, account.AccessKeyID, account.SecretAccessKey)
			}
		}))
		defer agent.Close()
		t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", agent.URL)
		t.Setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", tokenFile)
		if _, _, err := fetch(t.Context(), spec, nil); err != nil {
			t.Fatal(err)
		}
	})
}
