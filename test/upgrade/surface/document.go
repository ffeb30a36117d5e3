package surface

import (
	"encoding/json"
	"errors"
	"fmt"

	"sigs.k8s.io/yaml"
)

// AddDocument adds the path and the type of every field in a JSON or YAML
// document, whose root it calls name. The values do not count.
func (f Facts) AddDocument(name string, text []byte) error {
	document, err := yaml.YAMLToJSON(text)
	if err == nil {
		err = f.addValue(name, document)
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", name, err)
	}
	return nil
}

func (f Facts) addValue(path string, value json.RawMessage) error {
	var err error
	switch value[0] {
	case '{':
		f.add("%s is an object", path)
		var fields map[string]json.RawMessage
		err = json.Unmarshal(value, &fields)
		for name, field := range fields {
			err = errors.Join(err, f.addValue(path+"."+name, field))
		}
	case '[':
		f.add("%s is an array", path)
		var items []json.RawMessage
		err = json.Unmarshal(value, &items)
		for _, item := range items {
			err = errors.Join(err, f.addValue(path+"[]", item))
		}
	case '"':
		f.add("%s is a string", path)
	case 't', 'f':
		f.add("%s is a boolean", path)
	case 'n':
		f.add("%s is null", path)
	default:
		f.add("%s is a number", path)
	}
	return err
}
