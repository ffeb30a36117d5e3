package serving

import (
	"slices"
	"strings"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/servicename"
	"github.com/certlet/certlet/internal/target"
	"github.com/certlet/certlet/internal/tlssecret"
	"github.com/certlet/certlet/internal/validate"
)

var (
	start     = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	secretKey = client.ObjectKey{Namespace: "shop", Name: "tls"}
)

// service is as old as its name is long.
func service(name string, annotations map[string]string) applicant {
	meta := kube.Metadata(&corev1.Service{})
	meta.ObjectMeta = metav1.ObjectMeta{
		Namespace: secretKey.Namespace, Name: name, UID: types.UID(name), Annotations: annotations,
		CreationTimestamp: metav1.NewTime(start.Add(-time.Duration(len(name)) * time.Hour)),
	}
	return applicant{meta: meta, hosts: servicename.Hosts(name, false), owners: []metav1.OwnerReference{kube.OwnerReference(meta)}}
}

func withIssuer(name, issuer string) applicant {
	return service(name, map[string]string{certletv1.IssuerAnnotation: issuer})
}

func asking(applicants ...applicant) state {
	return state{key: secretKey, clusterDomain: "cluster.local", applicants: applicants}
}

// issued is the state once the applicants' Certificate is made and issued.
func issued(applicants ...applicant) (state, hostExpiries) {
	s := asking(applicants...)
	p := decide(s, nil, start)
	s.certificate = p.certificate
	s.certificate.UID, s.certificate.Status.Revision = "certificate", new(1)
	template := s.certificate.Spec.SecretTemplate
	s.secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: secretKey.Name, Labels: template.Labels, Annotations: template.Annotations}}
	return s, p.hostExpiries
}

func wantHosts(t *testing.T, p plan, want ...host) {
	t.Helper()
	if p.certificate == nil {
		t.Fatalf("no Certificate: %v", p.refusal)
	}
	if got := servicename.HostsIn(p.certificate.Spec.DNSNames, secretKey.Namespace); !slices.Equal(got, want) {
		t.Errorf("hosts are %v, want %v", got, want)
	}
}

func TestCertificateIsValidAndStable(t *testing.T) {
	headless := service(strings.Repeat("a", 63), nil)
	headless.hosts = servicename.Hosts(headless.meta.Name, true)
	s, known := issued(service("web", nil), headless)
	if err := validate.Certificate(&s.certificate.Spec); err != nil {
		t.Error(err)
	}
	slices.Reverse(s.applicants)
	if p := decide(s, known, start.Add(24*time.Hour)); !equality.Semantic.DeepEqual(p.certificate, s.certificate) || !p.hostExpiries.nextEnd().IsZero() {
		t.Errorf("with nothing changed, the plan is %+v", p)
	}
}

func TestNameOutlastsAGap(t *testing.T) {
	for name, test := range map[string]struct {
		restarted bool
		grace     time.Duration
	}{"seen to go": {false, syncGrace}, "never seen": {true, restoreGrace}} {
		t.Run(name, func(t *testing.T) {
			s, known := issued(service("a", nil), service("b", nil))
			if s.applicants = s.applicants[:1]; test.restarted {
				known = nil
			}
			known = decide(s, known, start).hostExpiries
			late := decide(s, known, start.Add(test.grace-time.Second))
			wantHosts(t, late, "a", "b")
			if !late.hostExpiries.nextEnd().Equal(start.Add(test.grace)) || len(late.certificate.OwnerReferences) != 2 {
				t.Errorf("the lease ends at %s, and the owners are %v", late.hostExpiries.nextEnd(), late.certificate.OwnerReferences)
			}
			over := decide(s, late.hostExpiries, start.Add(test.grace))
			wantHosts(t, over, "a")
			if len(over.certificate.OwnerReferences) != 1 {
				t.Errorf("the owners are %v", over.certificate.OwnerReferences)
			}
		})
	}
}

