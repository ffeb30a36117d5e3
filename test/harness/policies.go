package harness

import (
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/certlet/certlet/config"
)

// StrictPolicies returns the admission policies in directories of config/ that this cluster
// can take. All of them fail closed, so that an error in an expression fails a test
// instead of passing for "nothing to do".
func (c *Cluster) StrictPolicies(t T, directories ...string) []*unstructured.Unstructured {
	t.Helper()
	all, err := config.Objects(directories...)
	Must(t, err)
	var objects []*unstructured.Unstructured
	for _, object := range all {
		if strings.HasPrefix(object.GetKind(), "Mutating") {
			if c.MutatingPolicyVersion == "" {
				continue
			}
			object.SetAPIVersion(admissionregistrationv1.GroupName + "/" + c.MutatingPolicyVersion)
		}
		if strings.HasSuffix(object.GetKind(), "Policy") {
			Must(t, unstructured.SetNestedField(object.Object, string(admissionregistrationv1.Fail), "spec", "failurePolicy"))
		}
		objects = append(objects, object)
	}
	return objects
}

// MutatingPolicyBinding names a binding, in the version that this cluster serves.
func (c *Cluster) MutatingPolicyBinding(name string) *unstructured.Unstructured {
	binding := new(unstructured.Unstructured)
	binding.SetAPIVersion(admissionregistrationv1.GroupName + "/" + c.MutatingPolicyVersion)
	binding.SetKind("MutatingAdmissionPolicyBinding")
	binding.SetName(name)
	return binding
}
