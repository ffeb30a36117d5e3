//go:build dashboard

package dashboard

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/certlet/certlet/internal/acm/acmtest"
	"github.com/certlet/certlet/test/harness"
)

// A viewer asks Prometheus what Grafana would ask.
type viewer struct {
	dashboard
	prometheus
}

// differences compares every panel with the facts, while the variable $namespace has this value.
// A graph is compared at its last point.
func (v viewer) differences(want facts, namespace string) error {
	now := time.Now()
	variables := strings.NewReplacer("$namespace", namespace, "$__range", "86400s")
	got := map[string]vector{}
	for _, p := range v.Panels {
		if p.Type == "row" {
			continue
		}
		if _, repeated := got[p.Title]; repeated || len(p.Targets) != 1 {
			return fmt.Errorf("want one panel named %q, with one query", p.Title)
		}
		var err error
		if got[p.Title], err = v.query(variables.Replace(p.Targets[0].Expr), now); err != nil {
			return fmt.Errorf("the panel %q: %w", p.Title, err)
		}
	}
	if diff := cmp.Diff(want.panels(now), got, cmpopts.EquateEmpty()); diff != "" {
		return fmt.Errorf("with the namespace %s, -want +got:\n%s", namespace, diff)
	}
	return nil
}

// await waits until the dashboard shows the facts: for all namespaces, and for each one that it offers.
func (v viewer) await(t *testing.T, situation string, want facts, namespaces ...string) {
	t.Helper()
	start := time.Now()
	choices, all := v.namespaceVariable()
	v.Await(t, "the dashboard "+situation, func() error {
		if err := v.differences(want, all); err != nil {
			return err
		}
		result, err := v.query(choices, time.Now())
		if err != nil {
			return err
		}
		var offered []string
		for s := range result {
			if s.Namespace != "" { // the variable's regex drops the series of cluster-scoped objects
				offered = append(offered, s.Namespace)
			}
		}
		if slices.Sort(offered); !slices.Equal(offered, namespaces) {
			return fmt.Errorf("it offers the namespaces %q, want %q", offered, namespaces)
		}
		for _, namespace := range namespaces {
			if err := v.differences(want.in(namespace), namespace); err != nil {
				return err
			}
		}
		return nil
	})
	t.Logf("the dashboard is right %s, after %s", situation, time.Since(start).Round(time.Second))
}

func TestQueries(t *testing.T) {
	aws := acmtest.Start(t)
	cluster := harness.StartCluster(t, harness.Options{Workloads: true})
	cluster.Install(t, "--restarts")
	cluster.StartKubelet(t)
	args := []string{
		"--trust-settle=1h",                                                          // holds a Certificate in Trust
		"--leader-election-lease-duration=5m", "--leader-election-renew-deadline=4m", // a leader goes only when it is stopped
		"--leader-election-retry-period=500ms",
	}
	first, second := cluster.NewCertlet(t, args...), cluster.NewCertlet(t, args...)
	first.Env, second.Env = acmtest.Env(aws.URL), acmtest.Env(aws.URL)

	replicas := []target{podTarget("certlet", "first", first.MetricsAddress), podTarget("certlet", "second", second.MetricsAddress)}
	certManagerAddress := harness.FreeAddress(t)
	v := viewer{renderDashboard(t), startPrometheus(t,
		job{"certlet", chartHonorsLabels(t), replicas},
		job{"kubernetes-pods", true, replicas}, // a second scrape must not double any count
		job{"cert-manager", false, []target{podTarget("cert-manager", "cert-manager", certManagerAddress)}},
	)}

	first.Start(t)
	s := newStage(t, cluster)
	s.leader = vector{{Pod: "first"}: 1}
	s.addWeb("billing", harness.NewCA(t, "billing", 400*day))
	second.Start(t) // only now is the first sure to lead
	outlivesItsCA := s.addWeb("shop", harness.NewCA(t, "shop", 10*day))
	s.addWorkloads("billing")
	v.await(t, "while all is well", s.facts, "billing", "shop")

	s.renewWeb("billing")
	s.rotateWeb("shop", harness.NewCA(t, "next", 20*day))
	s.addFaults()
	s.addPublisher()
	account := aws.NewAccount()
	arn := s.addImports(account)
	v.await(t, "with faults, rotations and a restart", s.facts, "billing", "shop")

	first.Stop(t)
	s.leader = vector{{Pod: "second"}: 1}
	v.await(t, "after a change of leader", s.facts, "billing", "shop")
	s.renewWeb("billing")
	v.await(t, "with a restart by each leader", s.facts, "billing", "shop")

	second.Stop(t)
	v.await(t, "with no leader", facts{restarts: s.restarts})

	serveCertManagerMetrics(t, cluster, certManagerAddress)
	first.Args = append(first.Args, "--mode=plugin", "--trust-settle=2s") // a step is then stuck after 5 s
	first.Start(t)
	s.leader = vector{{Pod: "first"}: 0}
	// cert-manager knows no chain, no CA of an Issuer and no rotation.
	s.certificateEnds[object("Certificate", "shop", "web")] = unix(outlivesItsCA.NotAfter)
	s.caEnds, s.rotationStarts = s.caEnds.without("Issuer"), s.rotationStarts.without("Certificate")
	s.rotateImport(account, arn)
	v.await(t, "beside cert-manager, with a stuck rotation", s.facts, "billing", "shop")
}
