package doctor

import (
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// checkSelfBlocking finds a webhook that must approve the very writes that would repair it.
func (c call) checkSelfBlocking(down bool) []Finding {
	a, b := c.Admission, c.Backend
	if a == nil || a.FailsOpen || b.NamespaceLabels == nil || !selects(a.NamespaceSelector, b.NamespaceLabels) {
		return nil
	}
	var blocked []string
	intended, _ := c.intended()
	for i := range b.Secrets {
		s := &b.Secrets[i]
		write := admissionv1.Update
		if s.Missing {
			write = admissionv1.Create
		}
		if s.matters(intended) && s.Namespace == b.Service.Namespace && a.intercepts("secrets", write, s.Labels) {
			blocked = append(blocked, "writes to its own Secret "+s.String())
		}
	}
	if b.PodLabels != nil && a.intercepts("pods", admissionv1.Create, b.PodLabels) {
		blocked = append(blocked, "the creation of its own pods")
	}
	if len(blocked) == 0 {
		return nil
	}
	f := Finding{
		Reason: BlocksItself, Status: failingIf(down),
		Cause: fmt.Sprintf("It fails closed and intercepts %s, so it cannot be repaired while it is down.", strings.Join(blocked, " and ")),
		Fix: fmt.Sprintf("Exempt its namespace with a namespaceSelector (key %s, operator NotIn, values [%s]), or set failurePolicy to Ignore until it works.",
			corev1.LabelMetadataName, b.Service.Namespace),
	}
	if a.Conditional {
		f.Status = Warning
		f.Cause += " Its matchConditions may exempt them; doctor does not evaluate those."
	}
	return []Finding{f}
}

// intercepts reports whether the rules and the object selector match a write to a namespaced
// core/v1 resource.
func (a *Admission) intercepts(resource string, op admissionv1.OperationType, objectLabels map[string]string) bool {
	return selects(a.ObjectSelector, objectLabels) && slices.ContainsFunc(a.Rules, func(r admissionv1.RuleWithOperations) bool {
		return (r.Scope == nil || *r.Scope != admissionv1.ClusterScope) &&
			hasAny(r.Operations, op, admissionv1.OperationAll) &&
			hasAny(r.APIGroups, "", "*") && hasAny(r.APIVersions, "v1", "*") &&
			// "pods/*" covers the resource itself as well as its subresources.
			hasAny(r.Resources, resource, resource+"/*", "*", "*/*")
	})
}

func hasAny[T comparable](items []T, wanted ...T) bool {
	return slices.ContainsFunc(items, func(item T) bool { return slices.Contains(wanted, item) })
}

// selects reports whether a webhook's selector matches. An absent selector matches
// everything, as in the API server. An invalid one counts as matching, since the API
// server then fails the request.
func selects(selector *metav1.LabelSelector, set map[string]string) bool {
	if selector == nil {
		return true
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err != nil || parsed.Matches(labels.Set(set))
}
