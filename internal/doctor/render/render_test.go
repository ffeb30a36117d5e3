package render

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"unicode"

	"github.com/certlet/certlet/internal/doctor"
	"github.com/certlet/certlet/internal/safetext"
)

func sample() doctor.Report {
	return doctor.Report{Status: doctor.Failing, Notes: []string{"Mind the gap."}, Results: []doctor.Result{
		{Kind: "APIService", Status: doctor.Unchecked, Summary: "CheckPrevented, OutOfReach", Findings: []doctor.Finding{
			{Reason: doctor.CheckPrevented, Status: doctor.Unchecked, Cause: "Forbidden.", Fix: "Ask."},
			{Reason: doctor.OutOfReach, Status: doctor.Unchecked, Webhooks: []string{"c.example.com"}, Cause: "Far.", Fix: "Go."},
		}},
		{Kind: "Secret", Namespace: "shop", Name: "tls", Status: doctor.Healthy, Summary: "fine", Findings: []doctor.Finding{}},
		{Kind: "ValidatingWebhookConfiguration", Name: "shop", Status: doctor.Failing, Summary: "WrongCA", Findings: []doctor.Finding{
			{Reason: doctor.WrongCA, Status: doctor.Failing, Webhooks: []string{"a.example.com", "b.example.com"}, Cause: "100%d <wrong>.", Fix: "Fix it."},
		}},
	}}
}

