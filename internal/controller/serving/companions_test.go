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

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/servicename"
	"github.com/certlet/certlet/internal/target"
)

// with returns a Service with companions, each written as NAME=VALUE without cert-manager's prefix.
func with(name, issuer string, companions ...string) applicant {
	annotations := map[string]string{certletv1.IssuerAnnotation: issuer}
	for _, pair := range companions {
		key, value, _ := strings.Cut(pair, "=")
		annotations["cert-manager.io/"+key] = value
	}
	return service(name, annotations)
}

// secretOf returns an issued state's Secret with all that a new Certificate is made from.
func secretOf(s state) *corev1.Secret {
	secret, issuer := s.secret.DeepCopy(), s.certificate.Spec.IssuerRef
	secret.Type = corev1.SecretTypeTLS
	secret.Annotations[cmapi.IssuerNameAnnotationKey] = issuer.Name
	secret.Annotations[cmapi.IssuerKindAnnotationKey] = issuer.Kind
	secret.Annotations[cmapi.IssuerGroupAnnotationKey] = issuer.Group
	return secret
}

const (
	ownIssuer     = "Issuer/own"
	clusterIssuer = "ClusterIssuer/corp"
	pkcs8         = "private-key-encoding=PKCS8"
)

func TestCompanionsOfAllApplicantsAreJoined(t *testing.T) {
	s, known := issued(with("a", ownIssuer, pkcs8, "alt-names=a.shop.svc, extra.shop.svc"), with("b", ownIssuer, "duration=48h"), with("c", ownIssuer))
	spec := s.certificate.Spec
	wantKey := cmapi.CertificatePrivateKey{Algorithm: cmapi.ECDSAKeyAlgorithm, Encoding: cmapi.PKCS8, RotationPolicy: cmapi.RotationPolicyAlways}
	wantNames := append(servicename.DNSNames([]host{"a", "b", "c"}, "shop", "cluster.local"), "extra.shop.svc")
	if *spec.PrivateKey != wantKey || spec.Duration.Duration != 48*time.Hour || !slices.Equal(spec.DNSNames, wantNames) || !slices.Equal(spec.Usages, defaultSpec().Usages) {
		t.Errorf("the spec is %+v", spec)
	}
	if p := decide(s, known, start); !equality.Semantic.DeepEqual(p.certificate, s.certificate) || len(p.companionConflicts) > 0 {
		t.Errorf("with nothing changed, the plan is %+v", p)
	}
}

func TestCertificateWithoutCompanionsIsLeftAsOthersSetIt(t *testing.T) {
	s, known := issued(service("web", nil))
	spec := &s.certificate.Spec
	spec.Duration, spec.Subject, spec.PrivateKey, spec.Usages = &metav1.Duration{Duration: time.Minute}, &cmapi.X509Subject{}, nil, nil
	if p := decide(s, known, start); !equality.Semantic.DeepEqual(p.certificate, s.certificate) || p.companionFault != nil || len(spec.SecretTemplate.Annotations) != 1 {
		t.Errorf("the plan is %+v", p)
	}
}

func TestCompanionConflict(t *testing.T) {
	young, old, alike := with("a", ownIssuer, "duration=2h"), with("older", ownIssuer, "duration=3h"), with("b", ownIssuer, "duration=120m")
	inForce, _ := issued(young)
	inForce.applicants = []applicant{old, young, alike}
	for name, test := range map[string]struct {
		state state
		want  time.Duration
		loser applicant
	}{
		"the oldest wins":         {asking(young, old), 3 * time.Hour, young},
		"the present value stays": {inForce, 2 * time.Hour, old},
	} {
		p := decide(test.state, nil, start)
		if got := p.certificate.Spec.Duration.Duration; got != test.want || len(p.companionConflicts) != 1 || p.companionConflicts[test.loser.meta.UID] == nil {
			t.Errorf("%s: the duration is %s, and the conflicts are %v", name, got, p.companionConflicts)
		}
	}
}

