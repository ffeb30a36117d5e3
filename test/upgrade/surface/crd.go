package surface

import (
	"encoding/json"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// AddCRD adds the names that a CRD goes by, and the fields of its served versions.
func (f Facts) AddCRD(crd *apiextensionsv1.CustomResourceDefinition) error {
	names := crd.Spec.Names
	f.add("%s is the %s kind %s", crd.Name, crd.Spec.Scope, names.Kind)
	for _, name := range slices.Concat(names.ShortNames, names.Categories) {
		f.add("%s is listed by the name %s", crd.Name, name)
	}
	for _, version := range crd.Spec.Versions {
		if !version.Served {
			continue
		}
		name := crd.Name + "/" + version.Name
		if version.Schema == nil {
			return fmt.Errorf("%s has no schema", name)
		}
		text, err := json.Marshal(version.Schema.OpenAPIV3Schema)
		if err == nil {
			err = f.AddSchema(name, text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
