//go:build upgrade

package upgrade

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/certlet/certlet/internal/acm/acmtest"
	"github.com/certlet/certlet/test/harness"
)

const (
	// shortSettle is in the Deployment before and after the upgrade.
	shortSettle = "--trust-settle=3s"
	// longSettle keeps the release from ending a Trust or a Retire step.
	longSettle = "--trust-settle=1h"
)

// scenarios are the kinds of stored state. They share a cluster and its upgrade.
var scenarios = map[string]func(*scenario){
	"issuers":            everyIssuerType,
	"serving":            servingSecrets,
	"ingress":            ingressCertificate,
	"keystores":          keystores,
	"faulty keystores":   faultyKeystores,
	"import":             certificateImport,
	"request":            pendingRequest,
	"self-signed Trust":  selfSignedInTrust,
	"previous root":      previousRoot,
	"ca Trust":           caRotation(trustStep),
	"ca Switch":          caRotation(switchStep),
	"ca Retire":          caRotation(retireStep),
	"ca distrusted":      caRotation(finished),
	"certlet Trust":      certletRotation(namespaced, trustStep),
	"certlet Switch":     certletRotation(namespaced, switchStep),
	"certlet Retire":     certletRotation(namespaced, retireStep),
	"certlet distrusted": certletRotation(namespaced, finished),
	"cluster Trust":      certletRotation(clusterWide, trustStep),
	"cluster Switch":     certletRotation(clusterWide, switchStep),
	"cluster Retire":     certletRotation(clusterWide, retireStep),
}

// An installer installs a version, or upgrades to it.
type installer func(t *testing.T, cluster *harness.Cluster, version harness.Version)

func byCLI(t *testing.T, cluster *harness.Cluster, version harness.Version) {
	args := []string{"install", "--wait=false"}
	if version != harness.Checkout { // an upgrade must keep the controller's flags
		args = append(args, "--", shortSettle)
	}
	cluster.CLIOf(t, version, args...).Must(t)
}

func byHelm(t *testing.T, cluster *harness.Cluster, version harness.Version) {
	cluster.InstallChart(t, version, "--set=guard.enabled=true,guard.apiVersion=v1,extraArgs={"+shortSettle+"}")
}

func TestUpgrade(t *testing.T) {
	forEachRelease(t, func(t *testing.T, release harness.Version) {
		for name, install := range map[string]installer{"CLI": byCLI, "Helm": byHelm} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				upgradeFrom(t, release, install)
			})
		}
	})
}

// upgradeFrom does the administrator's and the kubelet's part, each step while
// the scenarios wait for it.
func upgradeFrom(t *testing.T, release harness.Version, install installer) {
	cluster := harness.StartCluster(t, harness.Options{NoControllers: true})
	stage := &stage{Cluster: cluster, release: release, aws: acmtest.Start(t)}
	install(t, cluster, release)
	old := stage.runController(t, release)
	cluster.RestartControllers(t) // now that the garbage collector can know the CRDs
	liftHold := hold(t, cluster)

	cast := stage.play(t, scenarios)
	defer cast.dismiss()

	cast.at(slowedDown, func() {
		old.Stop(t)
		old.Args = []string{longSettle}
		old.Start(t)
	})

	// As in a rolling update, the old pod leads until the new one is ready.
	var current *harness.Certlet
	cast.at(installed, func() {
		stage.awaitCaughtUp(t, old)
		stage.before = takeSnapshot(t, cluster)
		install(t, cluster, harness.Checkout)
		cluster.AwaitPolicies(t)
		current = stage.runController(t, harness.Checkout)
	})
	releasedMetrics := metrics(t, old)
	cast.at(handedOver, func() {
		old.Stop(t)
		liftHold()
		stage.awaitCaughtUp(t, current)
	})

	cast.at(settled, func() {
		stage.awaitCaughtUp(t, current)
		stage.after = takeSnapshot(t, cluster)
		t.Run("metrics", func(t *testing.T) {
			harness.Eventually(t, "the release's metrics", func() error { return kept(releasedMetrics, metrics(t, current)) })
		})
		t.Run("JSON", func(t *testing.T) { wantKept(t, release, jsonOutput(cluster)) })
	})
}

// runController stands in for the pod of the Deployment that is installed now.
func (s *stage) runController(t *testing.T, version harness.Version) *harness.Certlet {
	t.Helper()
	controller := s.NewCertlet(t)
	controller.Binary, controller.Env = version.Binary(t), acmtest.Env(s.aws.URL)
	controller.Start(t)
	return controller
}

var (
	certificatePasses = regexp.MustCompile(`(?m)^certmanager_controller_sync_call_count\{controller="certificate"\} (\S+)`)
	queuedWork        = regexp.MustCompile(`(?m)^(workqueue_depth|controller_runtime_active_workers)\{.*\} [1-9].*`)
)

// awaitCaughtUp waits until a controller leads, has been through the Certificates
// and has nothing queued. Only then does it mean something that it reissued none.
func (s *stage) awaitCaughtUp(t *testing.T, controller *harness.Certlet) {
	t.Helper()
	certificates := len(takeSnapshot(t, s.Cluster).certificates)
	controller.Process.Await(t, "certlet to catch up", func() error {
		page := controller.Metrics(t)
		match := certificatePasses.FindStringSubmatch(page)
		if match == nil {
			return fmt.Errorf("no metric matches %s", certificatePasses)
		}
		if passes, _ := strconv.ParseFloat(match[1], 64); int(passes) < certificates {
			return fmt.Errorf("it has made %s passes over %d Certificates", match[1], certificates)
		}
		if busy := queuedWork.FindAllString(page, -1); busy != nil {
			return errors.New(strings.Join(busy, "\n"))
		}
		return nil
	})
}