func TestWhatGoesWithTheLastApplicant(t *testing.T) {
	for name, test := range map[string]struct {
		change              func(*state, *hostExpiries)
		certificate, secret bool
	}{
		"both":                          {func(*state, *hostExpiries) {}, true, true},
		"after a restart too":           {func(_ *state, l *hostExpiries) { *l = nil }, true, true},
		"a Secret that was left behind": {func(s *state, _ *hostExpiries) { s.certificate = nil }, false, true},
		"not a restored Secret":         {func(s *state, l *hostExpiries) { s.certificate, *l = nil, nil }, false, false},
		"not a restored Certificate":    {func(s *state, _ *hostExpiries) { s.certificate.OwnerReferences = nil }, false, false},
		"nothing after a typo":          {func(s *state, _ *hostExpiries) { s.mistyped = true }, false, false},
		"not a foreign Secret":          {func(s *state, _ *hostExpiries) { s.secret.Labels = nil }, true, false},
		"not a Certificate that its user took": {func(s *state, _ *hostExpiries) {
			s.certificate.Labels, s.otherClaims = nil, []tlssecret.Claim{{Kind: cmapi.CertificateKind, Name: "tls"}}
		}, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			s, known := issued(service("a", nil))
			s.applicants = nil
			test.change(&s, &known)
			first := decide(s, known, start)
			if first.deleteCertificate || first.deleteSecret {
				t.Error("it deletes at once")
			}
			if p := decide(s, first.hostExpiries, start.Add(syncGrace)); p.deleteCertificate != test.certificate || p.deleteSecret != test.secret || p.certificate != nil {
				t.Errorf("the plan is %+v", p)
			}
		})
	}
}

func TestWhichSecretsAreTaken(t *testing.T) {
	data := map[string][]byte{"password": []byte("x")}
	copied := metav1.ObjectMeta{
		Name: "tls", Labels: map[string]string{certletv1.ManagedByLabel: certletv1.ManagedBy},
		Annotations: map[string]string{certletv1.ServingSecretAnnotation: "original"},
	}
	for name, test := range map[string]struct {
		secret         corev1.Secret
		plain, adopted string
	}{
		"empty values":    {corev1.Secret{Type: corev1.SecretTypeTLS, Data: map[string][]byte{"tls.crt": {}}}, "", ""},
		"populated":       {corev1.Secret{Type: corev1.SecretTypeOpaque, Data: data}, tlssecret.ReasonInUse, ""},
		"a copy of ours":  {corev1.Secret{ObjectMeta: copied, Type: corev1.SecretTypeTLS, Data: data}, tlssecret.ReasonInUse, ""},
		"a pending token": {corev1.Secret{Type: corev1.SecretTypeServiceAccountToken}, tlssecret.ReasonNotWritable, tlssecret.ReasonNotWritable},
		"immutable":       {corev1.Secret{Type: corev1.SecretTypeOpaque, Immutable: new(true)}, tlssecret.ReasonNotWritable, tlssecret.ReasonNotWritable},
	} {
		for adopt, want := range map[string]string{"false": test.plain, "true": test.adopted} {
			s := asking(service("a", nil), service("b", map[string]string{certletv1.AdoptAnnotation: adopt}))
			s.secret = &test.secret
			p, got := decide(s, nil, start), ""
			if p.refusal != nil {
				got = p.refusal.Reason
			}
			if got != want || (p.certificate == nil) != (want != "") {
				t.Errorf("%s, adopt %s: the refusal is %q, want %q; the Certificate is %v", name, adopt, got, want, p.certificate)
			}
		}
	}
}

func TestPendingCertificateGivesWayToAForeignSecret(t *testing.T) {
	s, known := issued(service("a", nil))
	s.secret = &corev1.Secret{Type: corev1.SecretTypeOpaque, Data: map[string][]byte{"password": []byte("x")}}
	if p := decide(s, known, start); p.deleteCertificate {
		t.Error("a Certificate that has been issued gave its Secret up")
	}
	s.certificate.Status.Revision = nil
	if p := decide(s, known, start); !p.deleteCertificate || p.deleteSecret || p.certificate != nil || p.refusal == nil {
		t.Errorf("the plan is %+v", p)
	}
}

