package install

import (
	"context"
	"fmt"
	"slices"
	"strings"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/phrase"
	"github.com/certlet/certlet/internal/podcert"
	"github.com/certlet/certlet/internal/published"
)

var certManagerGroup = cmapi.SchemeGroupVersion.Group

// A purge removes what certlet created and nothing else. Deleting a CRD or a
// namespace deletes all that is in it, so one that holds anything else stays.
type purge struct {
	*Installer
	options Options
	removal *Removal
	going   map[types.UID]bool
}

func (i *Installer) planPurge(ctx context.Context, options Options, removal *Removal) error {
	p := purge{Installer: i, options: options, removal: removal, going: map[types.UID]bool{}}
	for _, object := range removal.objects {
		p.going[object.GetUID()] = true
	}
	for _, step := range []func(context.Context) error{p.planCreated, p.planCRDs, p.planNamespace} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (p purge) add(objects ...client.Object) {
	for _, object := range objects {
		p.going[object.GetUID()] = true
		p.removal.objects = append(p.removal.objects, object)
	}
}

func (p purge) keep(what, why string) {
	p.removal.Kept = append(p.removal.Kept, "keeping "+what+": "+why)
}

// planCreated adds the objects that certlet made, and those that only they own: the
// garbage collector cannot resolve an owner reference once the owner's CRD has gone.
func (p purge) planCreated(ctx context.Context) error {
	for _, kind := range []schema.GroupKind{
		{Group: certManagerGroup, Kind: cmapi.CertificateKind},
		{Group: certManagerGroup, Kind: cmapi.CertificateRequestKind},
		{Group: certletv1.Group, Kind: certletv1.ClusterIssuerKind},
		{Kind: "Secret"},
		{Kind: "ConfigMap"},
		trustBundleKind,
	} {
		objects, err := list(ctx, p.client, kind)
		if err != nil {
			return err
		}
		for _, object := range objects {
			if p.takes(kind.Kind, object) {
				p.add(object)
			}
		}
	}
	return nil
}

func (p purge) takes(kind string, object client.Object) bool {
	owners := object.GetOwnerReferences()
	hasOtherOwner := slices.ContainsFunc(owners, func(owner metav1.OwnerReference) bool { return !p.going[owner.UID] })
	return madeByCertlet(kind, object) || len(owners) > 0 && !hasOtherOwner
}

// madeByCertlet needs more than the managed-by label, which is also on copies of an
// object, and on the Secret and requests of a Certificate that a user has since taken
// over. A leaf Secret or a request is therefore purged only with its owner.
func madeByCertlet(kind string, object client.Object) bool {
	if !isOwn(object) {
		return false
	}
	switch name := object.GetName(); kind {
	case cmapi.CertificateKind:
		secret, forAnnotation := object.GetAnnotations()[certletv1.ServingSecretAnnotation]
		return !forAnnotation || secret == name // one for an Ingress has only the label
	case certletv1.ClusterIssuerKind:
		return name == issuerref.Default.Name
	case "Secret":
		return authority.IsSecretName(name) || podcert.IsRecordName(name)
	case "ConfigMap":
		return strings.HasPrefix(name, certletv1.RestartRecordPrefix) || published.IssuerOf(object) != ""
	case trustBundleKind.Kind:
		return slices.ContainsFunc(object.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return name == podcert.BundleName(owner.Name) })
	default:
		return false
	}
}

// planCRDs treats a group's CRDs as one, since its kinds refer to each other.
func (p purge) planCRDs(ctx context.Context) error {
	certManager, err := p.findCertManager(ctx, p.options)
	if err != nil {
		return err
	}
	var own apiextensionsv1.CustomResourceDefinitionList
	if err := p.client.List(ctx, &own, client.MatchingLabels(ownLabels)); err != nil {
		return err
	}
	for _, group := range []string{certletv1.Group, certManagerGroup} {
		var crds []client.Object
		var kinds []schema.GroupKind
		for _, crd := range own.Items {
			if crd.Spec.Group == group && crd.DeletionTimestamp == nil {
				crd.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
				crds, kinds = append(crds, &crd), append(kinds, schema.GroupKind{Group: group, Kind: crd.Spec.Names.Kind})
			}
		}
		switch others, err := p.staying(ctx, kinds); {
		case err != nil:
			return err
		case len(others) > 0:
			p.keep("the CRDs of "+group, "they hold "+summarize(others))
		case len(crds) > 0 && group == certManagerGroup && certManager.Installed():
			p.keep("the CRDs of "+group, "cert-manager uses them")
		default:
			p.add(crds...)
		}
	}
	return nil
}

func (p purge) planNamespace(ctx context.Context) error {
	own, err := list(ctx, p.client, schema.GroupKind{Kind: "Namespace"}, client.MatchingLabels(ownLabels), client.MatchingFields{"metadata.name": Name})
	if len(own) == 0 || own[0].GetDeletionTimestamp() != nil {
		return err
	}
	kinds, err := p.namespacedKinds()
	if err != nil {
		// Kubernetes could not finish deleting the namespace either.
		p.keep("the namespace "+Name, fmt.Sprintf("its content is unknown: %q", err))
		return nil
	}
	others, err := p.staying(ctx, kinds, client.InNamespace(Name))
	if others = slices.DeleteFunc(others, isByproduct); len(others) > 0 {
		p.keep("the namespace "+Name, "it holds "+summarize(others))
	} else {
		p.add(own...)
	}
	return err
}

func (p purge) namespacedKinds() ([]schema.GroupKind, error) {
	groups, err := p.discovery.ServerPreferredNamespacedResources()
	var kinds []schema.GroupKind
	for _, group := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, groups) {
		for _, resource := range group.APIResources {
			if resource.Kind != "Event" {
				kinds = append(kinds, schema.FromAPIVersionAndKind(group.GroupVersion, resource.Kind).GroupKind())
			}
		}
	}
	return kinds, err
}

// isByproduct reports an object that Kubernetes puts into every namespace, or
// that is there only because of its owner.
func isByproduct(object client.Object) bool {
	name := describe(object)
	return name == "ServiceAccount certlet/default" || name == "ConfigMap certlet/kube-root-ca.crt" || len(object.GetOwnerReferences()) > 0
}

// staying returns the objects of some kinds that the purge does not remove.
func (p purge) staying(ctx context.Context, kinds []schema.GroupKind, options ...client.ListOption) ([]client.Object, error) {
	var found []client.Object
	for _, kind := range kinds {
		objects, err := list(ctx, p.client, kind, options...)
		if err != nil {
			return nil, err
		}
		found = append(found, slices.DeleteFunc(objects, func(object client.Object) bool { return p.going[object.GetUID()] })...)
	}
	return found, nil
}

func summarize(objects []client.Object) string {
	const shown = 3
	return phrase.List(describeAll(objects), shown) + ", which certlet did not create"
}
