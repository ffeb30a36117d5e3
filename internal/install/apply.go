package install

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Apply carries out a plan. With wait it returns when the controller is
// available, or with the reason why it is not.
func (i *Installer) Apply(ctx context.Context, plan *Plan, wait bool) error {
	for _, stage := range plan.stages {
		if err := i.applyStage(ctx, stage, plan); err != nil {
			return err
		}
	}
	if wait {
		i.report(markWaiting, "waiting for the controller")
		if err := i.awaitRollout(ctx); err != nil {
			return err
		}
		i.report(markDone, "the controller is running")
	}
	// Last, so that after a failed rollout the old pod keeps its permissions.
	for _, object := range plan.stale {
		if err := remove(ctx, i.client, object); err != nil {
			return err
		}
	}
	if len(plan.stale) > 0 {
		i.report(markDone, fmt.Sprintf("no longer needed: %d removed", len(plan.stale)))
	}
	return nil
}

func (i *Installer) applyStage(ctx context.Context, stage stage, plan *Plan) error {
	if stage.name == restartsStage {
		if err := i.awaitRestartPolicy(ctx); err != nil {
			return err
		}
	}
	counts := map[outcome]int{}
	for _, object := range stage.objects {
		did, err := i.applyObject(ctx, object, plan.adoptCRDs)
		if err != nil {
			return fmt.Errorf("applying %s: %w", describe(object), err)
		}
		counts[did]++
	}
	// So that the user's next command can use the new kinds.
	for _, object := range stage.objects {
		if object.GetKind() == "CustomResourceDefinition" {
			if err := i.awaitEstablished(ctx, object.GetName()); err != nil {
				return err
			}
		}
	}
	var summary []string
	for _, did := range []outcome{created, updated, unchanged, leftAlone} {
		if counts[did] > 0 {
			summary = append(summary, fmt.Sprintf("%d %s", counts[did], did))
		}
	}
	i.report(markDone, stage.name+": "+strings.Join(summary, ", "))
	if stage.name == certManagerStage && counts[leftAlone] > 0 {
		i.report(markWarning, "certlet works with those CRDs as they are; if a removed cert-manager left them, --adopt-crds takes them over")
		if !plan.mutatingPolicies {
			i.report(markWarning, "on this cluster cert-manager's API check fails until then, and so do the operators that run it")
		}
	}
	return nil
}

func (i *Installer) applyObject(ctx context.Context, object *unstructured.Unstructured, adoptCRDs bool) (outcome, error) {
	live, err := lookup(ctx, i.client, object)
	if live != nil && live.GetDeletionTimestamp() != nil {
		i.report(markWaiting, "waiting for the deletion of "+describe(object)+" to finish")
		live, err = nil, i.awaitDeletion(ctx, live)
	}
	switch {
	case err != nil:
		return "", err
	case isForeignNamespace(live):
		return leftAlone, nil
	case stageOf(object) == certManagerStage:
		return applyCRD(ctx, i.client, object, adoptCRDs)
	default:
		return apply(ctx, i.client, object, live, true)
	}
}
