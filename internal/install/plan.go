package install

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/certlet/certlet/config"
	"github.com/certlet/certlet/internal/mode"
)

// A Plan is an install that has passed every check and changed nothing yet.
type Plan struct {
	stages []stage
	// stale is what an earlier install applied and this one does not need.
	stale     []client.Object
	adoptCRDs bool
	// mutatingPolicies is set if the cluster serves MutatingAdmissionPolicy.
	mutatingPolicies bool
}

// A stage is the objects that share a line of progress.
type stage struct {
	name    string
	objects []*unstructured.Unstructured
}

const (
	certManagerStage = "cert-manager's CRDs"
	restartsStage    = "permissions for restarts"
)

// stageOrder puts the controller last, so that it starts with all it needs. The
// admission policies come after the CRDs: applying one of them makes the API server's
// admission cache the list of kinds, and for 30 seconds a kind that was added later
// could not own an object. The rights over workloads come after the policy that limits them.
var stageOrder = []string{"namespaces", "certlet's CRDs", certManagerStage, "permissions", "admission policies", restartsStage, "controller"}

func stageOf(object *unstructured.Unstructured) string {
	switch kind := object.GetKind(); {
	case kind == "Namespace":
		return "namespaces"
	case kind == "CustomResourceDefinition" && strings.HasSuffix(object.GetName(), ".cert-manager.io"):
		return certManagerStage
	case kind == "CustomResourceDefinition":
		return "certlet's CRDs"
	case strings.Contains(kind, "AdmissionPolicy"):
		return "admission policies"
	case strings.HasPrefix(object.GetName(), restartPolicy):
		return restartsStage
	case kind == "Deployment":
		return "controller"
	default:
		return "permissions"
	}
}

// Plan works out what this cluster needs.
func (i *Installer) Plan(ctx context.Context, o Options) (*Plan, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	if err := i.checkManager(ctx); err != nil {
		return nil, err
	}
	if err := i.checkNamespaces(ctx, o.Namespaces); err != nil {
		return nil, err
	}
	served, err := discover(i.client.RESTMapper())
	if err != nil {
		return nil, err
	}
	certManager, err := i.findCertManager(ctx, o)
	if err != nil {
		return nil, err
	}
	choice, err := choose(o, certManager)
	if err != nil {
		return nil, err
	}
	o.Mode = choice.mode
	i.report(markDone, "mode: "+choice.summary)
	if served.MutatingPolicyVersion == "" {
		choice.warn("no caBundle guard: the cluster does not serve MutatingAdmissionPolicy")
	}
	running, err := i.container(ctx)
	if err != nil {
		return nil, err
	}
	if hasFIPSTag(running.Image) && !hasFIPSTag(o.Image) {
		choice.warn(fmt.Sprintf("the FIPS image %q is replaced by %q, which has no -fips tag; to stay on the FIPS build, pass its image with --image", running.Image, o.Image))
	}
	for _, warning := range choice.warnings {
		i.report(markWarning, warning)
	}

	objects, err := Render(o, served)
	if err != nil {
		return nil, err
	}
	if choice.withCRDs {
		crds, err := config.Objects(certManagerCRDs)
		if err != nil {
			return nil, err
		}
		objects = append(objects, crds...)
	}
	installed, err := i.installed(ctx)
	plan := newPlan(objects, installed, o.AdoptCRDs)
	plan.mutatingPolicies = served.MutatingPolicyVersion != ""
	return plan, err
}

// hasFIPSTag recognises the tag that `make image FIPS=1` gives, with or without a digest after it.
func hasFIPSTag(image string) bool {
	name, _, _ := strings.Cut(image, "@")
	return strings.HasSuffix(name, "-fips")
}

