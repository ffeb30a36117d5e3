package surface

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// schema is the part of JSON Schema, as charts and CRDs use it, that says which
// fields there are and what they take.
type schema struct {
	Ref                  string `json:"$ref"`
	Definitions          map[string]schema
	Type                 typeNames
	Enum                 []json.RawMessage
	Required             []string
	Properties           map[string]schema
	AdditionalProperties *schema
	Items                *schema
}

// UnmarshalJSON reads the schemas true and false, which name no field, as empty.
func (s *schema) UnmarshalJSON(text []byte) error {
	if json.Unmarshal(text, new(bool)) == nil {
		return nil
	}
	type plain schema
	return json.Unmarshal(text, (*plain)(s))
}

// typeNames is written as one name or as a list.
type typeNames []string

func (n *typeNames) UnmarshalJSON(text []byte) error {
	var only string
	if json.Unmarshal(text, &only) == nil {
		*n = typeNames{only}
		return nil
	}
	return json.Unmarshal(text, (*[]string)(n))
}

// AddSchema adds the fields of a JSON Schema, whose root it calls name: their
// types, their enum values and whether they may be left out.
func (f Facts) AddSchema(name string, text []byte) error {
	var root schema
	if err := json.Unmarshal(text, &root); err != nil {
		return fmt.Errorf("reading the schema of %s: %w", name, err)
	}
	f.addField(name, root, root.Definitions)
	return nil
}

func (f Facts) addField(path string, field schema, definitions map[string]schema) {
	if name, isRef := strings.CutPrefix(field.Ref, "#/definitions/"); isRef {
		field = definitions[name]
	}
	f.add("%s is a field", path)
	for _, name := range field.Type {
		f.add("%s takes the type %s", path, name)
	}
	for _, value := range field.Enum {
		f.add("%s takes the value %s", path, value)
	}
	if len(field.Enum) == 0 {
		f.add("%s is no enum", path)
	}
	for name, property := range field.Properties {
		f.addField(path+"."+name, property, definitions)
		if !slices.Contains(field.Required, name) {
			f.add("%s.%s is optional", path, name)
		}
	}
	if field.Items != nil {
		f.addField(path+"[]", *field.Items, definitions)
	}
	if other := field.AdditionalProperties; other != nil && (other.Ref != "" || other.Type != nil) {
		f.addField(path+".*", *other, definitions)
	}
}
