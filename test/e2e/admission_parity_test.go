package e2e

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/validate"
	"github.com/certlet/certlet/test/harness"
)

// A verdict says who refuses a spec.
type verdict struct {
	policies           string // the reason that they give
	webhook, reconcile bool
}

func refusedByAll(reason string) verdict { return verdict{reason, true, true} }

// Every way in which the three may differ. docs/reference/admission.md lists these rows.
var (
	acceptedByAll = verdict{}
	// beyondCEL is accepted at apply and refused at reconcile.
	beyondCEL = verdict{webhook: true, reconcile: true}
	// stricterAtReconcile is what cert-manager admits and then fails on or drops.
	stricterAtReconcile = verdict{reconcile: true}
	// notServed is the inside of an issuer type that certlet does not serve.
	notServed = verdict{webhook: true}
)

type parityRow struct {
	fields string
	verdict
}

func TestAdmissionOfCertificates(t *testing.T) {
	t.Parallel()
	x := strings.Repeat
	window := func(fields string) string { return `renewal: {policy: RenewBefore, windows: [{` + fields + `}]}` }
	wantParity(t, "Certificate", validate.Certificate, []parityRow{
		{``, acceptedByAll},
		{`secretName: ""`, refusedByAll("spec.secretName")},
		{`secretName: My_Secret`, refusedByAll(`spec.secretName: found "My_Secret"`)},
		{`secretName: ` + x("s", 253), acceptedByAll},
		{`secretName: s.` + x("s", 252), refusedByAll("spec.secretName")},
		{`issuerRef: {name: ""}`, refusedByAll("spec.issuerRef.name")},
		{`issuerRef: {name: a, kind: ClusterIssuer, group: cert-manager.io}`, acceptedByAll},
		{`issuerRef: {name: a, kind: CertletIssuer}`, refusedByAll("that kind's API group")},
		{`issuerRef: {name: a, kind: Other, group: example.com}`, acceptedByAll},
		{`revisionHistoryLimit: 1`, acceptedByAll},
		{`revisionHistoryLimit: 2147483648`, refusedByAll("beyond 32 bits")},
		{`renewBeforePercentage: -2147483649`, refusedByAll("beyond 32 bits")},
		{`revisionHistoryLimit: 0`, refusedByAll("spec.revisionHistoryLimit: found 0")},

		{`dnsNames: [], commonName: ""`, refusedByAll("spec: found no name")},
		{`dnsNames: [], uris: ["spiffe://test/app"]`, acceptedByAll},
		{`dnsNames: [], commonName: ` + x("c", 64), acceptedByAll},
		{`commonName: ` + x("é", 33), refusedByAll("spec.commonName: found 66 bytes")},
		{`dnsNames: [bücher.test]`, stricterAtReconcile},
		{`dnsNames: [` + x("a, ", 1001) + `]`, stricterAtReconcile},
		{`uris: ["%zz"]`, stricterAtReconcile},
		{`ipAddresses: [10.0.0.1, "::1", "::ffff:10.0.0.1"]`, acceptedByAll},
		{`ipAddresses: [10.0.0.256]`, refusedByAll(`spec.ipAddresses: found "10.0.0.256"`)},
		{`ipAddresses: ["fe80::1%eth0"]`, refusedByAll("with no zone")},
		{`emailAddresses: ["o'ps+tls@example.com"]`, acceptedByAll},
		{`emailAddresses: ["Ops <ops@example.com>"]`, refusedByAll("spec.emailAddresses")},
		{`emailAddresses: [ops]`, refusedByAll("spec.emailAddresses")},
		{`emailAddresses: [o..ps@example.com]`, beyondCEL},
		{`otherNames: [{oid: 1.3.6.1.4.1.311.20.2.3, utf8Value: user@example.org}]`, acceptedByAll},
		{`otherNames: [{oid: BAD_OID, utf8Value: user@example.org}]`, refusedByAll(`found the oid "BAD_OID"`)},
		{`otherNames: [{oid: 1.3.6.1.4.1.311.20.2.3}]`, refusedByAll("no utf8Value")},
		{`otherNames: [{oid: 1.2.99999999999999999999, utf8Value: u}]`, beyondCEL},
		{`otherNames: [{oid: 1.2.-3, utf8Value: u}]`, stricterAtReconcile},

		{`dnsNames: [], subject: {}, literalSubject: 'CN=Ann \"A\" Lee\, II, UID=ann+OU=IT;1.2.3=x,C=Spain'`, acceptedByAll},
		{`literalSubject: O=Acme`, acceptedByAll},
		{`dnsNames: [], literalSubject: O=Acme`, refusedByAll("found no CN")},
		{`literalSubject: UNKNOWN=blah`, refusedByAll(`found "UNKNOWN=blah"`)},
		{`literalSubject: nonsense`, refusedByAll("want NAME=value")},
		{`literalSubject: CN=a, commonName: a`, refusedByAll("in one place")},
		{`literalSubject: CN=a, subject: {countries: [FR]}`, refusedByAll("in one place")},
		{`literalSubject: CN=` + x("c", 65), refusedByAll("at most 64 bytes")},
		{`literalSubject: 'CN=\,` + x("c", 63) + `'`, acceptedByAll},
		{`literalSubject: 'CN=\,` + x("c", 64) + `'`, beyondCEL},
		{`literalSubject: 'CN=\zz'`, beyondCEL},

		{`isCA: true, nameConstraints: {permitted: {ipRanges: [10.0.0.0/8]}}`, acceptedByAll},
		{`nameConstraints: {permitted: {dnsDomains: [test]}}`, refusedByAll("want isCA: true")},
		{`isCA: true, nameConstraints: {critical: true}`, refusedByAll("want permitted or excluded")},
		{`isCA: true, nameConstraints: {excluded: {ipRanges: [nowhere]}}`, stricterAtReconcile},

		{`privateKey: {size: 8192}, signatureAlgorithm: SHA512WithRSA`, acceptedByAll},
		{`privateKey: {size: 2047}`, refusedByAll("found 2047, want 2048 to 8192")},
		{`privateKey: {algorithm: RSA, size: 8193}`, refusedByAll("spec.privateKey.size")},
		{`privateKey: {algorithm: ECDSA, size: 521}, signatureAlgorithm: ECDSAWithSHA256`, acceptedByAll},
		{`privateKey: {algorithm: ECDSA, size: 512}`, refusedByAll("want 256, 384 or 521")},
		{`privateKey: {algorithm: Ed25519, size: 7}, signatureAlgorithm: PureEd25519`, acceptedByAll},
		{`signatureAlgorithm: PureEd25519`, refusedByAll("for an RSA key")},
		{`privateKey: {size: -1}`, stricterAtReconcile},

		{`duration: 1h, renewBefore: 5m`, acceptedByAll},
		{`duration: 59m59s`, refusedByAll("spec.duration: found 59m59s")},
		{`duration: 90d`, refusedByAll(`found the duration "90d"`)},
		{`renewBefore: ""`, refusedByAll(`found the duration ""`)},
		{`duration: 9999999h`, refusedByAll("Duration")},
		{`renewBefore: 299s`, refusedByAll("spec.renewBefore")},
		{`renewBefore: 2160h`, refusedByAll("less than the duration, 2160h")},
		{`renewBefore: 1h, renewBeforePercentage: 10`, refusedByAll("found both")},
		{`duration: 100m, renewBeforePercentage: 95`, acceptedByAll},
		{`duration: 100m, renewBeforePercentage: 96`, refusedByAll("spec.renewBeforePercentage: found 96")},
		{`duration: 24h, renewBeforePercentage: 0`, refusedByAll("want 1 to 99")},
		{`duration: 876000h, renewBeforePercentage: 1`, acceptedByAll},
		{`renewBeforePercentage: 100`, stricterAtReconcile},

		{`renewal: {policy: Disabled}`, acceptedByAll},
		{`renewal: {}`, refusedByAll("spec.renewal.policy")},
		{`renewal: {policy: Disabled, windows: [{cron: "@daily", windowDuration: 1h}]}`, refusedByAll("while the policy is Disabled")},
		{window(`cron: "0 2 * * MON-FRI", timezone: UTC, windowDuration: 2h`), acceptedByAll},
		{window(`cron: "@daily", windowDuration: 2h`), acceptedByAll},
		{window(`cron: "0 0 2 * * *", windowDuration: 2h`), refusedByAll("want five fields")},
		{window(`cron: "@daily", windowDuration: 9999999h`), refusedByAll("Duration")},
		{window(`cron: "61 * * * *", windowDuration: 2h`), beyondCEL},
		{window(`cron: "@daily", timezone: Mars/Olympus, windowDuration: 2h`), beyondCEL},
		{window(`cron: "@daily", windowDuration: 0s`), stricterAtReconcile},

		{`secretTemplate: {labels: {a.b/C: ""}, annotations: {A.b/c: "é", cert-manager.io/allow-direct-injection: "true"}}`, acceptedByAll},
		{`secretTemplate: {}`, acceptedByAll},
		{`secretTemplate: {labels: {A.b/c: d}}`, refusedByAll(`found the key "A.b/c"`)},
		{`secretTemplate: {labels: {a: "b\nc"}}`, refusedByAll(`found the value "b\nc"`)},
		{`secretTemplate: {labels: {a: ` + x("v", 64) + `}}`, refusedByAll("found the value")},
		{`secretTemplate: {annotations: {` + x("k", 64) + `: v}}`, refusedByAll("found the key")},
		{`secretTemplate: {annotations: {` + x("p", 254) + `/k: v}}`, refusedByAll("found the key")},
		{`secretTemplate: {annotations: {cert-manager.io/issuer-name: a}}`, refusedByAll("want no cert-manager.io/ key")},
		{`secretTemplate: {annotations: {a: ` + x("v", 256<<10) + `}}`, refusedByAll("at most 262144 bytes")},
		{`keystores: {jks: {create: true, password: p}, pkcs12: {create: true, passwordSecretRef: {name: s}}}`, acceptedByAll},
		{`keystores: {jks: {create: true, password: p, passwordSecretRef: {name: ""}}}`, acceptedByAll},
		{`keystores: {jks: {create: false}}`, refusedByAll("spec.keystores.jks")},
		{`keystores: {pkcs12: {create: true, password: p, passwordSecretRef: {name: s}}}`, refusedByAll("spec.keystores.pkcs12")},
		{`keystores: {pkcs12: {create: true, password: ""}}`, refusedByAll("spec.keystores.pkcs12")},
		{`additionalOutputFormats: [{type: DER}, {type: CombinedPEM}]`, acceptedByAll},
		{`additionalOutputFormats: [{type: DER}, {type: DER}]`, refusedByAll("want each type once")},
	})
}

