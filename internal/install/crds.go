package install

import (
	"context"
	"errors"
	"fmt"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/certlet/certlet/config"
	"github.com/certlet/certlet/internal/kube"
)

const certManagerCRDs = "crd/cert-manager"

// ApplyCRDs applies cert-manager's CRDs, and writes nothing where they are
// current. One that someone else manages stays as it is, which is no error,
// unless adopt says to take it over.
func ApplyCRDs(ctx context.Context, c client.Client, adopt bool) error {
	crds, err := config.Objects(certManagerCRDs)
	if err != nil {
		return err
	}
	for _, crd := range crds {
		did, err := applyCRD(ctx, c, crd, adopt)
		if err != nil {
			return fmt.Errorf("applying %s: %w", describe(crd), err)
		}
		if did != unchanged {
			log.FromContext(ctx).Info("cert-manager CRD", "name", crd.GetName(), "outcome", did)
		}
	}
	return nil
}

func applyCRD(ctx context.Context, c client.Client, crd *unstructured.Unstructured, adopt bool) (outcome, error) {
	live, err := lookup(ctx, c, crd)
	if err != nil {
		return "", err
	}
	if live != nil && live.GetDeletionTimestamp() != nil {
		return "", errors.New("it is being deleted; try again when it is gone")
	}
	// The labels let a purge remove the CRD, so an adopted one does not get them.
	if live == nil || isOwn(live) {
		addOwnLabels(crd)
	}
	if live != nil && isCurrent(ctx, c, live, crd) {
		return unchanged, nil
	}
	did, err := apply(ctx, c, crd, live, adopt)
	if apierrors.IsConflict(err) {
		return leftAlone, nil
	}
	return did, err
}

// isCurrent reports whether applying crd would leave the spec of live as it is. Only the API server
// can tell in the end, since it drops the fields that it does not serve: selectableFields before 1.31.
// If the dry run is refused, the real apply shows whether that is an error or another owner's CRD.
func isCurrent(ctx context.Context, c client.Client, live, crd *unstructured.Unstructured) bool {
	if sameSpec(live, crd) {
		return true
	}
	stored := crd.DeepCopy()
	err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(stored), client.FieldOwner(kube.FieldManager), client.ForceOwnership, client.DryRunAll)
	return err == nil && sameSpec(live, stored)
}

func sameSpec(a, b *unstructured.Unstructured) bool {
	typedA, errA := typedCRD(a)
	typedB, errB := typedCRD(b)
	return errA == nil && errB == nil && equality.Semantic.DeepEqual(typedA.Spec, typedB.Spec)
}

// typedCRD fills in the defaults, as the API server does.
func typedCRD(object *unstructured.Unstructured) (*apiextensionsv1.CustomResourceDefinition, error) {
	var crd apiextensionsv1.CustomResourceDefinition
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &crd)
	apiextensionsv1.SetDefaults_CustomResourceDefinition(&crd)
	return &crd, err
}
