package e2e

import (
	"errors"
	"fmt"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"github.com/cert-manager/cert-manager/pkg/util/cmapichecker"

	"github.com/certlet/certlet/test/faults"
	"github.com/certlet/certlet/test/harness"
)

// awaitAPICheck waits until the check of `cmctl check api` ends in want. Some operators run it at each reconcile.
func awaitAPICheck(t *testing.T, cluster *harness.Cluster, want error) {
	t.Helper()
	checker, err := cmapichecker.New(cluster.Config, "default")
	harness.Must(t, err)
	harness.Eventually(t, "cert-manager's API check", func() error {
		if err := checker.Check(t.Context()); !errors.Is(err, want) {
			return fmt.Errorf("got %w, want %w", err, want)
		}
		return nil
	})
}

func TestAPICheckPasses(t *testing.T) {
	t.Parallel()
	awaitAPICheck(t, shared(t), nil)
}

// Here only a default in the CRD gives a request a username. The steps share a cluster, and each builds on the one before.
func TestAPICheckWithoutMutatingPolicies(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, harness.Options{NoControllers: true, NoMutatingPolicies: true})
	cluster.Install(t)
	certManager, namespace := cluster.NewCertManager(t), cluster.Namespace(t)
	_, userWithoutUID := requester(t, cluster)
	var requests []string
	// wantRequestsEditable adds a request, and has a typed client, which drops empty fields, write all of them.
	wantRequestsEditable := func(t *testing.T) {
		request := manifest(t, "CertificateRequest", namespace, "")
		harness.Must(t, userWithoutUID.Create(t.Context(), request))
		requests = append(requests, request.GetName())
		for _, name := range requests {
			harness.Update(t, cluster, namespace, name, func(r *cmapi.CertificateRequest) {
				r.Labels = map[string]string{"edit": request.GetName()}
			})
		}
	}
	steps(t, step{"standalone", func(t *testing.T) {
		awaitAPICheck(t, cluster, nil)
		wantRequestsEditable(t)
	}}, step{"cert-manager's webhook over certlet's CRDs", func(t *testing.T) {
		certManager.Install(t, "--set=crds.enabled=false")
		awaitAPICheck(t, cluster, nil)
		wantRequestsEditable(t)
	}}, step{"cert-manager with its own CRDs", func(t *testing.T) {
		certManager.Install(t, "--take-ownership", "--force-conflicts")
		awaitAPICheck(t, cluster, nil)
		wantRequestsEditable(t)
	}}, step{"the CRDs that cert-manager leaves fail it, until they are adopted", func(t *testing.T) {
		certManager.Uninstall(t)
		awaitAPICheck(t, cluster, cmapichecker.ErrMutationWebhookMissing)
		faults.Diagnose(t, cluster).Want(t, "certificaterequests.cert-manager.io", "warning FailsAPICheck", "--adopt-crds")
		wantOutput(t, cluster.CLI(t, "install", "--wait=false"), 0, "API check fails")
		cluster.Install(t, "--adopt-crds")
		awaitAPICheck(t, cluster, nil)
		wantRequestsEditable(t)
	}})
}
