package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// InstallGatewayAPI applies CRDs of the Gateway API's standard channel, from the module that
// certlet links. They are named by their plurals, such as "gateways"; "*" is all of them.
func (c *Cluster) InstallGatewayAPI(t T, plurals ...string) {
	t.Helper()
	module := Exec(t, exec.Command("go", "list", "-C", Root(), "-m", "-f", "{{.Dir}}", "sigs.k8s.io/gateway-api")).Must(t)
	for _, plural := range plurals {
		files, err := filepath.Glob(filepath.Join(strings.TrimSpace(module), "config", "crd", "standard", "gateway.networking.k8s.io_"+plural+".yaml"))
		if err != nil || len(files) == 0 {
			t.Fatalf("found no CRD for %q in %s: %v", plural, module, err)
		}
		for _, file := range files {
			text, err := os.ReadFile(file)
			Must(t, err)
			for _, object := range Decode(t, string(text)) {
				if object.GetKind() == "CustomResourceDefinition" {
					c.ApplyObjects(t, "", object)
				}
			}
		}
	}
}
