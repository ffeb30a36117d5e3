package rotation

import (
	"crypto/x509"
	"fmt"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
)

// Recorder records Events.
type Recorder interface {
	Normal(obj runtime.Object, reason, message string)
	Warn(obj runtime.Object, fault *problem.Problem)
}

// Report gives each step of a rotation one Event and one log line, in the same
// words whatever is rotating.
type Report struct {
	Events Recorder
	Log    logr.Logger
	Object interface {
		runtime.Object
		GetNamespace() string
	}
}

// Steps reports a Result once it is stored. reason is why the root is being replaced.
func (r Report) Steps(result Result, reason string) {
	if root := result.Published; root != nil {
		r.step(Trust, root, reason, Wait{Step: Trust, Root: root}.String())
	}
	for _, wait := range result.Ended {
		r.MissedDeadlines(wait)
		if wait.Step == Trust {
			r.step(Switch, wait.Root, "Trusted", fmt.Sprintf("Root %s is now in use", pki.ShortFingerprint(wait.Root)))
		} else {
			r.step(Retire, wait.Root, "Distrusted", fmt.Sprintf("Root %s is distrusted and dropped", pki.ShortFingerprint(wait.Root)))
		}
	}
	r.Dropped(result.Dropped)
}

// Waiting explains a step in progress, if there is one, in the verbose log.
func (r Report) Waiting(wait *Wait) {
	if wait != nil && r.Log.V(1).Enabled() {
		r.Log.V(1).Info("waiting", "root", pki.Fingerprint(wait.Root), "detail", wait.Detail())
	}
}

// MissedDeadlines warns of each wait that has ended with stragglers.
func (r Report) MissedDeadlines(ended ...Wait) {
	for _, wait := range ended {
		if len(wait.Stragglers) == 0 {
			continue
		}
		state := "still use"
		if wait.Step == Trust {
			state = "do not hold"
		}
		r.Events.Warn(r.Object, problem.New("RotationDeadline", "The %s step went on at its deadline, though these %s root %s: %s. Run `certlet doctor` to see why",
			wait.Step, state, pki.ShortFingerprint(wait.Root), wait.ShownIn(r.Object.GetNamespace())))
	}
}

// Dropped warns that count unexpired roots were dropped for lack of room.
func (r Report) Dropped(count int) {
	if count > 0 {
		r.Events.Warn(r.Object, problem.New("TooManyRoots",
			"The %d oldest unexpired roots were dropped, to keep within %d roots and the size that the API server stores; a server that still uses one fails until it reloads its Secret", count, MaxRoots))
	}
}

func (r Report) step(step Step, root *x509.Certificate, reason, message string) {
	r.Log.Info("rotation", "step", step, "reason", reason, "root", pki.Fingerprint(root), "serial", pki.Serial(root), "names", pki.Names(root))
	r.Events.Normal(r.Object, "Rotation"+string(step), message)
}