func newPlan(objects []*unstructured.Unstructured, installed []client.Object, adoptCRDs bool) *Plan {
	staged, wanted := map[string][]*unstructured.Unstructured{}, map[string]bool{}
	for _, object := range objects {
		staged[stageOf(object)] = append(staged[stageOf(object)], object)
		wanted[describe(object)] = true
	}
	plan := &Plan{adoptCRDs: adoptCRDs}
	plan.stale = slices.DeleteFunc(installed, func(object client.Object) bool { return wanted[describe(object)] })
	for _, name := range stageOrder {
		if len(staged[name]) > 0 {
			plan.stages = append(plan.stages, stage{name, staged[name]})
		}
	}
	return plan
}

func (i *Installer) checkNamespaces(ctx context.Context, namespaces []string) error {
	for _, name := range namespaces {
		err := i.client.Get(ctx, client.ObjectKey{Name: name}, &corev1.Namespace{})
		switch {
		case apierrors.IsNotFound(err) && name != Name:
			return fmt.Errorf("--namespaces: there is no namespace %q; create it, or give the list without it", name)
		case client.IgnoreNotFound(err) != nil:
			return err
		}
	}
	return nil
}

// A choice is the mode and CRDs to install, given the options and whether cert-manager
// is there.
type choice struct {
	mode     mode.Mode
	withCRDs bool
	summary  string
	warnings []string
}

func (c *choice) warn(text string) { c.warnings = append(c.warnings, text) }

func choose(o Options, certManager mode.Presence) (choice, error) {
	present := certManager.Installed()
	c := choice{mode: o.Mode, summary: o.Mode.String()}
	switch {
	case o.Mode == "" && present:
		c = choice{mode: mode.Plugin, summary: "plugin, since cert-manager is in the cluster"}
	case o.Mode == "":
		c = choice{mode: mode.Auto, summary: "auto, since cert-manager is not in the cluster"}
	case o.Mode == mode.Plugin && !present:
		c.warn("cert-manager is not in the cluster: in plugin mode no Certificate is issued until it is")
	case o.Mode == mode.Standalone && certManager.Controller:
		c.warn("cert-manager is running: both will write the same Secrets until it is removed; --mode=auto waits for that")
	}
	if certManager.Leftover() {
		c.warn("cert-manager's webhook is there but its controller holds no Lease; if cert-manager was removed, install again after: " + certManager.RemoveCommand())
	}
	c.withCRDs = o.InstallCRDs && c.mode != mode.Plugin && !present
	if o.AdoptCRDs && !c.withCRDs {
		return c, errors.New("--adopt-crds is for CRDs that a removed cert-manager left: it cannot go with cert-manager's webhook or live Lease, --mode=plugin or --install-crds=false")
	}
	return c, nil
}

// DryRun writes the manifests that [Installer.Apply] would apply, and reports
// what it would leave alone or remove.
func (i *Installer) DryRun(ctx context.Context, plan *Plan, manifests io.Writer) error {
	for _, stage := range plan.stages {
		for _, object := range stage.objects {
			foreign, err := i.wouldLeave(ctx, plan, object)
			if err != nil {
				return fmt.Errorf("checking %s: %w", describe(object), err)
			}
			if foreign {
				i.report(markPlanned, "would leave "+describe(object)+" to its owner")
				continue
			}
			text, err := yaml.Marshal(object)
			if err != nil {
				return err
			}
			if _, err := fmt.Fprintf(manifests, "---\n%s", text); err != nil {
				return err
			}
		}
	}
	for _, object := range plan.stale {
		i.report(markPlanned, "would remove "+describe(object))
	}
	return nil
}

func (i *Installer) wouldLeave(ctx context.Context, plan *Plan, object *unstructured.Unstructured) (bool, error) {
	if stageOf(object) == certManagerStage {
		did, err := applyCRD(ctx, client.NewDryRunClient(i.client), object, plan.adoptCRDs)
		return did == leftAlone, err
	}
	live, err := lookup(ctx, i.client, object)
	return isForeignNamespace(live), err
}

// isForeignNamespace reports a namespace that was there before certlet. It gets
// neither certlet's labels nor its pod security level.
func isForeignNamespace(live *unstructured.Unstructured) bool {
	return live != nil && live.GetKind() == "Namespace" && !isOwn(live)
}
