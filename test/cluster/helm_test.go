//go:build cluster

package cluster

import (
	"fmt"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/test/harness"
)

// Two operators are called without a break while everything happens to their
// certificates and to certlet. Each step builds on the one before.
func TestHelm(t *testing.T) {
	settle := fmt.Sprintf("--set=extraArgs={--trust-settle=%s}", mountLag)
	installChart(t, settle)
	selfSigned, annotated := startSelfSignedOperator(t), startAnnotatedOperator(t)
	callers := []*harness.Caller{selfSigned.keepCalling(t), annotated.keepCalling(t)}
	step := func(name string, body func(*testing.T)) {
		if !t.Run(name, func(t *testing.T) {
			body(t)
			for _, caller := range callers {
				caller.WaitCalls(t, 3)
				if tally := caller.Tally(); tally.Failures > 0 {
					t.Error(tally)
				}
			}
		}) {
			t.FailNow()
		}
	}

	step("a renewal and a root rotation", func(t *testing.T) {
		oldSelfSigned, oldAnnotated := harness.Leaf(t, selfSigned.secret(t)), harness.Leaf(t, annotated.secret(t))
		oldRoot := annotated.roots(t)[0]
		cluster.CLI(t, "renew", "tls", "--namespace", selfSigned.namespace).Must(t)
		cluster.CLI(t, "rotate", "default", "--distrust").Must(t)
		selfSigned.awaitReplaced(t, oldSelfSigned)
		annotated.awaitReplaced(t, oldAnnotated)
		annotated.awaitDropped(t, oldRoot)
	})

	before := issued(t)
	step("upgrade", func(t *testing.T) {
		oldLeader := leader(t)
		applyChart(t, settle, "--set=replicas=2,networkPolicy.enabled=true,priorityClassName=system-cluster-critical")
		harness.Await(t, cluster, "certlet", "certlet", func(budget *policyv1.PodDisruptionBudget) error {
			if budget.Status.DisruptionsAllowed != 1 {
				return fmt.Errorf("got %+v, want one disruption allowed", budget.Status)
			}
			return nil
		})
		harness.Eventually(t, "a new pod to lead", func() error {
			if now := leader(t); now == "" || now == oldLeader {
				return fmt.Errorf("the leader is %q", now)
			}
			return nil
		})
		wantRunbookFindsTheLeader(t)
		wantKept(t, before)
	})

	step("uninstall", func(t *testing.T) {
		cluster.Helm(t, "uninstall", "certlet", "--namespace=certlet", "--wait").Must(t)
		awaitNoCertletPod(t)
		for _, object := range installation() {
			if err := cluster.Lookup("", object.GetName(), object); err != nil || object.GetDeletionTimestamp() != nil {
				t.Errorf("%s goes with the release: %v", object.GetName(), err)
			}
		}
		wantKept(t, before)
	})

	step("reinstall", func(t *testing.T) {
		applyChart(t)
		if later := startAnnotatedOperator(t); !later.roots(t)[0].Equal(annotated.roots(t)[0]) {
			t.Error("the new install made a new CA")
		}
		wantKept(t, before)
	})

	for _, caller := range callers {
		caller.WantNoFailures(t)
	}
}

// issued returns the certificate in the Secret of each Certificate.
func issued(t *testing.T) map[client.ObjectKey]string {
	t.Helper()
	certificates := map[client.ObjectKey]string{}
	for _, certificate := range list[cmapi.CertificateList](t).Items {
		secret := harness.Get[corev1.Secret](t, cluster, certificate.Namespace, certificate.Spec.SecretName)
		certificates[client.ObjectKeyFromObject(&certificate)] = string(secret.Data[corev1.TLSCertKey])
	}
	return certificates
}

func wantKept(t *testing.T, before map[client.ObjectKey]string) {
	t.Helper()
	now := issued(t)
	for key, certificate := range before {
		if now[key] != certificate {
			t.Errorf("Certificate %s was deleted or reissued", key)
		}
	}
}

func leader(t *testing.T) string {
	t.Helper()
	if holder := harness.Get[coordinationv1.Lease](t, cluster, "certlet", "certlet").Spec.HolderIdentity; holder != nil {
		return *holder
	}
	return ""
}

func awaitNoCertletPod(t *testing.T) {
	t.Helper()
	harness.Eventually(t, "certlet's pods to go", func() error {
		if pods := list[corev1.PodList](t, client.InNamespace("certlet")).Items; len(pods) > 0 {
			return fmt.Errorf("%s is %s", pods[0].Name, pods[0].Status.Phase)
		}
		return nil
	})
}
