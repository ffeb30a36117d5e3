package inventory_test

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/yaml"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/inventory"
	"github.com/certlet/certlet/internal/lease"
	"github.com/certlet/certlet/internal/objectref"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/podcert"
	"github.com/certlet/certlet/internal/progress"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/target"
	"github.com/certlet/certlet/test/harness"
)

const day = 24 * time.Hour

var (
	now    = time.Date(2031, 5, 6, 12, 0, 0, 0, time.UTC)
	webTLS = types.NamespacedName{Namespace: "shop", Name: "web-tls"}
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	value := new(T)
	harness.Must(t, yaml.UnmarshalStrict([]byte(text), value))
	return value
}

// lasting is a Secret whose certificate began and ends at these distances from now.
func lasting(from, until time.Duration) inventory.Secret {
	return inventory.Secret{X509: inventory.X509{Names: []string{"web.shop.svc"}, NotBefore: now.Add(from), NotAfter: now.Add(until), ChainEnds: now.Add(until)}}
}

// healthy has one Certificate, a third into its 90 days.
func healthy() inventory.Facts {
	crt := &cmapi.Certificate{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"},
		Spec:       cmapi.CertificateSpec{SecretName: webTLS.Name, IssuerRef: cmmeta.IssuerReference{Name: "ca"}},
		Status: cmapi.CertificateStatus{
			NotAfter: new(metav1.NewTime(now.Add(60 * day))), RenewalTime: new(metav1.NewTime(now.Add(30 * day))),
			Conditions: []cmapi.CertificateCondition{{Type: "Ready", Status: "True"}},
		},
	}
	return inventory.Facts{
		ClusterResourceNamespace: "cert-manager", Controller: inventory.Controller{State: lease.Running},
		Certificates: []*cmapi.Certificate{crt}, Secrets: map[types.NamespacedName]inventory.Secret{webTLS: lasting(-30*day, 60*day)},
	}
}