func TestAdmissionOfIssuers(t *testing.T) {
	t.Parallel()
	const acme = `server: "https://acme.test", privateKeySecretRef: {name: account}`
	solverPod := func(fields string) string {
		return `acme: {` + acme + `, solvers: [{http01: {ingress: {podTemplate: {spec: {` + fields + `}}}}}]}`
	}
	weight := func(n string) string {
		return solverPod(`affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{preference: {}, weight: ` + n + `}]}}`)
	}
	wantParity(t, "Issuer", validate.Issuer, []parityRow{
		{`selfSigned: {}`, acceptedByAll},
		{`ca: {secretName: ca, ocspServers: ["http://ocsp.test"], issuingCertificateURLs: ["http://ca.test"]}`, acceptedByAll},
		{`acme: {` + acme + `, solvers: [{http01: {ingress: {}}, waitInsteadOfSelfCheck: 30s}]}`, acceptedByAll},
		{``, refusedByAll("found no issuer type")},
		{`selfSigned: {}, acme: {` + acme + `}`, refusedByAll("found selfSigned and acme")},
		{`ca: {secretName: ""}`, refusedByAll("spec.ca.secretName")},
		{`ca: {secretName: ca, ocspServers: [""]}`, refusedByAll("spec.ca.ocspServers")},
		{`ca: {secretName: ca, issuingCertificateURLs: [""]}`, refusedByAll("spec.ca.issuingCertificateURLs")},
		{`acme: {` + acme + `, solvers: [{http01: {ingress: {}}, waitInsteadOfSelfCheck: 1d}]}`, refusedByAll(`found the duration "1d"`)},
		{solverPod(`resources: {limits: {cpu: 1, memory: "129e6"}, requests: {cpu: "0.5", memory: 64Mi}}`), acceptedByAll},
		{solverPod(`resources: {limits: {memory: "1e1.5"}}`), refusedByAll("unreadable exponent")},
		{weight("100"), acceptedByAll},
		{weight("2147483648"), refusedByAll("beyond 32 bits")},
		{`acme: {` + acme + `, solvers: [{}]}`, notServed},
	})
	// Namespace labels cannot keep the judges apart here. The policies come first.
	err := judges(t).Client.Create(t.Context(), manifest(t, "ClusterIssuer", "", ""), client.DryRunAll)
	byPolicies.want(t, err, "found no issuer type")
}

