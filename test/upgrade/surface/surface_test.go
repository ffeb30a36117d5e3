package surface

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

// An edit replaces text in a release, and loses the facts in gone, one a line.
type edit struct{ name, from, to, gone string }

func tryEdits(t *testing.T, read func(Facts, string) error, release string, edits []edit) {
	t.Helper()
	for _, e := range edits {
		t.Run(e.name, func(t *testing.T) {
			if !strings.Contains(release, e.from) {
				t.Fatalf("the release has no %q", e.from)
			}
			before, after := Facts{}, Facts{}
			if err := read(before, release); err != nil {
				t.Fatal(err)
			}
			if err := read(after, strings.ReplaceAll(release, e.from, e.to)); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(e.gone, strings.Join(before.GoneFrom(after), "\n")); diff != "" {
				t.Errorf("what is gone (-want +got):\n%s", diff)
			}
		})
	}
}

func TestCommands(t *testing.T) {
	// The help of "tool", and after the rule that of its subcommands.
	const release = `A tool

Available Commands:
  get   Get things

Use "tool [command] --help" for more.
====
Examples:
      --example

Flags:
      --all             get all
  -o, --output string   the format, as with
                        another tool

Global Flags:
      --context string   the context
`
	read := func(f Facts, text string) error {
		pages := strings.Split(text, "====")
		f.AddCommands(func(command []string) string { return pages[len(command)-1] }, "tool")
		return nil
	}
	tryEdits(t, read, release, []edit{
		{"new flag", "      --all ", "      --any   any\n      --all ", ""},
		{"new example", "--example", "--other", ""},
		{"renamed flag", "--all", "--every", "tool get --all is a switch"},
		{"renamed global flag", "--context", "--ctx", "tool get --context takes a value"},
		{"switch that needs a value", "--all   ", "--all int", "tool get --all is a switch"},
		{"no shorthand", "-o, ", "    ", "tool get --output has the shorthand -o"},
		{"renamed command", "  get   ", "  list  ", "tool get --all is a switch\ntool get --context takes a value\n" +
			"tool get --output has the shorthand -o\ntool get --output takes a value\ntool get is a command"},
	})
}

func TestMetrics(t *testing.T) {
	const release = `# HELP passes Passes, by team="name".
# TYPE passes counter
passes{controller="inject",name="a \"b\",c=\"d\""} 3
workers{controller="inject"} 1
# TYPE up gauge
up 1
`
	read := func(f Facts, page string) error {
		f.AddMetrics(page)
		return nil
	}
	tryEdits(t, read, release, []edit{
		{"other help", "by team", "by group", ""},
		{"other object", `a \"b\",c=\"d\"`, "e", ""},
		{"new label", "{", `{kind="x",`, ""},
		{"renamed metric", "up", "alive", "up is a gauge"},
		{"other type", "counter", "gauge", "passes is a counter"},
		{"renamed label", "name=", "object=", "passes has the label name"},
		{"renamed controller", "inject", "bundle", `a metric has controller="inject"`},
		{"controller with no pass yet", `passes{controller="inject"`, `passes{controller="issuer"`, ""},
	})
}

func TestDocument(t *testing.T) {
	const release = `{"count": 1, "results": [{"ok": true}, {"ok": false, "cause": "x"}]}`
	tryEdits(t, func(f Facts, text string) error { return f.AddDocument("out", []byte(text)) }, release, []edit{
		{"new field", `"count"`, `"notes": [], "count"`, ""},
		{"other value", "true", "false", ""},
		{"renamed field of one item", "cause", "why", "out.results[].cause is a string"},
		{"other type", "1", `"1"`, "out.count is a number"},
	})
}

