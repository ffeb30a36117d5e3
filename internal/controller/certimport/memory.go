package certimport

import (
	"crypto/x509"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/progress"
	"github.com/certlet/certlet/internal/schedule"
	"github.com/certlet/certlet/internal/tlssecret"
)

const (
	defaultInterval = time.Hour

	// A failed poll is retried after firstRetry, then ever more slowly up to the refresh interval, within these limits.
	firstRetry       = 2 * time.Second
	minRetryInterval = 30 * time.Second
	maxRetryInterval = 10 * time.Minute
)

// memory paces the calls to the source for one generation of one import. Losing it, as
// in a restart, costs one early poll, which exports and writes nothing if the Secret is
// current.
type memory struct {
	generation int64
	jitter     schedule.Jitter
	// reporter paces what the status shows of a rotation.
	reporter progress.Reporter

	// The last poll: what it was made with, how it ended, and when the next is due.
	credentialsVersion string
	outcome            error
	failures           int
	due                time.Time
	// turn is when the store lets the poll that is due begin. It is zero until one is booked.
	turn time.Time
	// behind tells that, since the last good poll, the Secret was changed by another writer or
	// could not be given what the source showed.
	behind bool

	// The Secret as it was last read or written. The digest is zero until then.
	secret        digest
	secretVersion string
	// secretUID is the Secret that was last found to be the import's own.
	secretUID types.UID
	// polled is the time of the last good poll, and wrote that of the last write of the Secret's files.
	polled, wrote time.Time

	// root is that of the certificate which a poll last wrote or found in the Secret.
	root *x509.Certificate
	// awaited is the source's certificate while its root is in Trust. With it a pass can
	// look at the targets and make no call to the source.
	awaited *certificate

	unwritten *export
	rejected  rejectedExport
}

// saw records the Secret, which may be nil, as the baseline for changedByOthers.
func (m *memory) saw(secret *corev1.Secret) {
	m.secret, m.secretVersion = digestOf(secret), ""
	if secret != nil {
		m.secretVersion = secret.ResourceVersion
	}
}

// changedByOthers reports whether, since the last call of saw, another writer has
// changed a part of the Secret that the import manages.
func (m *memory) changedByOthers(imp *certletv1.CertificateImport, secret *corev1.Secret) bool {
	switch {
	case m.secret == digest{}:
		return false
	case m.secret != digestOf(secret):
		return true
	default:
		return tlssecret.Imported(secret) && secret.ResourceVersion != m.secretVersion && !equality.Semantic.DeepEqual(secret, tlssecret.WithImportOwner(secret, imp))
	}
}

// finishPoll sets the next poll: after the interval or when the chain ends if all went well, else with backoff.
func (m *memory) finishPoll(outcome error, interval time.Duration, end, now time.Time) {
	m.outcome = outcome
	if outcome != nil {
		m.failures++
		retries := schedule.Backoff{Min: firstRetry, Max: min(max(interval, minRetryInterval), maxRetryInterval)}
		m.due = now.Add(m.jitter.Shorten(retries.After(m.failures)))
		return
	}
	m.failures, m.behind = 0, false
	m.polled, m.due = now, now.Add(min(m.jitter.Shorten(interval), end.Sub(now)))
}

func refreshInterval(imp *certletv1.CertificateImport) time.Duration {
	if imp.Spec.RefreshInterval == nil {
		return defaultInterval
	}
	return max(imp.Spec.RefreshInterval.Duration, time.Second)
}
