package restart

import (
	"time"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/podcert"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/schedule"
	"github.com/certlet/certlet/internal/workload"
)

// switchMargin allows for a request that was being signed at the moment of a Switch.
const switchMargin = 2 * time.Second

// podSigner is the CA behind a workload's pod certificates. No object holds those, so what a
// pod has loaded is worked out from when it was created.
type podSigner struct {
	signing  pki.Chain
	history  rotation.RootHistory
	lifetime time.Duration
}

func (s *podSigner) canSign(now time.Time) bool {
	_, _, longEnough := podcert.Validity(now, podcert.MinLifetime, s.signing.End())
	return longEnough
}

// usableRoots lists the roots that a pod's certificate may stay under. One with a distrust
// request counts while it signs, since a new pod would get no other.
func (s *podSigner) usableRoots() pki.Certificates {
	roots := pki.Certificates{s.signing.Root()}.Without(s.history.Distrusted.Has)
	for _, previous := range s.history.Previous {
		if !s.history.Requested.Has(previous.Root) {
			roots = append(roots, previous.Root)
		}
	}
	return roots
}

// signedUntil is when the root of that fingerprint last signed, or now if that is forgotten.
func (s *podSigner) signedUntil(fingerprint string, now time.Time) time.Time {
	for _, previous := range s.history.Previous {
		if pki.Fingerprint(previous.Root) == fingerprint {
			return previous.Since.Add(switchMargin)
		}
	}
	return now
}

// firstRefresh is when the kubelet replaces the certificate that a pod has started with.
func (s *podSigner) firstRefresh(created time.Time) time.Time {
	end := schedule.Earliest(created.Add(s.lifetime), s.signing.End())
	return podcert.RefreshAt(created, created.Add(max(end.Sub(created), podcert.MinLifetime)))
}

// withRefreshes owes a new certificate once the kubelet has refreshed that of a pod, which a
// server that reads it once would go on presenting until it ended. It also returns when that
// is next so, or zero. A pod that is owed a change already does not count: it may linger for
// ever on a node that is gone.
func (in inputs) withRefreshes() (rec record, next time.Time) {
	rec = in.record
	for _, m := range in.mounts {
		if m.signer == nil || !m.presents {
			continue
		}
		var due time.Time
		for _, pod := range in.pods {
			if len(rec.Owed) == 0 || !lacks(&pod, rec.latest()) {
				due = schedule.Earliest(due, m.signer.firstRefresh(pod.CreationTimestamp.Time))
			}
		}
		if due.IsZero() || in.now.Before(due) {
			next = schedule.Earliest(next, due)
		} else {
			rec = rec.owing(change{Material: m.Material, What: newCertificate}, due, workload.StampOf(in.workload.Template), in.now)
		}
	}
	return rec, next
}
