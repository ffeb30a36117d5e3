//go:build cluster

// Package cluster tests certlet's image, chart and YAML files with real pods.
//
// KUBECONFIG names a throwaway cluster that has neither certlet nor cert-manager,
// and LOAD_IMAGE is a command that loads an image tarball into its nodes. The tests
// run one after another, and each leaves the cluster as it found it.
package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/test/harness"
)

// These images are loaded before any test runs.
const (
	certletImage  = "certlet:dev"
	operatorImage = "sample-operator:dev"
)

var (
	cluster *harness.Cluster
	// core reaches what the cluster's client cannot: the proxy to pods and Services.
	core rest.Interface
	// certletTarballs are certlet's images, one for each architecture that a node has.
	certletTarballs []string
)

func TestMain(m *testing.M) {
	session := harness.NewSession("cluster", os.Stderr)
	code := 1
	if session.Do(prepare) == nil {
		code = m.Run()
	}
	if err := session.Close(); err != nil {
		fmt.Fprintln(os.Stderr, "FAIL:", err)
		code = 1
	}
	os.Exit(code)
}

func prepare(t harness.T) {
	loader := os.Getenv("LOAD_IMAGE")
	if loader == "" {
		t.Fatalf("LOAD_IMAGE is not set; want a command that loads an image tarball, such as: kind load image-archive")
	}
	cluster = harness.Attach(t)
	typed, err := corev1client.NewForConfig(cluster.Config)
	harness.Must(t, err)
	core = typed.RESTClient()
	for _, object := range installation() {
		if cluster.Exists(t, object) {
			t.Fatalf("the cluster has %q, which these tests would delete; want a cluster without certlet and cert-manager", object.GetName())
		}
	}
	certletTarballs = buildImages(t, "cmd/certlet")
	for _, tarball := range slices.Concat(certletTarballs, buildImages(t, "test/cluster/sample-operator")) {
		harness.Exec(t, exec.Command("sh", "-c", loader+` "$1"`, "sh", tarball)).Must(t)
	}
}

// buildImages does what `make image` does, for the nodes' architectures only.
func buildImages(t harness.T, program string) (tarballs []string) {
	var architectures []string
	for _, node := range list[corev1.NodeList](t).Items {
		architectures = append(architectures, node.Status.NodeInfo.Architecture)
	}
	if len(architectures) == 0 {
		t.Fatalf("the cluster has no node")
	}
	printed := harness.Exec(t, exec.Command(harness.Build(t, "image", "tools/image"),
		"-program", checkout(program), "-out", cluster.Dir, "-arch", strings.Join(architectures, ","))).Must(t)
	return strings.Split(strings.TrimSpace(printed), "\n")
}

// installation returns what outlasts an uninstall of any kind.
func installation() []client.Object {
	var objects []client.Object
	for _, name := range []string{
		"certletissuers.certlet.dev", "certletclusterissuers.certlet.dev", "certificateimports.certlet.dev",
		"certificates.cert-manager.io", "certificaterequests.cert-manager.io", "issuers.cert-manager.io", "clusterissuers.cert-manager.io",
	} {
		objects = append(objects, &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	for _, name := range []string{"certlet", "cert-manager"} {
		objects = append(objects, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	return objects
}

func checkout(path string) string { return filepath.Join(harness.Root(), path) }