func TestChoiceOfIssuer(t *testing.T) {
	young, old := withIssuer("a", "Issuer/young"), withIssuer("older", "ClusterIssuer/old")
	invalid := withIssuer("oldest", "Vault/x")
	wantIssuer := func(s state, want string, dissenters ...types.UID) {
		t.Helper()
		issuer, issuerConflicts := s.chooseIssuer()
		if issuer.Name != want || len(issuerConflicts) != len(dissenters) || len(dissenters) > 0 && issuerConflicts[dissenters[0]] == nil {
			t.Errorf("the issuer is %v against %v, want %s against %v", issuer, issuerConflicts, want, dissenters)
		}
	}
	wantIssuer(asking(young, old, invalid), "old", "a")

	s, _ := issued(young)
	s.applicants = []applicant{old, young}
	wantIssuer(s, "young", "older")
	s.applicants = []applicant{invalid}
	wantIssuer(s, "young")

	if p := decide(asking(invalid), nil, start); p.certificate != nil {
		t.Error("an invalid issuer fell back on the default")
	}
}

func TestSecretNameOf(t *testing.T) {
	const ours, theirs = certletv1.ServingSecretAnnotation, certletv1.OpenShiftServingSecretAnnotation
	for _, test := range []struct {
		namespace   string
		annotations map[string]string
		openShift   bool
		want        string
		fault       bool
	}{
		{"shop", map[string]string{theirs: "b"}, false, "", false},
		{"shop", map[string]string{theirs: "b"}, true, "b", false},
		{"", map[string]string{theirs: "b"}, true, "", false},
		{"shop", map[string]string{ours: "a", theirs: "b"}, true, "a", false},
		{"shop", map[string]string{ours: ""}, false, "", true},
		{"", map[string]string{ours: "certlet-cluster-ca-default"}, false, "", true},
	} {
		got, fault := secretNameOf(&metav1.ObjectMeta{Namespace: test.namespace, Annotations: test.annotations}, test.openShift)
		if got != test.want || (fault != nil) != test.fault {
			t.Errorf("%+v: got %q and %v", test, got, fault)
		}
	}
}

func TestUnclearAnnotationsAreIndexed(t *testing.T) {
	const ours, theirs = certletv1.ServingSecretAnnotation, certletv1.OpenShiftServingSecretAnnotation
	for name, test := range map[string]struct {
		annotations map[string]string
		openShift   bool
		want        []string
	}{
		"none":                       {nil, true, nil},
		"valid":                      {map[string]string{ours: "tls", theirs: "Typo"}, false, []string{"tls"}},
		"a typo":                     {map[string]string{ours: "Typo"}, false, []string{unclearSecret}},
		"OpenShift's":                {map[string]string{theirs: "tls"}, true, []string{"tls"}},
		"OpenShift's, with that off": {map[string]string{theirs: "tls"}, false, []string{unclearSecret}},
	} {
		if got := indexValues(service("a", test.annotations).meta, test.openShift); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestWhoseMistakeKeepsACertificate(t *testing.T) {
	s, _ := issued(service("a", nil))
	owner, elsewhere := client.ObjectKey{Namespace: secretKey.Namespace, Name: "a"}, client.ObjectKey{Namespace: "other", Name: "a"}
	for name, test := range map[string]struct {
		kind   target.Kind
		called client.ObjectKey
		want   bool
	}{
		"its Service":                        {serviceKind, owner, true},
		"a CRD that calls its Service":       {target.CRD, owner, true},
		"a CRD that calls another namespace": {target.CRD, elsewhere, false},
		"a target that never owned it":       {target.APIService, owner, false},
	} {
		at := kube.Key{Kind: string(test.kind), ObjectKey: client.ObjectKey{Name: "a"}}
		if got := servedBy(s.certificate, at, []client.ObjectKey{test.called}); got != test.want {
			t.Errorf("%s: got %t, want %t", name, got, test.want)
		}
	}
}
