package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"

	"github.com/certlet/certlet/test/faults"
	"github.com/certlet/certlet/test/harness"
)

const mockPodPort = 9443

// mockKubelet is the far end of the API server's port-forward, for pods that are only objects.
type mockKubelet struct {
	faults.Node
	cluster *harness.Cluster
	name    string
	servers sync.Map // of NAMESPACE/POD to a podServer
}

// A podServer answers a connection to a pod.
type podServer func(net.Conn)

func startMockKubelet(t *testing.T, cluster *harness.Cluster) *mockKubelet {
	t.Helper()
	k := &mockKubelet{cluster: cluster}
	k.Node = faults.Node{Run: k.run, Container: corev1.Container{
		Name: "hook", Image: "hook", Ports: []corev1.ContainerPort{{ContainerPort: mockPodPort}},
		VolumeMounts: []corev1.VolumeMount{{Name: "tls", MountPath: "/tls"}},
	}}
	mux := http.NewServeMux()
	mux.HandleFunc("/portForward/{pod...}", k.forward)
	server := httptest.NewTLSServer(mux)
	t.Cleanup(server.Close)

	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{GenerateName: "mock-"}}
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(server.Listener.Addr().(*net.TCPAddr).Port)
	cluster.Create(t, node)
	k.name = node.Name
	return k
}

// run starts a pod that reads its Secret once.
func (k *mockKubelet) run(t *testing.T, pod *corev1.Pod) {
	t.Helper()
	volume := pod.Spec.Volumes[0].Secret
	files := harness.Get[corev1.Secret](t, k.cluster, pod.Namespace, volume.SecretName).Data
	for _, item := range volume.Items {
		files[item.Path] = files[item.Key]
	}
	pair, err := tls.X509KeyPair(files["tls.crt"], files["tls.key"])
	harness.Must(t, err)
	k.setServer(pod, serveTLS(&tls.Config{Certificates: []tls.Certificate{pair}}))

	pod.Spec.NodeName = k.name
	k.cluster.Create(t, pod, &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, Labels: map[string]string{discoveryv1.LabelServiceName: "hook"}},
		AddressType: discoveryv1.AddressTypeIPv4,
		Ports:       []discoveryv1.EndpointPort{{Name: new("https"), Port: new(int32(mockPodPort))}},
		// Nothing dials this address: the API server goes by the Service's, which is loopback.
		Endpoints: []discoveryv1.Endpoint{{Addresses: []string{"192.0.2.1"}, TargetRef: &corev1.ObjectReference{Kind: "Pod", Name: pod.Name}}},
	})
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	// An hour ago, so that any change in a test is later, though times are kept in whole seconds.
	running := &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(time.Now().Add(-time.Hour))}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: pod.Spec.Containers[0].Name, State: corev1.ContainerState{Running: running}}}
	harness.Must(t, k.cluster.Client.Status().Update(t.Context(), pod))
}

func (k *mockKubelet) setServer(pod *corev1.Pod, server podServer) {
	k.servers.Store(pod.Namespace+"/"+pod.Name, server)
}

func serveTLS(config *tls.Config) podServer {
	return func(conn net.Conn) { _, _ = io.Copy(io.Discard, tls.Server(conn, config)) }
}

func (k *mockKubelet) forward(w http.ResponseWriter, r *http.Request) {
	server, known := k.servers.Load(r.PathValue("pod"))
	if !known {
		http.NotFound(w, r)
		return
	}
	if _, err := httpstream.Handshake(r, w, []string{portforward.PortForwardProtocolV1Name}); err != nil {
		return
	}
	streams := make(chan httpstream.Stream, 2)
	tunnel := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replied <-chan struct{}) error {
		go func() {
			<-replied
			streams <- stream
		}()
		return nil
	})
	if tunnel == nil {
		return
	}
	defer func() { _ = tunnel.Close() }()
	byType := map[string]httpstream.Stream{}
	for len(byType) < 2 {
		select {
		case stream := <-streams:
			byType[stream.Headers().Get(corev1.StreamType)] = stream
		case <-tunnel.CloseChan():
			return
		}
	}
	complaints, data := byType[corev1.StreamTypeError], byType[corev1.StreamTypeData]
	if port := data.Headers().Get(corev1.PortHeader); port != fmt.Sprint(mockPodPort) {
		_, _ = fmt.Fprintf(complaints, "dial tcp4 127.0.0.1:%s: connect: connection refused", port)
	} else {
		server.(podServer)(data.(net.Conn))
	}
	_, _ = complaints.Close(), data.Close()
	<-tunnel.CloseChan()
}
