package main

import (
	"fmt"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/podcert"
	"github.com/certlet/certlet/test/harness"
)

// measurePublishing times a root from the edit of its issuer until every selected namespace has it.
func (s *stage) measurePublishing(t harness.T, issuing time.Duration) {
	const configMap = "bench-ca"
	selected := map[string]string{"bench": "publish"}
	s.createAll(t, s.certificates, func(i int) client.Object {
		return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("team-", i), Labels: selected}}
	})
	issuer := s.underCertletIssuer(t).issuer.Name
	wait := watchFor(t, s, s.certificates, &corev1.ConfigMapList{}, func(c *corev1.ConfigMap) bool { return c.Name == configMap })
	s.awaitQuiet(t)

	started := time.Now()
	harness.Update(t, s.Cluster, "", issuer, func(issuer *certletv1.CertletClusterIssuer) {
		issuer.Spec.Publish = &certletv1.Publish{ConfigMap: configMap, NamespaceSelector: &metav1.LabelSelector{MatchLabels: selected}}
	})
	wait()
	s.record(t, publishRatio, time.Since(started).Seconds()/issuing.Seconds())
	s.recordWrites(t, started, "configmaps", publishWrites, publishOtherWrites)
}

// measurePods times PodCertificateRequests from the first create until all are issued.
func (s *stage) measurePods(t harness.T, issuing time.Duration) {
	f := s.underCertletIssuer(t)
	requests := make([]client.Object, s.certificates)
	for i := range requests { // each kubelet makes its keys on its own node
		pod := harness.Pod{Namespace: f.namespace, Name: leafName(i), Services: leafName(i), SignerName: podcert.SignerName(client.ObjectKey{Name: f.issuer.Name})}
		requests[i], _ = pod.Request(t)
	}
	wait := watchFor(t, s, s.certificates, &certificatesv1.PodCertificateRequestList{}, func(request *certificatesv1.PodCertificateRequest) bool {
		return request.Status.CertificateChain != ""
	}, client.InNamespace(f.namespace))
	s.awaitQuiet(t)

	started := time.Now()
	s.createAll(t, s.certificates, func(i int) client.Object { return requests[i-1] })
	wait()
	s.record(t, podRatio, time.Since(started).Seconds()/issuing.Seconds())
	s.recordWrites(t, started, "podcertificaterequests", podWrites, podOtherWrites)
}

// recordWrites records the writes for each object of a resource, and the number of all other writes.
func (s *stage) recordWrites(t harness.T, since time.Time, resource string, each, others figureID) {
	s.awaitQuiet(t)
	all := s.writesSince(t, since)
	own := len(all.Where(func(w harness.Write) bool { return w.Resource == resource }))
	s.record(t, each, float64(own)/float64(s.certificates))
	s.record(t, others, float64(len(all)-own))
}
