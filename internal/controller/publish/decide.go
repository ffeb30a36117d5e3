package publish

import (
	"cmp"
	"crypto/x509"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/published"
	"github.com/certlet/certlet/internal/rotation"
)

type clusterIssuer = certletv1.CertletClusterIssuer

// nameOf is the name of the ConfigMaps that an issuer publishes, or empty.
func nameOf(issuer *clusterIssuer) string {
	if issuer.Spec.Publish == nil || issuer.DeletionTimestamp != nil {
		return ""
	}
	return issuer.Spec.Publish.ConfigMap
}

// selectorOf is for an issuer that publishes.
func selectorOf(issuer *clusterIssuer) (labels.Selector, *problem.Problem) {
	selector, err := metav1.LabelSelectorAsSelector(cmp.Or(issuer.Spec.Publish.NamespaceSelector, &metav1.LabelSelector{}))
	if err != nil {
		return nil, problem.New("InvalidSelector",
			"spec.publish.namespaceSelector is invalid: %v. Until it is corrected, the ConfigMaps that exist are kept up to date and no others are made", err)
	}
	return selector, nil
}

// place is one name in one namespace.
type place struct {
	name string
	// namespace is nil if it has not been seen.
	namespace *kube.Namespace
	// exists tells that there is a ConfigMap, and holder names the issuer whose it is, if any.
	exists bool
	holder string
}

// plan is what happens to a place. With the zero value it is left alone.
type plan struct {
	// writer is the issuer whose roots go there.
	writer *clusterIssuer
	// remover is the issuer that has a ConfigMap there, and no longer wants it.
	remover *clusterIssuer
	// refused are the issuers that want the place and cannot have it.
	refused []*clusterIssuer
}

// states has an entry for each issuer that wants the place. written tells that the writer's roots are there.
func (p plan) states(key client.ObjectKey, written bool) []published.State {
	var states []published.State
	if p.writer != nil {
		states = append(states, published.State{Issuer: p.writer.Name, Key: key, InSync: written})
	}
	for _, issuer := range p.refused {
		states = append(states, published.State{Issuer: issuer.Name, Key: key})
	}
	return states
}

func decide(at place, issuers []clusterIssuer) plan {
	if at.namespace != nil && at.namespace.Terminating {
		return plan{} // the API server refuses new objects there, and is deleting the rest
	}
	var holder *clusterIssuer
	var wanting []*clusterIssuer
	for i := range issuers {
		issuer := &issuers[i]
		// What a deleted issuer leaves is for the garbage collector to delete, or to orphan.
		if issuer.Name == at.holder && issuer.DeletionTimestamp == nil {
			holder = issuer
		}
		if at.isWantedBy(issuer) {
			wanting = append(wanting, issuer)
		}
	}
	slices.SortFunc(wanting, func(a, b *clusterIssuer) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	switch i := slices.Index(wanting, holder); {
	case i >= 0:
		return plan{writer: holder, refused: slices.Delete(wanting, i, i+1)}
	case holder != nil:
		return plan{remover: holder}
	case at.exists || len(wanting) == 0:
		return plan{refused: wanting}
	default:
		return plan{writer: wanting[0], refused: wanting[1:]}
	}
}

// isWantedBy changes nothing while it cannot tell: to delete a ConfigMap stops pods from starting.
func (at place) isWantedBy(issuer *clusterIssuer) bool {
	if nameOf(issuer) != at.name {
		return false
	}
	selector, fault := selectorOf(issuer)
	if fault != nil || at.namespace == nil {
		return at.holder == issuer.Name
	}
	return selector.Matches(labels.Set(at.namespace.Labels))
}

// holderOf names the issuer whose ConfigMap current is, or is empty. One that has lost its mark,
// as to `kubectl replace`, is still known by its owner or as the one that was last seen there.
func holderOf(current, last *corev1.ConfigMap, issuers []clusterIssuer) string {
	if current == nil {
		return ""
	}
	if marked := published.IssuerOf(current); marked != "" {
		return marked
	}
	if last != nil && last.UID == current.UID && published.IssuerOf(last) != "" {
		return published.IssuerOf(last)
	}
	// A copy has the original's owner too, and the original's mark.
	if !metav1.HasAnnotation(current.ObjectMeta, certletv1.PublishedAnnotation) && current.Labels[certletv1.ManagedByLabel] == certletv1.ManagedBy {
		for i := range issuers {
			if kube.HasOwner(current.OwnerReferences, issuers[i].UID) && nameOf(&issuers[i]) == current.Name {
				return issuers[i].Name
			}
		}
	}
	return ""
}

// desired returns the issuer's ConfigMap as it should be. current is nil if there is none.
func desired(key client.ObjectKey, current *corev1.ConfigMap, issuer *clusterIssuer, ca *rotation.IssuingCA) (*corev1.ConfigMap, error) {
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	if current != nil {
		configMap = current.DeepCopy()
	}
	published.Mark(configMap, issuer.Name)
	delete(configMap.Annotations, certletv1.InjectAnnotation) // it would bring in a second writer of ca.crt
	configMap.OwnerReferences, configMap.Immutable = []metav1.OwnerReference{kube.OwnerReference(issuer)}, nil

	// The roots keep their order, or each Switch would be a write in every namespace.
	held := published.Roots(current)
	roots := authority.RootsToPublish(issuer, ca, held)
	kept := held.Without(func(root *x509.Certificate) bool { return !roots.Contains(root) })
	return configMap, published.Fill(configMap, pki.Certificates{}.With(kept...).With(roots...), ca.Chain.Root(), issuer.Spec.Publish.PKCS12)
}

// taken is the Warning for an issuer that cannot have a place. by names the issuer that has it, or is empty.
func taken(key client.ObjectKey, by string) *problem.Problem {
	maker := "someone else"
	if by != "" {
		maker = certletv1.ClusterIssuerKind + " " + by
	}
	return problem.New("ConfigMapTaken", "ConfigMap %s was made by %s, so it is left alone and does not get these roots; delete it, or change spec.publish", key, maker)
}
