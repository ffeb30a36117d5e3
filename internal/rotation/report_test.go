package rotation

import (
	"crypto/x509"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/problem"
)

type warnings []string

func (*warnings) Normal(runtime.Object, string, string) {}

func (w *warnings) Warn(_ runtime.Object, fault *problem.Problem) { *w = append(*w, fault.Message) }

func TestWarningsNameNoObjectOfAnotherNamespace(t *testing.T) {
	wait := Wait{Step: Trust, Root: &x509.Certificate{}, Stragglers: []string{"Pod/shop/web", "Secret/bank/tls"}, refusedFrom: testNow}
	got := warnings{wait.Fault("shop", testNow).Message}
	var issuer certletv1.CertletIssuer
	issuer.Namespace = "shop"
	Report{Events: &got, Object: &issuer}.MissedDeadlines(wait)
	if len(got) != 2 {
		t.Fatalf("got %q, want a held rotation and a missed deadline", got)
	}
	for _, message := range got {
		if !strings.Contains(message, " Pod/shop/web and 1 more.") {
			t.Errorf("got %q, want the other namespace's Secret only counted", message)
		}
	}
}
