package await

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/progress"
	"github.com/certlet/certlet/internal/rotation"
)

// Rotation is the job of a certlet issuer that is to change its root, to drop roots, or both.
type Rotation struct {
	// Asked is the issuer as the request's write returned it.
	Asked authority.Issuer
	// Replace is the fingerprint of the root that is to stop signing, or empty. Drop are
	// those of the roots that are to leave the bundles.
	Replace string
	Drop    []string
}

func (r Rotation) subject() string { return authority.Describe(r.Asked) }

func (r Rotation) look(ctx context.Context, v *view) (standing, error) {
	key := client.ObjectKeyFromObject(r.Asked)
	issuer := authority.NewIssuer(key)
	if err := v.Get(ctx, key, issuer); client.IgnoreNotFound(err) != nil {
		return standing{}, err
	}
	if issuer.GetUID() != r.Asked.GetUID() || issuer.GetDeletionTimestamp() != nil {
		return standing{failure: deleted}, nil
	}
	return r.judge(issuer), nil
}

func (r Rotation) judge(issuer authority.Issuer) standing {
	status := issuer.GetStatus()
	shown := progress.OfConditions(status.Conditions)
	s := standing{
		takenUp: issuer.GetResourceVersion() != r.Asked.GetResourceVersion(), underWay: shown.Waiting != nil,
		waiting: shown.Waiting, activity: awaitingController,
	}
	if r.owns(shown.Missed) {
		s.missed = shown.Missed
	}

	signing := authority.SigningRoot(status)
	replaced := r.Replace == "" || signing != r.Replace && (shown.Waiting == nil || shown.Waiting.Step == rotation.Retire)
	dropped := !slices.ContainsFunc(status.Roots, func(root certletv1.RootStatus) bool { return slices.Contains(r.Drop, root.Fingerprint) })
	switch ready := meta.FindStatusCondition(status.Conditions, certletv1.ConditionReady); {
	case ready != nil && ready.Status == metav1.ConditionFalse:
		s.obstacle = "it is not Ready: " + ready.Message
	case replaced && dropped:
		s.outcome = r.outcome(signing)
	case signing == r.Replace && authority.CannotLeaveRoot(issuer):
		s.obstacle = fmt.Sprintf("root %.12s is that of its supplied CA, and signs until you supply a CA under another", signing)
	}
	return s
}

// owns tells a deadline that this job has missed from the record of an earlier rotation. A
// command that is repeated after an interrupt takes over what the first one would have reported.
func (r Rotation) owns(missed *progress.Miss) bool {
	if missed == nil {
		return false
	}
	before := progress.OfConditions(r.Asked.GetStatus().Conditions)
	if r.Replace != "" {
		return isNew(missed, before) // its Trust step removes the earlier record
	}
	ofDrop := func(root string) bool {
		return slices.ContainsFunc(r.Drop, func(fingerprint string) bool { return strings.HasPrefix(fingerprint, root) })
	}
	if isNew(missed, before) {
		return ofDrop(missed.Root) // a rotation can run beside the distrust of an old root
	}
	return missed.Step == rotation.Retire && ofDrop(missed.Root) || before.Waiting != nil && ofDrop(before.Waiting.Root)
}

// isNew reports whether there is a missed deadline that an earlier status did not show.
func isNew(missed *progress.Miss, before progress.Status) bool {
	return missed != nil && (before.Missed == nil || before.Missed.Message() != missed.Message())
}

func (r Rotation) outcome(signing string) string {
	var parts []string
	if r.Replace != "" {
		parts = append(parts, fmt.Sprintf("root %.12s signs", signing))
	}
	if len(r.Drop) > 0 {
		parts = append(parts, describeDropped(r.Drop))
	} else {
		parts = append(parts, fmt.Sprintf("root %.12s stays trusted", r.Replace))
	}
	return strings.Join(parts, "; ")
}

func describeDropped(fingerprints []string) string {
	if len(fingerprints) == 1 {
		return fmt.Sprintf("root %.12s is distrusted", fingerprints[0])
	}
	return fmt.Sprintf("%d roots are distrusted", len(fingerprints))
}
