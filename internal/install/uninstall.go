package install

import (
	"context"
	"fmt"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A Removal is what an uninstall would do.
type Removal struct {
	// objects are in the order of deletion.
	objects []client.Object
	// Kept says, for each thing that a purge would remove if it held nothing of
	// anyone else's, why it stays.
	Kept []string
}

// Objects names what would be removed.
func (r *Removal) Objects() []string { return describeAll(r.objects) }

// PlanRemoval lists the controller with its permissions and policies, and with
// purge also what certlet created. current is what [Installer.Current] gave while the
// Deployment was there.
func (i *Installer) PlanRemoval(ctx context.Context, current Options, purge bool) (*Removal, error) {
	if err := i.checkManager(ctx); err != nil {
		return nil, err
	}
	installed, err := i.installed(ctx)
	if err != nil {
		return nil, err
	}
	// Without its Lease, the next install leads at once.
	lease, err := list(ctx, i.client, schema.GroupKind{Group: coordinationv1.GroupName, Kind: "Lease"},
		client.InNamespace(Name), client.MatchingFields{"metadata.name": Name})
	if err != nil {
		return nil, err
	}
	removal := &Removal{objects: slices.Concat(installed, lease)}
	if purge {
		err = i.planPurge(ctx, current, removal)
	}
	return removal, err
}

// Uninstall stops the controller, then removes what [Installer.PlanRemoval] lists. It
// makes that list after the controller has stopped, so that the controller cannot create
// an object that the list misses.
func (i *Installer) Uninstall(ctx context.Context, current Options, purge bool) error {
	running, err := i.PlanRemoval(ctx, current, false)
	if err != nil {
		return err
	}
	for _, object := range running.objects {
		if object.GetObjectKind().GroupVersionKind().Kind != "Deployment" {
			continue
		}
		if err := remove(ctx, i.client, object); err != nil {
			return err
		}
	}
	if err := i.awaitNoPods(ctx); err != nil {
		return err
	}
	i.report(markDone, "the controller has stopped")

	removal, err := i.PlanRemoval(ctx, current, purge)
	if err != nil {
		return err
	}
	for _, object := range removal.objects {
		if err := remove(ctx, i.client, object); err != nil {
			return err
		}
	}
	i.report(markDone, fmt.Sprintf("%d more objects removed", len(removal.objects)))
	if !purge {
		i.report(markWarning, "Secrets, CAs and caBundles stay as they are, and nothing renews them now")
	}
	return nil
}
