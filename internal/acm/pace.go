package acm

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/importsource"
)

// ACM's quotas are for each account, region and operation, and other tools draw on them too.
const (
	// pollGap leaves more than half of the 10 calls a second that describing and getting are allowed.
	// It also keeps exports under 5 a second, the lowest quota that ACM has documented for them.
	pollGap = 250 * time.Millisecond
	// readGap spaces the polls that were held up and then set off together. It is less
	// than pollGap, so that a poll which keeps to its turn does not wait.
	readGap = 200 * time.Millisecond
	// pageGap keeps to one page a second, the lowest quota that ACM has documented for listing.
	pageGap = time.Second
	// listingTurns is how many turns the two pages of the shortest listing take.
	listingTurns = int(2 * pageGap / pollGap)

	// forgetAfter is longer than a poll, so that nothing is forgotten while it is in use.
	forgetAfter = time.Minute
)

// caller is who asks ACM, and where. Imports with equal callers get the same answers.
type caller struct {
	// keys is a hash of the credentials Secret's keys, or zero for the controller's own identity.
	keys         [sha256.Size]byte
	role, region string
}

func callerOf(spec *certletv1.ACMSource, region string, secret *corev1.Secret) caller {
	c := caller{role: spec.RoleARN, region: region}
	if secret != nil {
		// An access key's ID is no secret, so alone it would let anyone pass for its owner.
		c.keys = sha256.Sum256(fmt.Appendf(nil, "%q %q %q", secret.Data[keyAccessKeyID], secret.Data[keySecretAccessKey], secret.Data[keySessionToken]))
	}
	return c
}

// laneID names the imports that take turns with each other: those of an account and
// region or, while the account is not known, those of a caller.
type laneID struct {
	account, region string
	caller          caller
}

// laneOf takes the account from the status of a Ready import, which costs no call and
// outlasts a restart: ACM shows a certificate only to its own account. The spec's ARNs
// prove nothing, and would let one tenant fill the lane of another's account.
func laneOf(imp *certletv1.CertificateImport, c caller) laneID {
	if certificate, err := arn.Parse(imp.Status.ARN); err == nil && importsource.Ready(imp) {
		return laneID{account: certificate.AccountID, region: c.region}
	}
	return laneID{caller: c}
}

// lane is the pace of the imports with one laneID.
type lane struct {
	// next is the first turn that has not been given out.
	next         time.Time
	reads, pages *rate.Limiter
}

// Turn implements importsource.Store.
func (s *Store) Turn(imp *certletv1.CertificateImport, secret *corev1.Secret, now time.Time) time.Time {
	spec := imp.Spec.ACM
	region, err := regionOf(spec)
	if err != nil {
		return now // Open refuses it without a call
	}
	who := callerOf(spec, region, secret)

	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.lanes, func(_ laneID, l *lane) bool { return now.Sub(l.next) > forgetAfter })
	maps.DeleteFunc(s.listings, func(_ caller, l *listing) bool { return now.Sub(l.planned) > listingWindow+forgetAfter })
	lane, listing := s.paceOf(imp, who, now)
	turn, turns := lane.next, 1
	if turn.Before(now) {
		turn = now
	}
	if spec.DomainName != "" && listing.plan(turn) {
		turns = listingTurns
	}
	lane.next = turn.Add(time.Duration(turns) * pollGap)
	return turn
}

// paceOf returns the import's lane and its caller's listing. s.mu must be held.
func (s *Store) paceOf(imp *certletv1.CertificateImport, who caller, now time.Time) (*lane, *listing) {
	id := laneOf(imp, who)
	if s.lanes[id] == nil {
		s.lanes[id] = &lane{next: now, reads: rate.NewLimiter(rate.Every(s.calls.read), 1), pages: rate.NewLimiter(rate.Every(s.calls.page), 1)}
	}
	if s.listings[who] == nil {
		s.listings[who] = newListing(s.now)
	}
	return s.lanes[id], s.listings[who]
}

// await waits until the limiter allows the call.
func await(ctx context.Context, limiter *rate.Limiter, c call) error {
	if limiter.Wait(ctx) != nil {
		return throttled(c)
	}
	return nil
}