func TestRefusedCompanionsLoseNothing(t *testing.T) {
	webhook := with("web", ownIssuer, "usages=client auth")
	webhook.meta.Kind = string(target.Validating)
	for want, bad := range map[string]applicant{
		`Service web has a bad annotation cert-manager.io/duration: found "90d"`: with("web", ownIssuer, "duration=90d"),
		"spec.privateKey.encoding":      with("web", ownIssuer, "private-key-encoding=pkcs8"),
		"for an ECDSA key":              with("web", ownIssuer, "private-key-size=2048"),
		"certlet's own annotation":      with("web", ownIssuer, `secret-template={"annotations": {"certlet.dev/import-name": "x"}}`),
		`lacks "server auth"`:           webhook,
		`"web.bank.svc" is not under`:   with("web", clusterIssuer, "alt-names=web.bank.svc"),
		`"admin" is not under`:          with("web", clusterIssuer, "common-name=admin"),
		"a subject, an IP address":      with("web", clusterIssuer, "subject-organizations=admins"),
		"an IP address or":              with("web", clusterIssuer, "ip-sans=192.0.2.1"),
		"an email address":              with("web", clusterIssuer, "email-sans=a@example.com"),
		`"code signing" is not for TLS`: with("web", clusterIssuer, "usages=code signing"),
	} {
		if p := decide(asking(bad), nil, start); p.certificate != nil || p.companionFault == nil || !strings.Contains(p.companionFault.Message, want) {
			t.Fatalf("want no Certificate and a fault with %s, got %+v", want, p)
		}
		s, known := issued(with("web", ownIssuer, pkcs8, "common-name=shop.example.com"))
		s.secret = secretOf(s)
		kept := s.certificate.Spec
		kept.DNSNames = servicename.DNSNames([]host{"new", "web"}, "shop", "cluster.local")
		s.applicants = []applicant{bad, with("new", bad.meta.Annotations[certletv1.IssuerAnnotation])}
		for _, s.certificate = range []*cmapi.Certificate{s.certificate, nil} {
			p := decide(s, known, start)
			if p.companionFault == nil || p.certificate == nil {
				t.Fatalf("%s: the plan is %+v", want, p)
			}
			if !equality.Semantic.DeepEqual(p.certificate.Spec, kept) {
				t.Errorf("%s: the spec is %+v", want, p.certificate.Spec)
			}
		}
	}
}

func TestClusterIssuerSignsForTheNamespacesOwnServices(t *testing.T) {
	own := with("web", clusterIssuer, "common-name=web.shop.svc", "alt-names=db.shop.svc.cluster.local", "usages=server auth,client auth")
	if p := decide(asking(own), nil, start); p.certificate == nil || p.companionFault != nil {
		t.Errorf("the plan is %+v", p)
	}
}

func TestRecordInASecretIsChecked(t *testing.T) {
	s, _ := issued(with("web", clusterIssuer))
	s.secret, s.certificate = secretOf(s), nil
	s.secret.Annotations[certletv1.CompanionsAnnotation] = `{"cert-manager.io/common-name": "admin"}`
	waiting := decide(s, nil, start)
	if waiting.certificate != nil || waiting.companionFault == nil {
		t.Errorf("the plan is %+v", waiting)
	}
	s.companionWait = waiting.companionWait
	if p := decide(s, nil, start.Add(restoreGrace)); p.certificate == nil || p.certificate.Spec.CommonName != "" {
		t.Errorf("once the record has lapsed, the plan is %+v", p)
	}
}

func TestRemovedCompanionOutlastsAGap(t *testing.T) {
	plain, _ := issued(with("web", ownIssuer))
	for grace, wait := range map[time.Duration]companionWait{syncGrace: {seen: true}, restoreGrace: {}} {
		s, known := issued(with("web", ownIssuer, pkcs8, "alt-names=extra.shop.svc", "usages=client auth", `secret-template={"labels": {"a": "b"}}`))
		s.applicants, s.companionWait = plain.applicants, wait
		s.companionWait = decide(s, known, start).companionWait
		if p := decide(s, known, start.Add(grace-time.Second)); !equality.Semantic.DeepEqual(p.certificate, s.certificate) {
			t.Errorf("within %s the spec is %+v", grace, p.certificate.Spec)
		}
		if p := decide(s, known, start.Add(grace)); !equality.Semantic.DeepEqual(p.certificate, plain.certificate) {
			t.Errorf("after %s the spec is %+v", grace, p.certificate.Spec)
		}
	}
}

func TestOneEditReplacesACompanionAtOnce(t *testing.T) {
	s, known := issued(with("web", ownIssuer, "private-key-algorithm=RSA", "private-key-size=3072"))
	s.applicants = []applicant{with("web", ownIssuer, "private-key-size=384")}
	if p := decide(s, known, start); p.companionFault != nil || p.certificate.Spec.PrivateKey.Algorithm != cmapi.ECDSAKeyAlgorithm || p.certificate.Spec.PrivateKey.Size != 384 {
		t.Errorf("the plan is %+v", p)
	}
}
