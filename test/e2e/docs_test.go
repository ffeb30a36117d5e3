package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/certlet/certlet/test/harness"
)

// An example is YAML in the documentation. The words that open its block say what it is:
//
//	yaml           manifests, as is a here-document for kubectl in a shell block
//	yaml values    values of the chart
//	yaml fragment  anything else, which only has to parse
type example struct{ place, kind, text string }

var (
	codeBlock    = regexp.MustCompile("(?ms)^( *)```([^\n]*)\n(.*?)^ *```$")
	hereDocument = regexp.MustCompile(`(?ms)kubectl [^\n]*<<-? ?'?[A-Z]+'?[^\n]*\n(.*?)^[A-Z]+$`)
)

// pages returns the path of every page, from the project's root.
func pages(t *testing.T) (paths []string) {
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		matches, err := fs.Glob(os.DirFS(harness.Root()), pattern)
		harness.Must(t, err)
		paths = append(paths, matches...)
	}
	return paths
}

func documentedExamples(t *testing.T) (examples []example) {
	for _, page := range pages(t) {
		text := readFile(t, page)
		for _, at := range codeBlock.FindAllStringSubmatchIndex(text, -1) {
			place := fmt.Sprintf("%s:%d", strings.TrimPrefix(page, "docs/"), 1+strings.Count(text[:at[0]], "\n"))
			indent, kind := text[at[2]:at[3]], text[at[4]:at[5]]
			body := strings.ReplaceAll("\n"+text[at[6]:at[7]], "\n"+indent, "\n")
			documents := hereDocument.FindAllStringSubmatch(body, -1)
			for _, document := range documents {
				examples = append(examples, example{place, "yaml", document[1]})
			}
			if strings.HasPrefix(kind, "y") || documents == nil && strings.Contains(body, "\napiVersion: ") {
				examples = append(examples, example{place, kind, body})
			}
		}
	}
	return examples
}

// exampleWith returns the first example that has part.
func exampleWith(t *testing.T, part string) []byte {
	t.Helper()
	for _, example := range documentedExamples(t) {
		if strings.Contains(example.text, part) {
			return []byte(example.text)
		}
	}
	t.Fatalf("found no example with %q in the documentation", part)
	return nil
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(harness.Root(), path))
	harness.Must(t, err)
	return string(content)
}

// The guide shows these files, and has the reader apply them from the checkout.
func TestFirstWebhookShowsItsFiles(t *testing.T) {
	t.Parallel()
	page := readFile(t, "docs/guides/first-webhook.md")
	for _, file := range []string{"docs/examples/webhook/server.yaml", "docs/examples/webhook/webhook.yaml"} {
		if !strings.Contains(page, "```yaml\n"+readFile(t, file)+"```\n") {
			t.Errorf("docs/guides/first-webhook.md does not show %s as it is", file)
		}
	}
}

func TestEveryPermissionIsExplained(t *testing.T) {
	t.Parallel()
	page := readFile(t, "docs/reference/security.md")
	all := renderChart(t, "certlet", "{restarts: {enabled: true}, podCertificates: {enabled: true}}")
	for identity, object := range all {
		if kind := object.GetKind(); kind != "Role" && kind != "ClusterRole" {
			continue
		}
		for _, rule := range rendered[rbacv1.ClusterRole](t, all, identity).Rules {
			for _, resource := range rule.Resources {
				if !strings.Contains(page, "`"+resource+"`") {
					t.Errorf("docs/reference/security.md does not say why %s has %s", identity, resource)
				}
			}
		}
	}
}

func TestEveryChartValueIsExplained(t *testing.T) {
	t.Parallel()
	page := readFile(t, "docs/reference/helm.md")
	for _, key := range regexp.MustCompile(`(?m)^(\w+):`).FindAllStringSubmatch(readFile(t, "deploy/chart/certlet/values.yaml"), -1) {
		if !regexp.MustCompile("`" + key[1] + "[`.]").MatchString(page) {
			t.Errorf("docs/reference/helm.md lacks the value %s", key[1])
		}
	}
}

// No controller runs, since an example may name a service outside the cluster.
func TestDocumentedExamples(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, harness.Options{NoControllers: true})
	cluster.Install(t)
	cluster.InstallGatewayAPI(t, "gateways", "httproutes", "backendtlspolicies")
	// A pod needs this account, which a controller would make.
	cluster.Create(t, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "default"}})
	applied := 0
	for _, example := range documentedExamples(t) {
		t.Run(example.place, func(t *testing.T) {
			switch example.kind {
			case "yaml":
				applyExample(t, cluster, example.text)
				applied++
			case "yaml values":
				helmTemplate(t, "certlet", example.text).Must(t)
			case "yaml fragment":
				_, err := yaml.YAMLToJSONStrict([]byte(example.text))
				harness.Must(t, err)
			default:
				t.Errorf("the block opens with %q, want yaml, yaml values or yaml fragment", example.kind)
			}
		})
	}
	if applied == 0 {
		t.Error("found no manifests in the documentation")
	}
}

func applyExample(t *testing.T, cluster *harness.Cluster, text string) {
	for _, object := range harness.Decode(t, text) {
		if name := object.GetNamespace(); name != "" {
			namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
			harness.Must(t, client.IgnoreAlreadyExists(cluster.Client.Create(t.Context(), namespace)))
		}
		if namespaced, _ := cluster.Client.IsObjectNamespaced(object); namespaced && object.GetNamespace() == "" {
			object.SetNamespace(metav1.NamespaceDefault)
		}
		// A registered webhook that nobody serves would refuse the later examples, and
		// with no namespace controller a deleted namespace would never go.
		options := []client.ApplyOption{client.FieldOwner("reader")}
		if strings.HasSuffix(object.GetKind(), "WebhookConfiguration") || cluster.Exists(t, object) {
			options = append(options, client.DryRunAll, client.ForceOwnership)
		} else if object.GetKind() != "Namespace" {
			cluster.DeleteAtEnd(t, object)
		}
		// A server-side apply refuses unknown fields.
		if err := cluster.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(object), options...); err != nil {
			t.Errorf("%s %s: %v", object.GetKind(), object.GetName(), err)
		}
	}
}
