package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/certlet/certlet/internal/doctor"
	"github.com/certlet/certlet/internal/install"
	"github.com/certlet/certlet/internal/mode"
	"github.com/certlet/certlet/test/faults"
	"github.com/certlet/certlet/test/harness"
)

// Every policy that fails open gets a condition that fails, as a new release of Kubernetes might give it.
func TestDoctorNoticesAPolicyThatDoesNothing(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, harness.Options{NoControllers: true})
	cluster.Install(t)
	crd := harness.Target{Kind: "CustomResourceDefinition", Group: "doctor.test", Annotations: guardedAnnotation, Client: guardedService}
	cluster.Create(t, crd.Render(t, caBundleField(harness.NewCA(t, "injected", time.Hour).CertPEM)))
	awaitIdle := func(want []string) {
		t.Helper()
		harness.Eventually(t, "doctor's verdict on the policies", func() error {
			var idle []string
			diagnosis := faults.Diagnose(t, cluster)
			for _, result := range diagnosis.Results {
				if result.Summary == string(doctor.IdlePolicy) {
					idle = append(idle, result.Name)
				}
			}
			if slices.Sort(idle); !slices.Equal(idle, want) || len(diagnosis.Notes) > 0 {
				return fmt.Errorf("got %q with the notes %q, want %q", idle, diagnosis.Notes, want)
			}
			return nil
		})
	}
	awaitIdle(nil)

	options := install.DefaultOptions()
	options.Mode = mode.Auto
	objects, err := install.Render(options, install.Served{MutatingPolicyVersion: cluster.MutatingPolicyVersion})
	harness.Must(t, err)
	var broken []string
	for _, policy := range objects {
		if failure, _, _ := unstructured.NestedString(policy.Object, "spec", "failurePolicy"); failure == "Ignore" {
			harness.Must(t, cluster.Client.Patch(t.Context(), policy, mergePatch(t, `spec: {matchConditions: [{name: broken, expression: "dyn(object).absent == 1"}]}`)))
			broken = append(broken, policy.GetName())
		}
	}
	if slices.Sort(broken); len(broken) == 0 {
		t.Fatal("found no policy that fails open")
	}
	since := time.Now()
	awaitIdle(broken)
	harness.Must(t, cluster.Writes(t).Since(since).By("admin").AtMost(0))

	// A reader cannot make a dry run, and is told so.
	notes := faults.Diagnose(t, cluster, doctorUser(t, cluster, "reader", "")).Notes
	if !strings.Contains(strings.Join(notes, "\n"), "a user who may create Secrets") {
		t.Errorf("got the notes %q", notes)
	}
}

func TestDoctorNoticesAnUnlimitedAccount(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, harness.Options{NoControllers: true})
	wantSilence := func(when string) {
		t.Helper()
		for _, result := range faults.Diagnose(t, cluster).Results {
			if result.Summary == string(doctor.UnlimitedAccount) {
				t.Errorf("%s: got %+v", when, result)
			}
		}
	}
	wantSilence("without certlet")
	cluster.Install(t, "--mode=plugin")
	wantSilence("without restarts")
	cluster.Install(t, "--mode=plugin", "--restarts")
	wantSilence("with restarts")

	cluster.Kubectl(t, "delete", "validatingadmissionpolicy/certlet-restarts", "validatingadmissionpolicybinding/certlet-targets").Must(t)
	cluster.Kubectl(t, "--namespace=certlet", "set", "serviceaccount", "deployment/certlet", "cert").Must(t)
	diagnosis := faults.Diagnose(t, cluster)
	for policy, fault := range map[string]string{"certlet-restarts": "is absent", "certlet-targets": "has no binding", "certlet-account": "names another account"} {
		diagnosis.Want(t, policy, "warning UnlimitedAccount", fault, "system:serviceaccount:certlet:cert,")
	}
}
