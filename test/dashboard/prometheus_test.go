//go:build dashboard

package dashboard

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/certlet/certlet/test/harness"
)

// A job is a scrape_config of Prometheus.
type job struct {
	Name        string   `json:"job_name"`
	HonorLabels bool     `json:"honor_labels"`
	Targets     []target `json:"static_configs"`
}

type target struct {
	Addresses []string          `json:"targets"`
	Labels    map[string]string `json:"labels"`
}

// podTarget has the labels that the Prometheus Operator gives to a pod behind a ServiceMonitor.
// Its namespace, Service and container all have the name of the app.
func podTarget(app, pod, address string) target {
	return target{[]string{address}, map[string]string{"namespace": app, "service": app, "container": app, "pod": pod, "endpoint": "metrics"}}
}

type prometheus struct {
	*harness.Process
	address string
}

func startPrometheus(t *testing.T, jobs ...job) prometheus {
	t.Helper()
	dir, address := t.TempDir(), harness.FreeAddress(t)
	scrapes, err := json.Marshal(jobs)
	harness.Must(t, err)
	config := filepath.Join(dir, "prometheus.yaml")
	harness.Must(t, os.WriteFile(config, fmt.Appendf(nil, "global: {scrape_interval: 1s}\nscrape_configs: %s\n", scrapes), 0o600))
	command := exec.Command(harness.Tool(t, "prometheus"), "--config.file="+config, "--storage.tsdb.path="+filepath.Join(dir, "data"), "--web.listen-address="+address)
	command.Env = []string{"HOME=" + dir}
	return prometheus{harness.StartProcess(t, command, filepath.Join(dir, "prometheus.log")), address}
}

// series has every label that a panel may show. Any other would be a stray column, and fails the query.
type series struct{ Kind, Namespace, Name, Issuer, Step, Pod string }

type vector map[series]float64

func (p prometheus) query(expression string, at time.Time) (vector, error) {
	response, err := http.PostForm("http://"+p.address+"/api/v1/query", url.Values{"query": {expression}, "time": {fmt.Sprint(at.Unix())}})
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	var answer struct {
		Status, ErrorType, Error string
		Warnings, Infos          []string
		Data                     struct {
			ResultType string
			Result     []struct {
				Metric series
				// Value is the time and the sample.
				Value [2]json.Number
			}
		}
	}
	decoder := json.NewDecoder(response.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&answer); err != nil {
		return nil, fmt.Errorf("%s: %w", response.Status, err)
	}
	if answer.Data.ResultType != "vector" {
		return nil, fmt.Errorf("got %+v, want a vector", answer)
	}
	result := vector{}
	for _, sample := range answer.Data.Result {
		if result[sample.Metric], err = strconv.ParseFloat(sample.Value[1].String(), 64); err != nil {
			return nil, err
		}
	}
	return result, nil
}
