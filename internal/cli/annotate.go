package cli

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
)

// This file writes the annotations by which a command asks the controller for something.

// annotate sets annotations, unless obj has changed since it was read.
func annotate(ctx context.Context, c client.Client, obj client.Object, annotations map[string]string) error {
	patch := client.MergeFromWithOptions(obj.DeepCopyObject().(client.Object), client.MergeFromWithOptimisticLock{})
	obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), annotations))
	return c.Patch(ctx, obj, patch)
}

// maxAsked bounds the distrust annotation.
const maxAsked = 128

// withDistrusts returns obj's distrust annotation with more fingerprints. The earlier ones
// stay, since the controller may not have stored them yet.
func withDistrusts(obj client.Object, fingerprints ...string) string {
	earlier, _ := pki.ParseFingerprints(obj.GetAnnotations()[certletv1.DistrustAnnotation])
	var all []string
	for _, prefix := range earlier {
		if !slices.ContainsFunc(fingerprints, prefix.Matches) {
			all = append(all, string(prefix))
		}
	}
	all = append(all, fingerprints...)
	return strings.Join(all[max(len(all)-maxAsked, 0):], ",")
}
