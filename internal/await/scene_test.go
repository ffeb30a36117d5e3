package await

import (
	"cmp"
	"context"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/certstatus"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/progress"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/safetext"
)

func TestMain(m *testing.M) {
	time.Local = time.UTC
	os.Exit(m.Run())
}

// scene plays a controller's status writes against Follow, on a clock that starts at midnight.
// test/e2e has the same commands with real controllers.
type scene struct {
	*testing.T
	Options
	client client.Client
	ctx    context.Context
	cancel context.CancelFunc
	start  time.Time
}

func play(t *testing.T, body func(*scene)) {
	store := fake.NewClientBuilder().WithScheme(kube.Scheme()).Build()
	synctest.Test(t, func(t *testing.T) {
		s := &scene{T: t, client: store, start: time.Now(), Options: Options{Reader: store, Width: 80, Timeout: 30 * time.Minute}}
		s.ctx, s.cancel = context.WithCancel(t.Context())
		defer s.cancel()
		body(s)
	})
}

func (s *scene) must(err error) {
	if err != nil {
		s.Error(err)
	}
}

func (s *scene) create(obj client.Object) {
	obj.SetUID(types.UID(obj.GetName()))
	s.must(s.client.Create(s.Context(), obj))
}

// after runs change just after that time, so that it is in no race with a look.
func (s *scene) after(d time.Duration, change func()) { time.AfterFunc(d+time.Millisecond, change) }

// edit changes the stored copy of obj, and leaves obj as it was asked.
func edit[T client.Object](s *scene, obj T, change func(T)) {
	stored := obj.DeepCopyObject().(T)
	s.must(s.client.Get(s.Context(), client.ObjectKeyFromObject(obj), stored))
	change(stored)
	s.must(s.client.Update(s.Context(), stored))
}

// want follows the jobs, and compares all that is printed, and the error on a last line.
func (s *scene) want(transcript string, jobs ...Job) {
	s.Helper()
	var out strings.Builder
	s.Progress = &out
	err := Follow(s.ctx, s.Options, jobs...)
	for line := range strings.Lines(out.String()) {
		if safetext.Width(strings.TrimSuffix(line, "\n")) > s.Width {
			s.Errorf("this line is too wide: %s", line)
		}
	}
	if err != nil {
		out.WriteString("error: " + err.Error() + "\n")
	}
	if got := "\n" + out.String(); got != transcript {
		s.Errorf("got:%s\nwant:%s", got, transcript)
	}
}

const oldRoot, newRoot = "aaaaaaaaaaaa", "bbbbbbbbbbbb"

func stragglers(names ...string) rotation.Stragglers { return rotation.Stragglers{Names: names} }

// issuer makes a Ready issuer whose only root is oldRoot.
func (s *scene) issuer() *certletv1.CertletClusterIssuer {
	issuer := &certletv1.CertletClusterIssuer{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	issuer.Status.Roots = []certletv1.RootStatus{{Fingerprint: oldRoot, State: certletv1.RootSigning}}
	issuer.Status.Conditions = []metav1.Condition{{Type: certletv1.ConditionReady, Status: metav1.ConditionTrue}}
	s.create(issuer)
	return issuer
}

// show gives the issuer a status. The first root signs.
func (s *scene) show(issuer *certletv1.CertletClusterIssuer, shown progress.Status, roots ...string) {
	edit(s, issuer, func(issuer *certletv1.CertletClusterIssuer) {
		shown.SetConditions(&issuer.Status.Conditions, 1, time.Now())
		issuer.Status.Roots = nil
		for _, root := range roots {
			issuer.Status.Roots = append(issuer.Status.Roots, certletv1.RootStatus{Fingerprint: root, State: certletv1.RootRetiring})
		}
		issuer.Status.Roots[0].State = certletv1.RootSigning
	})
}

// certificate makes a Ready Certificate at its first revision.
func (s *scene) certificate(name, issuer string) *cmapi.Certificate {
	crt := &cmapi.Certificate{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}}
	crt.Spec.SecretName, crt.Spec.IssuerRef.Name, crt.Status.Revision = name, cmp.Or(issuer, "self"), new(1)
	set(crt, cmapi.CertificateConditionReady, cmmeta.ConditionTrue, "Ready", "")
	s.create(crt)
	return crt
}

// renewal makes a Certificate that has been asked to renew.
func (s *scene) renewal(name string) Renewal {
	crt := s.certificate(name, "")
	certstatus.AskForIssuance(crt, "ManuallyTriggered", certstatus.ManualMessage, time.Now())
	s.must(s.client.Update(s.Context(), crt))
	return Renewal{Asked: crt}
}

func set(crt *cmapi.Certificate, kind cmapi.CertificateConditionType, status cmmeta.ConditionStatus, reason, message string) {
	certstatus.Set(&crt.Status, cmapi.CertificateCondition{Type: kind, Status: status, Reason: reason, Message: message}, time.Now())
}

func issue(crt *cmapi.Certificate) {
	crt.Status.Revision, crt.Status.NotAfter = new(*crt.Status.Revision+1), new(metav1.NewTime(time.Now().AddDate(0, 3, 0)))
	certstatus.Remove(&crt.Status, cmapi.CertificateConditionIssuing)
	progress.Status{}.SetOnCertificate(&crt.Status, 1, time.Now())
	set(crt, cmapi.CertificateConditionReady, cmmeta.ConditionTrue, "Ready", "")
}
