//go:build dashboard

package dashboard

import (
	"encoding/json"
	"image"
	"os/exec"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/certlet/certlet/test/harness"
)

// dashboard is the part of Grafana's format that the tests read.
type dashboard struct {
	Panels     []panel
	Templating struct {
		List []struct{ Name, Query, AllValue string }
	}
}

type panel struct {
	Title, Type string
	GridPos     struct{ X, Y, W, H int }
	Targets     []struct{ Expr string }
}

// render decodes the last object of one of the chart's templates.
func render[T any](t *testing.T, template, values string) (object T) {
	t.Helper()
	helm := exec.Command(harness.Tool(t, "helm"), "template", "certlet", harness.Checkout.Chart(), "--namespace=certlet", "--show-only=templates/"+template, "--set="+values)
	helm.Env = []string{"HOME=" + t.TempDir()}
	documents := strings.Split(harness.Exec(t, helm).Must(t), "\n---\n")
	harness.Must(t, yaml.Unmarshal([]byte(documents[len(documents)-1]), &object))
	return object
}

func renderDashboard(t *testing.T) (d dashboard) {
	t.Helper()
	configMap := render[struct{ Data map[string]string }](t, "dashboard.yaml", "grafanaDashboard.enabled=true")
	harness.Must(t, json.Unmarshal([]byte(configMap.Data["certlet.json"]), &d))
	return d
}

// namespaceVariable returns the PromQL that lists the variable's choices, and the value of All.
func (d dashboard) namespaceVariable() (query, all string) {
	for _, variable := range d.Templating.List {
		if variable.Name == "namespace" {
			return strings.TrimPrefix(variable.Query, "query_result"), variable.AllValue
		}
	}
	return "", ""
}

// chartHonorsLabels returns that setting of the chart's ServiceMonitor.
func chartHonorsLabels(t *testing.T) bool {
	t.Helper()
	type serviceMonitor struct {
		Spec struct{ Endpoints []struct{ HonorLabels bool } }
	}
	return render[serviceMonitor](t, "servicemonitor.yaml", "serviceMonitor.enabled=true").Spec.Endpoints[0].HonorLabels
}

func TestPanelsTileTheGrid(t *testing.T) {
	const columns = 24
	var places []image.Rectangle
	var grid image.Rectangle
	covered := 0
	for _, p := range renderDashboard(t).Panels {
		place := image.Rect(0, 0, p.GridPos.W, p.GridPos.H).Add(image.Pt(p.GridPos.X, p.GridPos.Y))
		for _, other := range places {
			if place.Overlaps(other) {
				t.Errorf("%q at %v overlaps the panel at %v", p.Title, place, other)
			}
		}
		places, grid, covered = append(places, place), grid.Union(place), covered+place.Dx()*place.Dy()
	}
	if grid.Dx() != columns || covered != columns*grid.Dy() {
		t.Errorf("the panels cover %d cells of %v, want all cells of %d columns", covered, grid, columns)
	}
}