func TestStateOfACertificate(t *testing.T) {
	type edit = func(*inventory.Facts)
	condition := func(kind cmapi.CertificateConditionType, status cmmeta.ConditionStatus) edit {
		return func(f *inventory.Facts) {
			conditions := &f.Certificates[0].Status.Conditions
			*conditions = slices.DeleteFunc(*conditions, func(c cmapi.CertificateCondition) bool { return c.Type == kind })
			*conditions = append(*conditions, cmapi.CertificateCondition{Type: kind, Status: status, Message: "The cause"})
		}
	}
	renews := func(in time.Duration) edit {
		return func(f *inventory.Facts) { f.Certificates[0].Status.RenewalTime.Time = now.Add(in) }
	}
	holds := func(secret inventory.Secret) edit { return func(f *inventory.Facts) { f.Secrets[webTLS] = secret } }
	waits := func(deadline time.Duration, stuck bool) edit {
		wait := progress.Wait{Step: rotation.Trust, Root: "3f2a9c1b7d40", Deadline: now.Add(deadline), Limit: rotation.ByDeadline, Stuck: stuck}
		return func(f *inventory.Facts) {
			progress.Status{Waiting: &wait}.SetOnCertificate(&f.Certificates[0].Status, 1, now)
		}
	}
	certlet := func(state lease.State) edit { return func(f *inventory.Facts) { f.Controller.State = state } }
	unread := func(resource string) edit {
		return func(f *inventory.Facts) { f.Gaps = append(f.Gaps, inventory.Gap{Resource: resource}) }
	}
	noSecret := func(f *inventory.Facts) { clear(f.Secrets) }
	noCertificate := func(f *inventory.Facts) { f.Certificates = nil }
	noStatus := func(f *inventory.Facts) { f.Certificates[0].Status = cmapi.CertificateStatus{} }
	underEndingCA := lasting(-30*day, 60*day)
	underEndingCA.ChainEnds = now.Add(day)

	for name, c := range map[string]struct {
		edits []edit
		want  string
	}{
		"healthy":                     {nil, "ok "},
		"just due":                    {[]edit{renews(-time.Minute)}, "renewing "},
		"being issued":                {[]edit{condition("Issuing", "True")}, "renewing The cause."},
		"long due":                    {[]edit{renews(-2 * time.Hour), condition("Issuing", "True")}, "overdue Its renewal was due at 2031-05-06T10:00:00Z. The cause."},
		"short-lived and due":         {[]edit{holds(lasting(-55*time.Minute, 5*time.Minute)), renews(-15 * time.Minute)}, "overdue Its renewal was due at 2031-05-06T11:45:00Z."},
		"short-lived and not due":     {[]edit{holds(lasting(-time.Minute, time.Hour)), renews(40 * time.Minute)}, "ok "},
		"failed renewal":              {[]edit{condition("Issuing", "False")}, "failing The cause."},
		"renewal would be refused":    {[]edit{condition("Renewable", "False")}, "failing The cause."},
		"not Ready":                   {[]edit{condition("Ready", "False"), noSecret}, "unready The cause."},
		"no status":                   {[]edit{noStatus}, "unready No controller has reported on it."},
		"expired, with a stale Ready": {[]edit{holds(lasting(-90*day, 0))}, "expired The certificate expired at 2031-05-06T12:00:00Z."},
		"CA ends before the renewal":  {[]edit{holds(underEndingCA)}, "expiring A CA in its chain expires at 2031-05-07T12:00:00Z."},
		"Secret gone":                 {[]edit{noSecret}, "unready Secret shop/web-tls does not exist, or has no tls.crt."},
		"Secret damaged":              {[]edit{holds(inventory.Secret{Damage: "it is no PEM"})}, "unready The tls.crt of Secret shop/web-tls cannot be read: it is no PEM."},
		"Secrets unread":              {[]edit{noSecret, unread("secrets")}, "ok "},

		"waiting":                    {[]edit{waits(time.Minute, false)}, "rotating "},
		"waiting past its renewal":   {[]edit{waits(time.Minute, false), renews(-day)}, "rotating "},
		"waiting, controller unseen": {[]edit{waits(time.Minute, false), certlet(lease.Unknown)}, "rotating "},
		"making no progress":         {[]edit{waits(time.Minute, true)}, "stuck The step has stopped making progress. Run `certlet doctor` to see why."},
		"past its deadline":          {[]edit{waits(-time.Hour, false)}, "stuck The step's deadline has passed, so no controller is acting on it."},
		"controller stopped":         {[]edit{waits(time.Minute, false), certlet(lease.Stopped)}, "stuck The rotation cannot go on while certlet is not running."},

		"unmanaged":            {[]edit{noCertificate}, "ok "},
		"unmanaged and ending": {[]edit{noCertificate, holds(lasting(-89*day, day))}, "expiring The certificate expires at 2031-05-07T12:00:00Z. No Certificate or import renews this Secret."},
		"Certificates unread":  {[]edit{noCertificate, holds(lasting(-89*day, day)), unread(inventory.CertificatesResource)}, "expiring The certificate expires at 2031-05-07T12:00:00Z."},
	} {
		facts := healthy()
		for _, edit := range c.edits {
			edit(&facts)
		}
		entries := inventory.Build(facts, now).Certificates
		if len(entries) != 1 || string(entries[0].State)+" "+entries[0].Message != c.want {
			t.Errorf("%s: got %+v, want one entry that is %s", name, entries, c.want)
		}
	}
}

func sign(t *testing.T, parent *harness.KeyPair, name string, isCA bool, until time.Duration) *harness.KeyPair {
	return harness.Sign(t, parent, &x509.Certificate{
		SerialNumber: big.NewInt(0xabc), Subject: pkix.Name{CommonName: name}, IsCA: isCA, BasicConstraintsValid: true,
		NotBefore: now.Add(-pki.ClockSkew), NotAfter: now.Add(until),
	})
}

func TestChainEndsWithItsFirstCertificate(t *testing.T) {
	root, retiring := sign(t, nil, "root", true, 20*day), sign(t, nil, "retiring", true, day)
	middle := sign(t, root, "middle", true, 40*day)
	leaf := sign(t, middle, "leaf", false, 90*day)
	for want, data := range map[time.Duration]map[string][]byte{
		90 * day: {"tls.crt": leaf.CertPEM, "ca.crt": []byte("damaged")},
		40 * day: {"tls.crt": slices.Concat(leaf.CertPEM, middle.CertPEM)},
		20 * day: {"tls.crt": slices.Concat(leaf.CertPEM, middle.CertPEM), "ca.crt": slices.Concat(retiring.CertPEM, root.CertPEM)},
	} {
		got, _ := inventory.SecretOf(&corev1.Secret{Data: data}, now)
		if got.ChainEnds.Sub(now) != want || got.Serial != "abc" || got.Key != "ECDSA P-256" || got.SignedBy != "CN=middle" {
			t.Errorf("got %+v, want the leaf, with a chain that ends in %s", got, want)
		}
	}
	if got, _ := inventory.SecretOf(&corev1.Secret{Data: map[string][]byte{"tls.crt": leaf.KeyPEM}}, now); got.Damage == "" || strings.Contains(got.Damage, string(leaf.KeyPEM[40:60])) {
		t.Errorf("a key in tls.crt gave %+v", got)
	}
	if _, ok := inventory.SecretOf(&corev1.Secret{Data: map[string][]byte{"password": []byte("x")}}, now); ok {
		t.Error("a Secret with no tls.crt counts as a certificate")
	}
}

