package rotation

import (
	"crypto/x509"
	"fmt"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
)

// Report gives each step of a rotation one Event and one log line, in the same
// words whatever is rotating.
type Report struct {
	Events kube.Events
	Log    logr.Logger
	Object runtime.Object
}

// Published reports the start of a Trust step.
func (r Report) Published(root *x509.Certificate, reason string) {
	r.step(Trust, root, reason, Wait{Step: Trust, Root: root}.String())
}

// Ended reports the end of a Trust step, which is the Switch, or of a Retire step.
func (r Report) Ended(wait Wait) {
	if len(wait.Stragglers) > 0 {
		r.Events.Warn(r.Object, wait.LeftBehind())
	}
	if wait.Step == Trust {
		r.step(Switch, wait.Root, "Trusted", fmt.Sprintf("Root %s is now in use", pki.ShortFingerprint(wait.Root)))
	} else {
		r.step(Retire, wait.Root, "Distrusted", fmt.Sprintf("Root %s is distrusted and dropped", pki.ShortFingerprint(wait.Root)))
	}
}

// Dropped warns of roots that went before their time.
func (r Report) Dropped(count int) {
	if count > 0 {
		r.Events.Warn(r.Object, problem.New("TooManyRoots",
			"The %d oldest unexpired roots were dropped to keep within %d; a server that still uses one fails until it reloads its Secret", count, MaxRoots))
	}
}

func (r Report) step(step Step, root *x509.Certificate, reason, message string) {
	r.Log.Info("rotation", "step", step, "reason", reason, "root", pki.Fingerprint(root), "serial", pki.Serial(root), "names", pki.Names(root))
	r.Events.Normal(r.Object, "Rotation"+string(step), message)
}
