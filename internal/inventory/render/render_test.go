package render_test

import (
	"encoding/csv"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/inventory"
	"github.com/certlet/certlet/internal/inventory/render"
	"github.com/certlet/certlet/internal/lease"
	"github.com/certlet/certlet/internal/objectref"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/safetext"
)

var update = flag.Bool("update", false, "write the files in testdata")

const day = 24 * time.Hour

var now = time.Date(2031, 5, 6, 12, 0, 0, 0, time.UTC)

func ref(kind, namespace, name string) objectref.Ref {
	return objectref.Ref{Kind: kind, Namespace: namespace, Name: name}
}

func certificate(namespace, name string, left time.Duration, readers ...objectref.Ref) inventory.Entry {
	end := now.Add(left)
	return inventory.Entry{
		Ref: ref("Certificate", namespace, name), State: inventory.OK, Secret: namespace + "/" + name, Issuer: "CertletClusterIssuer/default",
		Renews: end.Add(-30 * day), Readers: readers,
		X509: inventory.X509{
			Names: []string{name + "." + namespace + ".svc"}, SignedBy: "CN=certlet default", Serial: "5c1e09b2a47d", Fingerprint: strings.Repeat("9d41e7aa", 8),
			Key: "ECDSA P-256", NotBefore: end.Add(-90 * day), NotAfter: end, ChainEnds: end,
		},
	}
}

// sample has a rotation that waits, a Secret that nothing renews, and so many healthy Certificates.
func sample(healthy int) inventory.Inventory {
	root := inventory.X509{
		Names: []string{"certlet default"}, Subject: "CN=certlet default", SignedBy: "CN=certlet default", Serial: "26d5c5289c9d",
		Fingerprint: strings.Repeat("c506d968", 8), Key: "ECDSA P-256", IsCA: true, NotBefore: now.Add(-365 * day), NotAfter: now.Add(365 * day), ChainEnds: now.Add(365 * day),
	}
	issuer := inventory.Entry{
		Ref: ref("CertletClusterIssuer", "", "default"), Type: "root", State: inventory.Rotating, X509: root, Renews: now.Add(-time.Minute),
		Readers: []objectref.Ref{ref("ConfigMap", "shop", "roots")},
		Roots:   []certletv1.RootStatus{{Fingerprint: root.Fingerprint, State: certletv1.RootSigning, NotAfter: metav1.NewTime(root.NotAfter)}},
		Rotation: &inventory.Rotation{
			Step: rotation.Trust, Root: "3f2a9c1b7d40", Deadline: now.Add(5 * time.Minute), Limit: rotation.ByDeadline,
			WaitsFor: inventory.Stragglers{Names: []string{"ConfigMap/shop/roots", "Secret/shop/widgets"}, More: 3},
		},
	}
	unmanaged := certificate("shop", "legacy", 9*day, ref("Ingress", "shop", "www"))
	unmanaged.Kind, unmanaged.Issuer, unmanaged.Renews, unmanaged.State = objectref.SecretKind, "", time.Time{}, inventory.Expiring
	unmanaged.Message = "The certificate expires at 2031-05-15T12:00:00Z. No Certificate or import renews this Secret."
	inv := inventory.Inventory{
		Time: now, Controller: inventory.Controller{State: lease.Running, Evidence: "a pod renews Lease certlet/certlet"}, Unread: []inventory.Gap{},
		Issuers: []inventory.Entry{issuer},
		Certificates: []inventory.Entry{
			certificate("capi-kubeadm-bootstrap-system", "serving-cert", 35*day),
			certificate("shop", "widgets", 31*day, ref("Deployment", "shop", "widgets"), ref("ValidatingWebhookConfiguration", "", "widgets")),
			unmanaged,
		},
	}
	for i := range healthy {
		namespace := fmt.Sprint("team-", i)
		inv.Certificates = append(inv.Certificates, certificate(namespace, "web", 40*day+time.Duration(healthy-i)*time.Minute, ref("Deployment", namespace, "web")))
	}
	return inv
}

// troubled has a stuck rotation, a stopped controller and gaps.
func troubled() inventory.Inventory {
	inv := sample(0)
	inv.Namespace, inv.Controller = "shop", inventory.Controller{State: lease.Stopped, Evidence: "Deployment certlet/certlet is scaled to 0"}
	inv.Unread = []inventory.Gap{
		{Resource: "pods", Namespace: "shop", Error: "etcdserver: request timed out"},
		{Resource: "secrets", Namespace: "cert-manager", Forbidden: true, Error: `secrets "ca" is forbidden`},
	}
	issuer := &inv.Issuers[0]
	issuer.State, issuer.Rotation.Stuck, issuer.Message = inventory.Stuck, true, "The rotation cannot go on while certlet is not running."
	inv.Certificates = inv.Certificates[1:2]
	inv.Certificates[0].MissedDeadline = &inventory.MissedDeadline{
		Step: rotation.Retire, Root: "cf502de7dc98", At: now.Add(-day), LeftBehind: inventory.Stragglers{Names: []string{"Pod/shop/old"}},
	}
	return inv
}

type format func(io.Writer, inventory.Inventory) error

func text(style render.Style) format {
	return func(w io.Writer, inv inventory.Inventory) error { return render.Text(w, inv, style) }
}