func TestAdmissionOfRequests(t *testing.T) {
	t.Parallel()
	encode := base64.StdEncoding.EncodeToString
	csr, err := base64.StdEncoding.DecodeString(plainCSR())
	harness.Must(t, err)
	tampered, _ := pem.Decode(csr)
	tampered.Bytes[len(tampered.Bytes)-1] ^= 1
	wantParity(t, "CertificateRequest", validate.Request, []parityRow{
		{`duration: 10m, usages: [digital signature, key encipherment]`, acceptedByAll},
		{`request: ` + encode(append([]byte("\n"), csr...)), acceptedByAll},
		{`request: ` + encode(append([]byte("#\n"), csr...)), acceptedByAll},
		{`issuerRef: {name: ""}`, refusedByAll("spec.issuerRef.name")},
		{`issuerRef: {name: a, kind: Other}`, refusedByAll("spec.issuerRef.kind")},
		{`duration: 1w`, refusedByAll(`found the duration "1w"`)},
		{`request: ` + encode(tampered.Bytes), refusedByAll("spec.request: found no PEM block")},
		{`request: ` + encode(pem.EncodeToMemory(tampered)), beyondCEL},
		{`usages: [client auth]`, beyondCEL},
		{`isCA: true`, beyondCEL},
		{`duration: -1h`, stricterAtReconcile},
	})
}

