package certificate

import (
	"maps"
	"sync"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"
	"golang.org/x/time/rate"

	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/tlssecret"
)

// A renewBefore that is almost the whole duration asks for a renewal every few seconds,
// without end. A renewal of a certificate that is still young is therefore hasty, and
// each namespace gets only so many of those. The others wait until it is young no more.
const (
	// maxYouth is how long a certificate is young at most. Otherwise it is a tenth of its life.
	maxYouth = 10 * time.Minute
	// hastyBurst lets somebody who is trying renewals out see the first ones on time.
	hastyBurst    = 8
	hastyInterval = 30 * time.Second
)

// renewalTime is zero if renewal is disabled. With an error it is the time
// that would apply if there were no windows.
func renewalTime(c tlssecret.Content, spec *cmapi.CertificateSpec) (time.Time, error) {
	leaf := c.Chain.Leaf()
	at, err := cmpki.RenewalTime(leaf.NotBefore, leaf.NotAfter, spec.RenewBefore, spec.RenewBeforePercentage, spec.Renewal)
	if at == nil {
		return time.Time{}, err
	}
	// A certificate that its issuer backdated or shortened can be due for renewal as soon
	// as it is signed. So would each replacement be, in a loop. Such a certificate is
	// renewed two thirds of the way from its signing to its expiry instead.
	if record := c.CurrentIssuance(); record != nil && !at.After(record.Signed) {
		return record.Signed.Add(leaf.NotAfter.Sub(record.Signed) * 2 / 3).Add(time.Second).Truncate(time.Second), err
	}
	return at.Time, err
}

// youngUntil is when a renewal of c stops being hasty.
func youngUntil(c tlssecret.Content) time.Time {
	signed := c.Leaf().NotBefore
	if record := c.CurrentIssuance(); record != nil && record.Signed.After(signed) {
		signed = record.Signed
	}
	return signed.Add(min(c.Leaf().NotAfter.Sub(signed)/10, maxYouth))
}

// hastySchedule reports a spec that renews c while it is young, or is nil.
func hastySchedule(c tlssecret.Content, spec *cmapi.CertificateSpec) *problem.Problem {
	if renewal, _ := renewalTime(c, spec); renewal.IsZero() || !renewal.Before(youngUntil(c)) {
		return nil
	}
	return problem.New("RenewalTooFrequent",
		"Each certificate is due for renewal almost as soon as it is issued, so certlet slows the renewals down. Lower spec.renewBefore or renewBeforePercentage, which count back from the expiry")
}

// hastyRenewals rations them by namespace. The zero value is ready to use.
type hastyRenewals struct {
	mu       sync.Mutex
	limiters map[string]*rate.Limiter
}

// allow reports whether one may begin now, and counts it if so.
func (h *hastyRenewals) allow(namespace string, now time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.limiters == nil {
		h.limiters = map[string]*rate.Limiter{}
	}
	if h.limiters[namespace] == nil {
		maps.DeleteFunc(h.limiters, func(_ string, l *rate.Limiter) bool { return l.TokensAt(now) >= hastyBurst })
		h.limiters[namespace] = rate.NewLimiter(rate.Every(hastyInterval), hastyBurst)
	}
	return h.limiters[namespace].AllowN(now, 1)
}
