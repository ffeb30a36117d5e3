//go:build cluster

package cluster

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/test/faults"
	"github.com/certlet/certlet/test/harness"
)

func TestDoctorPassesTheHealthyCluster(t *testing.T) {
	installChart(t)
	operators := []operator{startAnnotatedOperator(t), startSelfSignedOperator(t)}
	for _, o := range operators {
		awaitEndpoints(t, o.namespace, "webhook", 2)
	}
	diagnosis := faults.Diagnose(t, cluster)
	diagnosis.WantCode(t, 0)
	diagnosis.Want(t, "certlet/certlet", "", "led by certlet-")
	for _, o := range operators {
		diagnosis.Want(t, o.namespace, "", "2 pods serving Secret "+o.namespace+"/tls")
	}
}

// Neither certlet nor cert-manager runs here. The API server is the judge of doctor's judgement:
// each webhook is called too.
func TestDoctorFindsEachFault(t *testing.T) {
	t.Cleanup(func() { cluster.WaitGone(t, installation()...) })
	cluster.ApplyConfig(t, "crd/cert-manager")
	for i, stage := range faults.Check(t, cluster, realNode) {
		fault := faults.All[i]
		harness.Eventually(t, "the API server to agree on: "+fault.Name, func() error {
			probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: stage.Namespace, Name: "probe"}}
			err := cluster.Client.Create(t.Context(), probe, client.DryRunAll)
			if fault.Works {
				return err
			}
			if outcome := fmt.Sprint(err); !strings.Contains(outcome, "failed calling webhook") {
				return fmt.Errorf("want a failed call, got %s", outcome)
			}
			return nil
		})
	}
}

func TestDoctorOnAWrongTargetPort(t *testing.T) {
	stage := faults.NewStage(t, cluster, realNode)
	harness.Update(t, cluster, stage.Namespace, "hook", func(s *corev1.Service) { s.Spec.Ports[0].TargetPort = intstr.FromInt32(9443) })
	stage.Deploy()
	diagnosis := faults.Diagnose(t, cluster, "-n", stage.Namespace) // the namespaces of earlier tests may still be going
	diagnosis.Want(t, stage.Namespace, "unchecked CheckPrevented", "port 9443", "targetPort is wrong")
	diagnosis.WantCode(t, 3)
}

var realNode = faults.Node{
	Container: corev1.Container{
		Name: "hook", Image: operatorImage, Args: []string{"--reload=false"},
		Ports:        []corev1.ContainerPort{{ContainerPort: 8443}},
		VolumeMounts: []corev1.VolumeMount{{Name: "tls", MountPath: "/tls"}},
		ReadinessProbe: &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(8443)}},
			PeriodSeconds: 1, TimeoutSeconds: 10,
		},
	},
	Run: func(t *testing.T, pod *corev1.Pod) {
		t.Helper()
		cluster.Create(t, pod)
		awaitEndpoints(t, pod.Namespace, "hook", len(list[corev1.PodList](t, client.InNamespace(pod.Namespace)).Items))
	},
}

func awaitEndpoints(t *testing.T, namespace, service string, want int) {
	t.Helper()
	harness.Eventually(t, "the endpoints of "+namespace+"/"+service, func() error {
		var ready []discoveryv1.Endpoint
		for _, slice := range list[discoveryv1.EndpointSliceList](t, client.InNamespace(namespace), client.MatchingLabels{discoveryv1.LabelServiceName: service}).Items {
			ready = append(ready, slices.DeleteFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return !*e.Conditions.Ready })...)
		}
		if len(ready) < want {
			return fmt.Errorf("%d are ready, want %d", len(ready), want)
		}
		return nil
	})
}