func wantParity[S any](t *testing.T, kind string, atReconcile func(*S) error, rows []parityRow) {
	t.Helper()
	cluster := judges(t)
	underPolicies, underReadable, underWebhook := judgedBy(t, cluster, byPolicies), judgedBy(t, cluster, byReadable), judgedBy(t, cluster, byWebhook)
	for _, row := range rows {
		t.Run(fmt.Sprintf("%.70s", row.fields), func(t *testing.T) {
			object := manifest(t, kind, underPolicies, row.fields)
			// What cannot be decoded never reaches a reconciler.
			spec, err := decodeSpec[S](t, object)
			if err == nil {
				err = atReconcile(spec)
			} else {
				object.SetNamespace(underReadable)
			}
			if (err != nil) != row.reconcile {
				t.Errorf("at reconcile: got %v, want refusal to be %t", err, row.reconcile)
			}

			err = cluster.Client.Create(t.Context(), object, client.DryRunAll)
			if row.policies != "" && apierrors.IsInvalid(err) && strings.Contains(err.Error(), "with format int32") {
				return // a recent API server checks that by the schema, before either judge is asked
			}
			byPolicies.want(t, err, row.policies)

			err = cluster.Client.Create(t.Context(), manifest(t, kind, underWebhook, row.fields), client.DryRunAll)
			if !row.webhook {
				byWebhook.want(t, err, "")
			} else if problem := byWebhook.refused(err); problem != nil {
				t.Error(problem)
			}
		})
	}
}

func decodeSpec[S any](t *testing.T, object *unstructured.Unstructured) (*S, error) {
	t.Helper()
	text, err := object.MarshalJSON()
	harness.Must(t, err)
	var typed struct{ Spec S }
	err = json.Unmarshal(text, &typed)
	return &typed.Spec, err
}

// Where a policy spells out a parser as a pattern, seeded strings that are
// nearly right must get the same answer from both.
func TestAdmissionPatternsAgreeWithParsers(t *testing.T) {
	t.Parallel()
	cluster := judges(t)
	namespace := judgedBy(t, cluster, byPolicies)
	for _, tc := range []struct {
		name, fields string
		valid        func(string) bool
		seeds        []string
		alphabet     string
	}{
		{"IP address", `ipAddresses: [%q]`, func(s string) bool { return net.ParseIP(s) != nil },
			[]string{"10.25.0.249", "1:2:3:4:5:6:7:fFfF", "1::3:4:5:6:7:8", "::", "1:2:3:4:5:6:1.2.3.4", "::1:2:3:4:5:1.2.3.4"}, "::..0269af"},
		{"duration", `duration: %q`, func(s string) bool { d, err := time.ParseDuration(s); return err == nil && d >= time.Hour },
			[]string{"2h", "1.5h30m", "+3.h.5s", "70m1ms2us3ns"}, "..01hmsnd- "},
		{"label key", `secretTemplate: {labels: {%q: v}}`, func(s string) bool { return len(validation.IsQualifiedName(s)) == 0 },
			[]string{"a", "a.b/c", "a-b.c/D_e"}, "/.-_aA0"},
	} {
		random := rand.New(rand.NewPCG(1, 2))
		for range 150 {
			value := tc.seeds[random.IntN(len(tc.seeds))]
			for range 1 + random.IntN(2) {
				at, letter := random.IntN(len(value)+1), random.IntN(len(tc.alphabet))
				value = value[:at] + tc.alphabet[letter:letter+random.IntN(2)] + value[min(at+random.IntN(2), len(value)):]
			}
			err := cluster.Client.Create(t.Context(), manifest(t, "Certificate", namespace, fmt.Sprintf(tc.fields, value)), client.DryRunAll)
			if (err == nil) != tc.valid(value) {
				t.Errorf("the %s %q: the parser accepts it: %t; the policies say: %v", tc.name, value, tc.valid(value), err)
			}
		}
	}
}

// plainCSR is a request with the default usages, as a manifest holds it.
var plainCSR = sync.OnceValue(func() string {
	certificate := &cmapi.Certificate{Spec: cmapi.CertificateSpec{
		DNSNames: []string{"app.test"}, PrivateKey: &cmapi.CertificatePrivateKey{Algorithm: cmapi.Ed25519KeyAlgorithm},
	}}
	key, err := cmpki.GeneratePrivateKeyForCertificate(certificate)
	harness.Must(session, err)
	template, err := cmpki.GenerateCSR(certificate)
	harness.Must(session, err)
	der, err := cmpki.EncodeCSR(template, key)
	harness.Must(session, err)
	return base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}))
})
