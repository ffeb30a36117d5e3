package install

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	appsapply "k8s.io/client-go/applyconfigurations/apps/v1"
	rbacapply "k8s.io/client-go/applyconfigurations/rbac/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/config"
	"github.com/certlet/certlet/internal/mode"
)

const (
	nameLabel      = "app.kubernetes.io/name"
	approverName   = "certlet-approver"
	standaloneRole = "certlet-standalone-cluster"
)

// ownLabels mark what an install applied.
var ownLabels = map[string]string{nameLabel: Name, certletv1.ManagedByLabel: certletv1.ManagedBy}

// Render returns the objects of an install, but for cert-manager's CRDs.
// o.Mode must be set.
func Render(o Options, served Served) ([]*unstructured.Unstructured, error) {
	manifests, err := config.Objects(o.directories(served)...)
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for _, manifest := range manifests {
		rendered, err := o.customize(manifest, served.MutatingPolicyVersion)
		if err != nil {
			return nil, fmt.Errorf("rendering %s: %w", describe(manifest), err)
		}
		objects = append(objects, rendered...)
	}
	return objects, nil
}

// customize returns what becomes of one object of config/.
func (o Options) customize(object *unstructured.Unstructured, policyVersion string) ([]*unstructured.Unstructured, error) {
	var err error
	addOwnLabels(object)
	switch kind, name := object.GetKind(), object.GetName(); {
	case kind == "Deployment":
		err = setContainer(object, o.Image, o.args())
	case kind == "ClusterRoleBinding" && name == approverName:
		err = setSubject(object, o.Approver)
	case kind == "ClusterRole" && name == standaloneRole && !o.InstallCRDs:
		err = dropCRDRule(object)
	case strings.HasPrefix(kind, "MutatingAdmissionPolicy"):
		object.SetAPIVersion(admissionv1.GroupName + "/" + policyVersion)
	case strings.HasSuffix(name, "-namespaced") && o.roleNamespaces() != nil:
		return confine(object, o.roleNamespaces())
	}
	return []*unstructured.Unstructured{object}, err
}

// directories lists the parts of config/ that an install needs. These are the lists
// in config/standalone and config/plugin or, with mutating policies, in config/guarded,
// and those in config/addons.
func (o Options) directories(served Served) []string {
	m, mutatingPolicies := o.Mode, served.MutatingPolicyVersion != ""
	parts := []string{"controller", "crd/certlet", "rbac/common", "policy/rights"}
	if m != mode.Standalone {
		parts = append(parts, "rbac/approver")
	}
	if m != mode.Plugin {
		parts = append(parts, "standalone", "rbac/standalone", "policy/validation")
	}
	if mutatingPolicies {
		parts = append(parts, "policy/guard")
	}
	if mutatingPolicies && m != mode.Plugin {
		parts = append(parts, "policy/identity")
	}
	if served.PodCertificates {
		parts = append(parts, "rbac/pod-certificates")
	}
	if o.Restarts {
		parts = append(parts, "policy/restarts", "rbac/restarts")
	}
	return parts
}

func addOwnLabels(object *unstructured.Unstructured) {
	labels := maps.Clone(ownLabels)
	maps.Copy(labels, object.GetLabels())
	object.SetLabels(labels)
}

func setContainer(deployment *unstructured.Unstructured, image string, args []string) error {
	return edit(deployment, func(typed *appsapply.DeploymentApplyConfiguration) {
		container := &typed.Spec.Template.Spec.Containers[0]
		container.Image, container.Args = &image, args
	})
}

func setSubject(binding *unstructured.Unstructured, serviceAccount string) error {
	namespace, name, _ := strings.Cut(serviceAccount, "/")
	return edit(binding, func(typed *rbacapply.ClusterRoleBindingApplyConfiguration) {
		typed.Subjects[0].WithNamespace(namespace).WithName(name)
	})
}

// dropCRDRule takes away the right to create cert-manager's CRDs. The policy certlet-targets then
// refuses a change to their schemas too.
func dropCRDRule(role *unstructured.Unstructured) error {
	return edit(role, func(typed *rbacapply.ClusterRoleApplyConfiguration) {
		typed.Rules = slices.DeleteFunc(typed.Rules, func(rule rbacapply.PolicyRuleApplyConfiguration) bool {
			return slices.Contains(rule.Resources, "customresourcedefinitions")
		})
	})
}

// confine turns a ClusterRole into Roles, or its binding into RoleBindings.
func confine(object *unstructured.Unstructured, namespaces []string) ([]*unstructured.Unstructured, error) {
	object.SetKind(strings.TrimPrefix(object.GetKind(), "Cluster"))
	if object.GetKind() == "RoleBinding" {
		if err := unstructured.SetNestedField(object.Object, "Role", "roleRef", "kind"); err != nil {
			return nil, err
		}
	}
	var copies []*unstructured.Unstructured
	for _, namespace := range namespaces {
		object.SetNamespace(namespace)
		copies = append(copies, object.DeepCopy())
	}
	return copies, nil
}

// edit changes an object through its apply configuration, a type that adds no
// zero values of its own.
func edit[T any](object *unstructured.Unstructured, change func(*T)) error {
	var typed T
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed)
	if err != nil {
		return err
	}
	change(&typed)
	object.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(&typed)
	return err
}