func TestIssuers(t *testing.T) {
	root := sign(t, nil, "root", true, 700*day)
	ready := metav1.Condition{Type: "Ready", Status: "True"}
	own := &certletv1.CertletClusterIssuer{ObjectMeta: metav1.ObjectMeta{Name: "own"}, Status: certletv1.IssuerStatus{CABundle: root.CertPEM, Conditions: []metav1.Condition{ready}}}
	supplied := &certletv1.CertletIssuer{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "company"}, Status: certletv1.IssuerStatus{
		CABundle: root.CertPEM, CA: &certletv1.SuppliedCAStatus{Chain: slices.Concat(sign(t, root, "middle", true, 100*day).CertPEM, root.CertPEM)},
		Conditions: []metav1.Condition{ready, {Type: "CAExpiring", Status: "True"}},
	}}
	const isReady = `status: {conditions: [{type: Ready, status: "True"}]}}`
	facts := healthy()
	facts.CertletIssuers = []authority.Issuer{own, supplied}
	facts.CertManagerIssuers = []cmapi.GenericIssuer{
		parse[cmapi.Issuer](t, `{metadata: {namespace: shop, name: ca}, spec: {ca: {secretName: web-tls}}, `+isReady),
		parse[cmapi.ClusterIssuer](t, `{metadata: {name: elsewhere}, spec: {ca: {secretName: web-tls}}, `+isReady),
		parse[cmapi.ClusterIssuer](t, `{metadata: {name: acme}, spec: {acme: {}}}`),
	}
	var got []string
	for _, e := range inventory.Build(facts, now).Issuers {
		got = append(got, fmt.Sprint(e.Ref, " ", e.Type, " ", e.State, " ", max(e.ChainEnds.Sub(now)/day, 0).Nanoseconds(), " ", max(e.Renews.Sub(now)/day, 0).Nanoseconds()))
	}
	want := []string{
		"CertletClusterIssuer/own root ok 700 350", "CertletIssuer/shop/company supplied expiring 100 0",
		"ClusterIssuer/acme acme unready 0 0", "ClusterIssuer/elsewhere ca unknown 0 0", "Issuer/shop/ca ca ok 60 30",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestReaders(t *testing.T) {
	facts := healthy()
	facts.CertletIssuers = []authority.Issuer{authority.NewDefault()}
	facts.CertManagerIssuers = []cmapi.GenericIssuer{parse[cmapi.Issuer](t, `{metadata: {namespace: shop, name: below}, spec: {ca: {secretName: web-tls}}}`)}
	add := func(uses []inventory.Use) { facts.Uses = append(facts.Uses, uses...) }
	const elsewhere = `{service: {namespace: shop, name: other}}`
	for name, c := range map[string]struct{ annotations, clientConfig string }{
		"calls":       {``, `{service: {namespace: shop, name: web}}`},
		"from":        {`cert-manager.io/inject-ca-from: shop/web`, `{url: "https://example.com"}`},
		"from-secret": {`cert-manager.io/inject-ca-from-secret: shop/web-tls`, elsewhere},
		"serving":     {`certlet.dev/serving-secret: web-tls`, elsewhere},
		"of-issuer":   {`certlet.dev/inject: CertletClusterIssuer/default`, elsewhere},
		"unrelated":   {`certlet.dev/serving-secret: web-tls`, `{service: {namespace: bank, name: web}}`},
	} {
		text := fmt.Sprintf(`{metadata: {name: %s, annotations: {%s}}, webhooks: [{clientConfig: %s}]}`, name, c.annotations, c.clientConfig)
		add(inventory.UsesOfCaller(target.From(parse[admissionv1.MutatingWebhookConfiguration](t, text))))
	}
	for name, annotation := range map[string]string{
		"of-web": `certlet.dev/inject: web`, "injected": `certlet.dev/inject: "true"`, "declined": `certlet.dev/inject: "false"`,
		"published": `certlet.dev/published: default/shop/published`, "copy": `certlet.dev/published: default/shop/published`,
		"openshift": `service.beta.openshift.io/inject-cabundle: "true"`,
	} {
		add(inventory.UsesOfConfigMap(parse[corev1.ConfigMap](t, fmt.Sprintf(`metadata: {namespace: shop, name: %s, annotations: {%s}}`, name, annotation)), true))
	}
	const replica = `labels: {pod-template-hash: 5d4f}, ownerReferences: [{kind: ReplicaSet, name: web-5d4f, controller: true}]}, spec: {volumes: [{secret: {secretName: web-tls}}]}}`
	for _, text := range []string{
		`{metadata: {namespace: shop, name: a, ` + replica, `{metadata: {namespace: shop, name: b, ` + replica, `{metadata: {namespace: bank, name: c, ` + replica,
		`{metadata: {namespace: shop, name: d, ownerReferences: [{kind: Job, name: report, controller: true}]}, spec: {volumes: [{configMap: {name: published}}]}}`,
		`{metadata: {namespace: bank, name: e}, spec: {volumes: [{projected: {sources: [{clusterTrustBundle: {signerName: certletclusterissuers.certlet.dev/default}}]}}]}}`,
	} {
		pod := parse[corev1.Pod](t, text)
		add(inventory.UsesOfPod(inventory.WorkloadOf(pod), &pod.Spec))
	}
	add(inventory.UsesOfIngress(parse[networkingv1.Ingress](t, `{metadata: {namespace: shop, name: web}, spec: {tls: [{secretName: web-tls}]}}`)))
	add(inventory.UsesOfListeners(objectref.Ref{Kind: "Gateway", Namespace: "edge", Name: "public"},
		*parse[[]gatewayv1.Listener](t, `[{name: plain}, {tls: {certificateRefs: [{namespace: shop, name: web-tls}]}}]`)))

	inv := inventory.Build(facts, now)
	for want, e := range map[string]inventory.Entry{
		"[ConfigMap/shop/of-web Deployment/shop/web Gateway/edge/public Ingress/shop/web Issuer/shop/below M/calls M/from M/from-secret M/serving]": inv.Certificates[0],
		"[ConfigMap/shop/injected ConfigMap/shop/openshift ConfigMap/shop/published Job/shop/report M/of-issuer Pod/bank/e]":                        inv.Issuers[0],
	} {
		if got := strings.ReplaceAll(fmt.Sprint(e.Readers), string(target.Mutating), "M"); got != want {
			t.Errorf("%s is read by %s, want %s", e.Ref, got, want)
		}
	}
}

func TestWorkloadsPodCertificatesEndWithTheFirst(t *testing.T) {
	const signer = "certletclusterissuers.certlet.dev/default"
	web := objectref.Ref{Kind: "Deployment", Namespace: "shop", Name: "web"}
	ending := func(in time.Duration) podcert.Certificate {
		return podcert.Certificate{From: now.Add(in - day), Until: now.Add(in)}
	}
	entries := inventory.Build(inventory.Facts{
		PodCertificates: []inventory.PodCertificate{
			{web, "a", signer, "RSA3072"}, {web, "b", signer, "RSA3072"}, {web, "starting", signer, "RSA3072"}, {web, "a", "example.com/mesh", "ED25519"},
		},
		PodRecords: []podcert.Record{{Signer: signer, Named: map[podcert.Slot]podcert.Certificate{"a/0": ending(20 * time.Hour), "b/0": ending(10 * time.Hour), "gone/0": ending(time.Hour)}}},
	}, now).Certificates
	if len(entries) != 2 {
		t.Fatalf("got %+v", entries)
	}
	if e := entries[0]; e.Issuer != "CertletClusterIssuer/default" || e.State != inventory.OK || e.Key != "RSA 3072" ||
		e.ChainEnds.Sub(now) != 10*time.Hour || e.Renews.Sub(now) != 2*time.Hour || !strings.Contains(e.Message, "2 of 3") {
		t.Errorf("certlet's are %+v", e)
	}
	if e := entries[1]; e.Issuer != "example.com/mesh" || e.State != inventory.Unknown || !e.ChainEnds.IsZero() {
		t.Errorf("another signer's are %+v", e)
	}
}

func TestImportTakesItsSecretsPlace(t *testing.T) {
	facts := healthy()
	facts.Certificates = nil
	facts.Imports = append(facts.Imports, parse[certletv1.CertificateImport](t,
		`{metadata: {namespace: shop, name: acm}, spec: {secretName: web-tls}, status: {arn: "arn:aws:acm:x", conditions: [{type: Ready, status: "False", reason: AccessDenied}]}}`))
	entries := inventory.Build(facts, now).Certificates
	if e := entries[0]; len(entries) != 1 || e.Issuer != "arn:aws:acm:x" || e.Message != "AccessDenied." || e.ChainEnds.Sub(now) != 60*day {
		t.Errorf("got %+v", entries)
	}
}