func (f format) of(t *testing.T, inv inventory.Inventory) string {
	t.Helper()
	var out strings.Builder
	if err := f(&out, inv); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

var (
	screen        = text(render.Style{})
	all           = text(render.Style{All: true})
	asCSV  format = render.CSV
	asJSON format = safetext.JSON[inventory.Inventory]
)

func TestOutputIsPinned(t *testing.T) {
	for file, got := range map[string]string{
		"crowded.txt": screen.of(t, sample(9_997)), "all.txt": all.of(t, sample(0)), "wide.txt": text(render.Style{Width: 120}).of(t, sample(0)),
		"troubled.txt": screen.of(t, troubled()), "troubled.csv": asCSV.of(t, troubled()), "troubled.json": asJSON.of(t, troubled()),
	} {
		if *update {
			if err := os.WriteFile("testdata/"+file, []byte(got), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if want, err := os.ReadFile("testdata/" + file); err != nil || got != string(want) {
			t.Errorf("the output differs from %s (%v). If that is meant, pass -update:\n%s", file, err, got)
		}
	}
}

// hostile has the same text wherever a tenant can put some, in an entry of every state.
func hostile(text string) inventory.Inventory {
	inv := troubled()
	inv.Controller.Evidence, inv.Unread[0].Error = text, text
	stragglers := inventory.Stragglers{Names: []string{text, text}}
	for _, state := range inventory.States {
		e := inventory.Entry{
			Ref: ref("Certificate", "shop", text), State: state, Message: text, Secret: text, Issuer: text, Readers: []objectref.Ref{ref(text, text, text)},
			X509:           inventory.X509{Names: []string{text, text}, Subject: text, SignedBy: text, Key: text, ChainEnds: now.Add(-2*day - time.Hour)},
			Renews:         now.Add(-800 * day),
			Rotation:       &inventory.Rotation{Step: rotation.Step(text), Limit: rotation.Limit(text), Deadline: now, WaitsFor: stragglers},
			MissedDeadline: &inventory.MissedDeadline{Step: rotation.Step(text), LeftBehind: stragglers},
		}
		inv.Issuers, inv.Certificates = append(inv.Issuers, e), append(inv.Certificates, e)
	}
	return inv
}

func TestAnyInventoryFitsTheScreen(t *testing.T) {
	inventories := []inventory.Inventory{hostile("x"), hostile(strings.Repeat("x", 300)), hostile(strings.Repeat("証明 ", 300)), hostile(strings.Repeat("\x1b\n", 40))}
	for healthy := range 20 {
		inventories = append(inventories, sample(healthy))
	}
	for _, inv := range inventories {
		out := screen.of(t, inv)
		lines := strings.Split(strings.TrimSuffix(out, "\n"), "\n")
		if len(lines) > 23 || slices.ContainsFunc(lines, func(line string) bool { return safetext.Width(line) > 80 }) {
			t.Errorf("this takes more than 80 columns by 23 lines:\n%s", out)
		}
	}
}

func TestRotatingIssuerIsNotHiddenByItsCertificates(t *testing.T) {
	inv := sample(100)
	for i := range inv.Certificates {
		inv.Certificates[i].State = inventory.Expired
	}
	if out := screen.of(t, inv); !strings.Contains(out, "Step Trust") || !strings.Contains(out, "103 need attention") {
		t.Errorf("got\n%s", out)
	}
}

func TestNoteIsCutOnlyOnAFullScreen(t *testing.T) {
	for healthy, whole := range map[int]bool{0: true, 100: false} {
		inv := sample(healthy)
		inv.Issuers[0].Message = strings.Repeat("word ", 50) + "last"
		if out := screen.of(t, inv); strings.Contains(out, "last") != whole || strings.Contains(out, "…") == whole {
			t.Errorf("beside %d healthy certificates the screen is\n%s", healthy, out)
		}
	}
}

func TestTenantsTextStaysText(t *testing.T) {
	inv := hostile("=cmd|' /C calc'!A0\x1b[2J\u009b\u202e\r\n@x")
	for _, f := range []format{screen, all, asCSV, asJSON} {
		if out := f.of(t, inv); strings.ContainsFunc(out, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
			t.Errorf("a terminal could act on %q", out)
		}
	}
	records, err := csv.NewReader(strings.NewReader(asCSV.of(t, inv))).ReadAll()
	if want := 1 + len(inv.Unread) + len(inv.Issuers) + len(inv.Certificates); err != nil || len(records) != want {
		t.Fatalf("got %d records and %v, want %d", len(records), err, want)
	}
	for _, cell := range slices.Concat(records...) {
		if strings.IndexAny(cell, "=+-@") == 0 {
			t.Errorf("a spreadsheet would run %s", cell)
		}
	}
}

func TestReferenceHasTheScreenAndEveryColumn(t *testing.T) {
	page, err := os.ReadFile("../../../docs/reference/status.md")
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(page), screen.of(t, sample(9_997))) {
		t.Error("the screen in status.md differs from testdata/crowded.txt")
	}
	words := strings.Split(strings.TrimSpace(asCSV.of(t, inventory.Inventory{})), ",")
	for _, state := range inventory.States {
		words = append(words, string(state))
	}
	for _, word := range words {
		if !strings.Contains(string(page), "`"+word+"`") {
			t.Errorf("status.md does not explain %s", word)
		}
	}
}

func TestADeadlineOfMonthsIsShownOnlyOnceTheStepIsStuck(t *testing.T) {
	for _, stuck := range []bool{false, true} {
		inv := sample(0)
		step := inv.Issuers[0].Rotation
		step.Limit, step.Deadline, step.Stuck = rotation.ByOldChain, now.Add(180*day), stuck
		if got := screen.of(t, inv); strings.Contains(got, "in 180d") != stuck {
			t.Errorf("with stuck=%t, the screen is:\n%s", stuck, got)
		}
	}
}