func TestSchema(t *testing.T) {
	const release = `{
	"additionalProperties": false, "required": ["mode"],
	"properties": {
		"mode": {"enum": ["auto", "plugin"]},
		"size": {"type": ["integer", "string"]},
		"args": {"items": {"type": "boolean"}},
		"labels": {"$ref": "#/definitions/texts"}
	},
	"definitions": {"texts": {"additionalProperties": {"type": "number"}}}}`
	tryEdits(t, func(f Facts, text string) error { return f.AddSchema("v", []byte(text)) }, release, []edit{
		{"new enum value", `"auto"`, `"auto", "off"`, ""},
		{"no longer required", `["mode"]`, "[]", ""},
		{"renamed definition", "texts", "strings", ""},
		{"renamed field", `"mode": `, `"role": `, "v.mode is a field\n" + `v.mode takes the value "auto"` + "\n" + `v.mode takes the value "plugin"`},
		{"fewer enum values", `, "plugin"`, "", `v.mode takes the value "plugin"`},
		{"new enum", `"size": {`, `"size": {"enum": [1], `, "v.size is no enum"},
		{"fewer types", `["integer", "string"]`, `"integer"`, "v.size takes the type string"},
		{"other items", "boolean", "object", "v.args[] takes the type boolean"},
		{"other definition", "number", "object", "v.labels.* takes the type number"},
		{"now required", `["mode"]`, `["mode", "size"]`, "v.size is optional"},
	})
}

func TestCRD(t *testing.T) {
	const release = `
metadata: {name: cas}
spec:
  scope: Cluster
  names: {kind: CA, shortNames: [ca]}
  versions: [{name: v1, served: true, schema: {openAPIV3Schema: {type: object}}}]`
	read := func(f Facts, text string) error {
		var crd apiextensionsv1.CustomResourceDefinition
		if err := yaml.Unmarshal([]byte(text), &crd); err != nil {
			return err
		}
		return f.AddCRD(&crd)
	}
	tryEdits(t, read, release, []edit{
		{"new field", "type: object", "type: object, properties: {spec: {type: object}}", ""},
		{"other scope", "Cluster", "Namespaced", "cas is the Cluster kind CA"},
		{"no short name", "[ca]", "[]", "cas is listed by the name ca"},
		{"not served", "served: true", "served: false", "cas/v1 is a field\ncas/v1 is no enum\ncas/v1 takes the type object"},
	})
}

func TestGoPackage(t *testing.T) {
	const release = `package p
const Key = "a/b"
var Count int
func Parse(text string, more ...int) error { return nil }
type State string
type Meta struct{}
func (Meta) Name() {}
type inner struct{}
func (inner) Close() {}
type Spec struct {
	Meta
	inner
	Size int "json:\"size,omitempty\""
	hidden bool
}
func (Spec) Valid() {}`
	read := func(f Facts, source string) error {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, "p.go", source, 0)
		if err != nil {
			return err
		}
		pkg, err := new(types.Config).Check("p", files, []*ast.File{file}, nil)
		f.AddGoPackage(pkg)
		return err
	}
	tryEdits(t, read, release, []edit{
		{"renamed parameter", "text string", "input string", ""},
		{"renamed private field", "hidden", "secret", ""},
		{"other JSON option", "omitempty", "omitzero", ""},
		{"other constant", "a/b", "a/c", `p.Key is the untyped string constant "a/b"`},
		{"renamed variable", "Count", "Total", "p.Count is a variable of type int"},
		{"other parameter", "...int", "[]int", "p.Parse is a func(string, ...int) error"},
		{"other underlying type", "State string", "State int", "p.State is a type of string"},
		{"other field type", "Size int", "Size *int", "p.Spec.Size is a field of type int"},
		{"other JSON name", "size,", "length,", `p.Spec.Size is "size" in JSON`},
		{"no longer embedded", "\tMeta\n", "\tMeta Meta\n", "p.Spec embeds Meta"},
		{"pointer receiver", "(Spec) Valid", "(*Spec) Valid", "(p.Spec).Valid is a func()"},
		{"method of an embedded type", "Name", "Title", "(*p.Meta).Name is a func()\n(p.Meta).Name is a func()"},
		{"method of a private embedded type", "Close", "End", "(*p.Spec).Close is a func()\n(p.Spec).Close is a func()"},
	})
}
