package podcert

import "time"

// The API server's rules for the dates of a pod certificate.
const (
	// MinLifetime is counted from notBefore.
	MinLifetime = time.Hour
	// refreshMargin keeps beginRefreshAt away from both ends.
	refreshMargin = 10 * time.Minute
	// backdate is for peers whose clocks are behind. The API server refuses a notBefore that is
	// five minutes from its own time, so the rest is left for the skew between it and certlet.
	backdate = 2 * time.Minute
)

// Validity returns the dates of a certificate that is signed at now, may have at most this
// lifetime, and must end with its root. It reports whether the API server would take them.
func Validity(now time.Time, lifetime time.Duration, rootEnd time.Time) (notBefore, notAfter time.Time, ok bool) {
	notBefore = now.Add(-backdate).Truncate(time.Second)
	if notAfter = notBefore.Add(lifetime); notAfter.After(rootEnd) {
		notAfter = rootEnd
	}
	return notBefore, notAfter, notAfter.Sub(notBefore) >= MinLifetime
}

// RefreshAt is when the kubelet is to replace a certificate with these dates: after two
// thirds of its life, as with a Certificate.
func RefreshAt(notBefore, notAfter time.Time) time.Time {
	return notAfter.Add(-notAfter.Sub(notBefore) / 3)
}

// EarliestRefresh is the soonest that the kubelet can be told to replace a certificate.
func EarliestRefresh(notBefore time.Time) time.Time { return notBefore.Add(refreshMargin) }

// BundleCacheTime is how long a kubelet may go on handing out the old content of a signer's
// ClusterTrustBundle, even to a new pod, if the volume asks for it by name. A change drops only
// what was cached for the volumes that ask by signer.
const BundleCacheTime = 5 * time.Minute
