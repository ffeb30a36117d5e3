package gather

import (
	"cmp"
	"context"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/doctor"
	"github.com/certlet/certlet/internal/install"
)

// lapses finds the policies that should limit the account of certlet's Deployment, and do not.
func (r *clusterReader) lapses(ctx context.Context, missed *gaps) []doctor.Lapse {
	// A user who cannot see whether certlet is there is not told of a gap.
	deployments, _ := all[appsv1.Deployment](ctx, r.client, &appsv1.DeploymentList{}, client.MatchingLabels{"app.kubernetes.io/name": install.Name})
	if len(deployments) == 0 {
		return nil
	}
	policies, policiesErr := all[admissionv1.ValidatingAdmissionPolicy](ctx, r.client, &admissionv1.ValidatingAdmissionPolicyList{})
	bindings, bindingsErr := all[admissionv1.ValidatingAdmissionPolicyBinding](ctx, r.client, &admissionv1.ValidatingAdmissionPolicyBindingList{})
	if err := cmp.Or(policiesErr, bindingsErr); err != nil {
		*missed = append(*missed, *gap("check the limits on certlet's account", "list validatingadmissionpolicies and validatingadmissionpolicybindings", err))
		return nil
	}
	var lapses []doctor.Lapse
	for _, d := range deployments {
		pod := d.Spec.Template.Spec
		if !slices.ContainsFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == install.Name }) {
			continue
		}
		account := "system:serviceaccount:" + d.Namespace + ":" + cmp.Or(pod.ServiceAccountName, "default")
		for _, name := range install.LimitingPolicies(install.FlagsOf(&d)) {
			if fault := limitFault(name, account, policies, bindings); fault != "" {
				lapses = append(lapses, doctor.Lapse{Policy: name, Deployment: d.Namespace + "/" + d.Name, Account: account, Fault: fault})
			}
		}
	}
	return lapses
}

// limitFault says why the policy of that name does not bind the account, or returns "".
func limitFault(name, account string, policies []admissionv1.ValidatingAdmissionPolicy, bindings []admissionv1.ValidatingAdmissionPolicyBinding) string {
	// A kustomization may have given it a prefix or a suffix.
	i := slices.IndexFunc(policies, func(p admissionv1.ValidatingAdmissionPolicy) bool { return strings.Contains(p.Name, name) })
	denies := func(b admissionv1.ValidatingAdmissionPolicyBinding) bool {
		return b.Spec.PolicyName == policies[i].Name && slices.Contains(b.Spec.ValidationActions, admissionv1.Deny)
	}
	namesAccount := func(c admissionv1.MatchCondition) bool {
		return strings.Contains(strings.ReplaceAll(c.Expression, `"`, "'"), "'"+account+"'")
	}
	switch {
	case i < 0:
		return "is absent"
	case !slices.ContainsFunc(bindings, denies):
		return "has no binding with the action Deny"
	case !slices.ContainsFunc(policies[i].Spec.MatchConditions, namesAccount):
		return "names another account"
	default:
		return ""
	}
}
