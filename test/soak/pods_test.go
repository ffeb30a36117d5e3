//go:build soak

package soak

import (
	"crypto/x509"
	"errors"
	"fmt"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/podcert"
	"github.com/certlet/certlet/test/harness"
)

// These features have pods. The test plays their kubelet and their programs.

// restartedWorkloads has a server and clients that read their Secrets only when they start,
// so their calls go on working only if certlet rolls them in time.
func restartedWorkloads(f *feature) round {
	issuer := f.createOwnIssuer(certletv1.IssuerKind, "root: {duration: 2h}")
	for name, kind := range map[string]string{"server": "Deployment", "client": "StatefulSet"} {
		f.issue(name, issuer)
		f.Apply(f.t, f.namespace, fmt.Sprintf(`
apiVersion: apps/v1
kind: %[1]s
metadata: {name: %[2]s, annotations: {certlet.dev/restart: "true"}}
spec:
  replicas: 2
  selector: {matchLabels: {app: %[2]s}}
  template:
    metadata: {labels: {app: %[2]s}}
    spec:
      containers: [{name: app, image: app, volumeMounts: [{name: tls, mountPath: /tls}]}]
      volumes: [{name: tls, secret: {secretName: %[2]s}}]`, kind, name))
	}
	servers, clients := &workload{feature: f, name: "server"}, &workload{feature: f, name: "client"}
	f.keepCalling("every pod to every pod", func() (served *x509.Certificate, err error) {
		f.whileUp(func() { err = errors.Join(servers.refresh(), clients.refresh()) })
		for _, server := range servers.pods {
			for _, client := range clients.pods {
				served, err = server.Pair.Leaf, errors.Join(err, harness.MutualHandshake(server, client, f.dnsName("server")))
			}
		}
		return served, err
	})
	bundle := rootsIn(f.MountSecret(f.t, f.namespace, "server", 0))

	return func(n int) { f.rotate(n%2 == 0, bundle) }
}

// A workload has pods that each keep what the Secret of its name held when the pod was first seen.
type workload struct {
	*feature
	name string
	pods map[types.UID]harness.Peer
}

// refresh starts the new pods, and forgets those that are gone.
func (w *workload) refresh() error {
	var list corev1.PodList
	if err := w.Client.List(w.t.Context(), &list, client.InNamespace(w.namespace), client.MatchingLabels{harness.AppLabel: w.name}); err != nil {
		return err
	}
	if len(list.Items) == 0 {
		return fmt.Errorf("%s has no pod", w.name)
	}
	pods := map[types.UID]harness.Peer{}
	for _, pod := range list.Items {
		loaded, running := w.pods[pod.UID]
		if !running {
			var secret corev1.Secret
			err := w.Lookup(w.namespace, w.name, &secret)
			if err == nil {
				loaded, err = harness.LoadPeer(secret.Data, secret.Data)
			}
			if err != nil {
				return err
			}
		}
		pods[pod.UID] = loaded
	}
	w.pods = pods
	return nil
}

// podCertificates has two pods that reload their pod certificates and their trust bundle.
// They refresh after each rotation, and the old root is then distrusted.
func podCertificates(f *feature) round {
	f.createOwnIssuer(certletv1.ClusterIssuerKind, "root: {duration: 4h}")
	roots := f.MountTrustBundle(f.t, podcert.BundleName(f.namespace), lag)
	f.Create(f.t, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: "app"}})
	start := func(name string) (harness.Pod, harness.MountedPeer) {
		object := metav1.ObjectMeta{Namespace: f.namespace, Name: name}
		created := &corev1.Pod{ObjectMeta: object, Spec: corev1.PodSpec{ServiceAccountName: "app", Containers: []corev1.Container{{Name: "app", Image: "app"}}}}
		f.Create(f.t, created, &corev1.Secret{ObjectMeta: object})
		pod := harness.Pod{
			Namespace: f.namespace, Name: name, UID: created.UID, Account: "app", Services: name,
			SignerName: podcert.SignerName(client.ObjectKey{Name: f.namespace}), MaxExpirationSeconds: int32(life.Seconds()),
		}
		f.refreshCertificate(pod)
		return pod, harness.MountedPeer{Pair: f.MountSecret(f.t, f.namespace, name, lag), Roots: roots, Load: harness.LoadPeer}
	}
	serverPod, serverPeer := start("server")
	clientPod, clientPeer := start("client")
	f.callPeers("mutual TLS", serverPeer, clientPeer)
	f.callWebhook(validating, "server", "server", "certlet.dev/inject: CertletClusterIssuer/"+f.namespace)

	return func(int) {
		old := harness.Roots(f.t, rootsIn(roots)())[0]
		f.follow("rotate", f.namespace, "-n", f.namespace)
		f.refreshCertificate(serverPod)
		f.refreshCertificate(clientPod)
		f.distrust(old, rootsIn(roots))
	}
}

// refreshCertificate does as a kubelet does. A Secret of the pod's name stands in for the pod's volume.
func (f *feature) refreshCertificate(pod harness.Pod) {
	f.t.Helper()
	var request *harness.PodRequest
	f.whileUp(func() { request = f.RequestFor(f.t, pod) })
	f.await("the answer to pod "+pod.Name, func() error {
		if len(harness.Get[certificatesv1.PodCertificateRequest](f.t, f.Cluster, pod.Namespace, request.Name).Status.Conditions) == 0 {
			return errors.New("there is none")
		}
		return nil
	})
	f.whileUp(func() {
		files := request.Files(f.t)
		harness.Update(f.t, f.Cluster, pod.Namespace, pod.Name, func(volume *corev1.Secret) { volume.Data = files })
		f.Delete(f.t, request.PodCertificateRequest)
	})
}
