package certimport

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/importsource"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/tlssecret"
)

const (
	// startSpread is the period after a start over which healthy imports ask for their first
	// poll. It lets those that need repair go first.
	startSpread = 15 * time.Second
	// onceRecheck is how often an import that waits for its turn has a pass under `certlet
	// run --once`, which would take a long timer for rest and exit.
	onceRecheck = 2 * time.Second
)

// healthy reports whether the import is Ready with no rotation under way, and its own
// Secret holds the certificate that the status describes, unexpired and with its key.
func healthy(imp *certletv1.CertificateImport, secret *corev1.Secret, now time.Time) bool {
	leaf := tlssecret.Read(secret).Leaf()
	return importsource.Ready(imp) && !meta.IsStatusConditionTrue(imp.Status.Conditions, certletv1.ConditionRotating) &&
		leaf != nil && !pki.Expired(leaf, now) &&
		serial(leaf) == imp.Status.Serial && secret.Annotations[certletv1.ImportSourceAnnotation] == imp.Status.ARN
}

// schedulePoll sets the time of the first poll, and makes one due if the credentials have changed.
func (p *pass) schedulePoll(credentials *corev1.Secret) {
	m, version := p.memory, ""
	if credentials != nil {
		version = credentials.ResourceVersion
	}
	switch {
	case m.due.IsZero() && !p.Once && healthy(p.imp, p.ownSecret(), p.Now):
		m.due = p.Now.Add(m.jitter.Within(min(startSpread, refreshInterval(p.imp))))
	case version != m.credentialsVersion:
		m.due = p.Now
	}
	m.credentialsVersion = version
}

// takeTurn reports whether a poll that is due may begin. If not, it asks for a pass at the
// poll's turn, so that the wait holds no worker.
func (p *pass) takeTurn(credentials *corev1.Secret) bool {
	m := p.memory
	if m.turn.IsZero() {
		m.turn = p.Store.Turn(p.imp, credentials, p.Now)
	}
	switch {
	case !p.Now.Before(m.turn):
		m.turn = time.Time{}
		return true
	case p.Once:
		p.WakeAt(m.turn, p.Now.Add(onceRecheck))
	default:
		p.WakeAt(m.turn)
	}
	return false
}

// onlyThrottled reports whether all that is wrong with the import is that the source was
// too busy to answer, which says nothing against the Secret.
func (p *pass) onlyThrottled(fault *problem.Problem, now time.Time) bool {
	return fault != nil && fault.Reason == importsource.Throttled && !p.memory.behind && healthy(p.imp, p.ownSecret(), now)
}