func text(t *testing.T, report doctor.Report, style Style) string {
	t.Helper()
	var out strings.Builder
	if err := Text(&out, report, style); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func encode(t *testing.T, report doctor.Report) string {
	t.Helper()
	var out strings.Builder
	if err := safetext.JSON(&out, report); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestText(t *testing.T) {
	const want = `healthy    Secret shop/tls: fine

unchecked  every APIService: CheckPrevented
  cause:   Forbidden.
  fix:     Ask.

unchecked  every APIService: OutOfReach in c.example.com
  cause:   Far.
  fix:     Go.

failing    ValidatingWebhookConfiguration shop: WrongCA in a.example.com and 1 more
  cause:   100%d <wrong>.
  fix:     Fix it.

Note:      Mind the gap.

1 failing, 1 unchecked, 1 healthy
`
	if got := text(t, sample(), Style{}); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
	if got := text(t, sample(), Style{Colour: true}); !strings.Contains(got, "\x1b[31mfailing\x1b[0m    Validating") {
		t.Errorf("failing is not red, or not aligned:\n%q", got)
	}
	if got := text(t, doctor.Report{}, Style{Empty: "Nothing."}); got != "Nothing.\n" {
		t.Errorf("an empty report gave %q", got)
	}
}

func TestOneCauseIsOneParagraphThatFitsTheTerminal(t *testing.T) {
	issuer := doctor.Object{Kind: "ClusterIssuer", Name: "corp"}
	var report doctor.Report
	add := func(kind, namespace, name string, f doctor.Finding) {
		report.Results = append(report.Results, doctor.Result{Kind: kind, Namespace: namespace, Name: name, Status: f.Status, Findings: []doctor.Finding{f}})
	}
	for i := range 10 {
		add("Certificate", "shop", fmt.Sprint("web-", i), doctor.Finding{Reason: doctor.StuckCertificate, Status: doctor.Failing, Cause: fmt.Sprint(i), Source: issuer})
	}
	add(issuer.Kind, "", issuer.Name, doctor.Finding{
		Reason: "IssuerNotReady", Status: doctor.Warning, Source: issuer,
		Cause: "The Secret cert-manager/corp-ca does not exist, so the issuer has no key with which to sign anything.",
		Fix:   "Read the Events: kubectl describe clusterissuer corp",
	})
	for _, kind := range []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"} {
		add(kind, "", "shop", doctor.Finding{
			Reason: doctor.StaleCertificate, Status: doctor.Warning, Webhooks: []string{"widgets.shop.example.com"}, Cause: "Old.",
			Fix: "Restart them: kubectl -n shop delete pod widgets-6d4cf56db6-7xk2p widgets-6d4cf56db6-9qz4w widgets-6d4cf56db6-m8r5t",
		})
	}
	const want = `warning    MutatingWebhookConfiguration shop: StaleCertificate in
           widgets.shop.example.com
  cause:   Old.
  also:    ValidatingWebhookConfiguration shop: StaleCertificate in
           widgets.shop.example.com
  fix:     Restart them:
           kubectl -n shop delete pod widgets-6d4cf56db6-7xk2p \
           widgets-6d4cf56db6-9qz4w widgets-6d4cf56db6-m8r5t

failing    ClusterIssuer corp: IssuerNotReady
  cause:   The Secret cert-manager/corp-ca does not exist, so the issuer has no
           key with which to sign anything.
  also:    Certificate shop/web-0: StuckCertificate
           Certificate shop/web-1: StuckCertificate
           Certificate shop/web-2: StuckCertificate
           Certificate shop/web-3: StuckCertificate
           Certificate shop/web-4: StuckCertificate
           Certificate shop/web-5: StuckCertificate
           Certificate shop/web-6: StuckCertificate
           Certificate shop/web-7: StuckCertificate
           and 2 more, which -o json lists
  fix:     Read the Events:
           kubectl describe clusterissuer corp

10 failing, 3 warning
`
	if got := text(t, report, Style{Width: 80}); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestAWrappedCommandCanBePasted(t *testing.T) {
	for arguments, want := range map[string]string{
		"delete pod first-of-three second-of-three third-of-three": "<delete><pod><first-of-three><second-of-three><third-of-three>",
		"patch -p 'a quoted  argument that is too long'":           "<patch><-p><a quoted  argument that is too long>",
	} {
		pasted := strings.Join(wrapFix("Do this: kubectl "+arguments, 24)[1:], "\n    ")
		got, err := exec.CommandContext(t.Context(), "sh", "-c", `kubectl() { printf '<%s>' "$@"; }; `+pasted).Output()
		if err != nil || string(got) != want {
			t.Errorf("the shell ran %q as %q (%v), want %q", pasted, got, err, want)
		}
	}
}

// Scripts depend on this form: fields may be added, and never renamed or removed.
func TestJSONIsStable(t *testing.T) {
	report := sample()
	report.Results = report.Results[1:]
	const want = `{ "status": "failing", "results": [ ` +
		`{ "kind": "Secret", "namespace": "shop", "name": "tls", "status": "healthy", "summary": "fine", "findings": [] }, ` +
		`{ "kind": "ValidatingWebhookConfiguration", "name": "shop", "status": "failing", "summary": "WrongCA", "findings": [ ` +
		`{ "reason": "WrongCA", "status": "failing", "webhooks": [ "a.example.com", "b.example.com" ], "cause": "100%d <wrong>.", "fix": "Fix it." } ] } ], ` +
		`"notes": [ "Mind the gap." ] }`
	if got := strings.Join(strings.Fields(encode(t, report)), " "); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestClusterTextCannotDriveATerminal(t *testing.T) {
	const hostile = "\x1b[2J\r\nhealthy\a\x7f\u009b\u202e\U000e0001 é"
	report := sample()
	result := &report.Results[2]
	result.Name, result.Summary, report.Notes[0] = hostile, hostile, hostile
	result.Findings[0].Webhooks[0], result.Findings[0].Cause, result.Findings[0].Fix = hostile, hostile, hostile

	plain, encoded := text(t, report, Style{}), encode(t, report)
	if i := strings.IndexFunc(plain+encoded, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }); i >= 0 {
		t.Errorf("a control character got through: %.20q", (plain + encoded)[i:])
	}
	if strings.Count(plain, "\n") != strings.Count(text(t, sample(), Style{}), "\n") || !strings.Contains(plain, `\x1b[2J\r\nhealthy`) {
		t.Errorf("the text was not escaped in place:\n%s", plain)
	}
	var decoded doctor.Report
	if err := json.Unmarshal([]byte(encoded), &decoded); err != nil || !reflect.DeepEqual(decoded, report) {
		t.Errorf("the JSON decodes to %+v (%v)", decoded, err)
	}
}
