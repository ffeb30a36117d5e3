package e2e

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

// awaitAnswer waits for the request's Ready condition to have reason and mention part.
func awaitAnswer(t *testing.T, cluster *harness.Cluster, request *cmapi.CertificateRequest, reason, part string) *cmapi.CertificateRequest {
	t.Helper()
	return harness.Await(t, cluster, request.Namespace, request.Name, func(request *cmapi.CertificateRequest) error {
		ready, issued := requestReadiness(request), reason == "Issued"
		if ready.Reason != reason || !strings.Contains(ready.Message, part) || (ready.Status == cmmeta.ConditionTrue) != issued ||
			(len(request.Status.Certificate) > 0) != issued || (request.Status.FailureTime != nil) != (reason == "Failed" || reason == "Denied") {
			return fmt.Errorf("want %s and %q, but its failureTime is %v and its conditions are %+v", reason, part, request.Status.FailureTime, request.Status.Conditions)
		}
		return nil
	})
}

// awaitSigned returns the certificate, which must verify against status.ca.
func awaitSigned(t *testing.T, cluster *harness.Cluster, request *cmapi.CertificateRequest) *x509.Certificate {
	t.Helper()
	status := awaitAnswer(t, cluster, request, "Issued", "").Status
	harness.Must(t, harness.Verify(status.Certificate, status.CA, request.Name+"."+request.Namespace+".svc"))
	chain, err := harness.ParseCertificates(status.Certificate)
	harness.Must(t, err)
	return chain[0]
}

func TestRequestToACAIssuer(t *testing.T) {
	t.Parallel()
	cluster := shared(t)
	namespace := cluster.Namespace(t)
	name, user := requester(t, cluster)
	request, _ := harness.NewRequest(t, namespace, "app", cmmeta.IssuerReference{Name: "ca"})
	request.Spec.Duration = &metav1.Duration{Duration: 10 * time.Minute}
	harness.Must(t, user.Create(t.Context(), request))
	awaitAnswer(t, cluster, request, "Pending", `Issuer "ca" does not exist`)
	cluster.WaitEvent(t, "CertificateRequest", namespace, "app", "Normal IssuerNotFound")

	cluster.Apply(t, namespace, `{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: ca}, spec: {ca: {secretName: ca, ocspServers: ["http://ocsp.test"]}}}`)
	awaitAnswer(t, cluster, request, "Pending", "/ca does not exist")

	ca := harness.NewCA(t, "corp", time.Hour)
	cluster.Create(t, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "ca"}, Data: ca.Data()})
	leaf := awaitSigned(t, cluster, request)
	harness.Must(t, leaf.CheckSignatureFrom(ca.Certificate))
	if lifetime := leaf.NotAfter.Sub(leaf.NotBefore); lifetime != 10*time.Minute || fmt.Sprint(leaf.OCSPServer) != "[http://ocsp.test]" {
		t.Errorf("the certificate lasts %s and has the OCSP servers %v", lifetime, leaf.OCSPServer)
	}
	cluster.WaitEvent(t, "CertificateRequest", namespace, "app", "Normal CertificateIssued")

	var audit []string
	for line := range strings.Lines(cluster.Certlet.Log()) {
		if strings.Contains(line, "signed") && strings.Contains(line, "app."+namespace+".svc") {
			audit = append(audit, line)
		}
	}
	if len(audit) != 1 || !strings.Contains(audit[0], leaf.SerialNumber.Text(16)) || !strings.Contains(audit[0], name) {
		t.Errorf("want one log line with the serial number and the requester, got %q", audit)
	}
	// The approval, two reasons to wait, and the answer.
	harness.Must(t, cluster.CertletWrites(t).To("certificaterequests", namespace, "app").AtMost(4))
}

func TestRequestToASelfSignedIssuer(t *testing.T) {
	t.Parallel()
	cluster := shared(t)
	namespace, neighbour := cluster.Namespace(t), cluster.Namespace(t)
	cluster.Apply(t, namespace, `{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: $NAMESPACE}, spec: {selfSigned: {}}}`)
	issuer := cmmeta.IssuerReference{Kind: "ClusterIssuer", Name: namespace}

	t.Run("waits for its key", func(t *testing.T) {
		request, key := harness.NewRequest(t, namespace, "late", issuer)
		cluster.Create(t, request)
		awaitAnswer(t, cluster, request, "Pending", `Secret "late" does not exist`)
		cluster.Create(t, &corev1.Secret{ObjectMeta: key.ObjectMeta, Data: map[string][]byte{"tls.key": []byte("placeholder")}})
		awaitAnswer(t, cluster, request, "Pending", "cannot be used")
		harness.Update(t, cluster, namespace, key.Name, func(secret *corev1.Secret) { secret.Data = key.Data })
		awaitSigned(t, cluster, request)
		if status := harness.Get[cmapi.CertificateRequest](t, cluster, namespace, "late").Status; !bytes.Equal(status.CA, status.Certificate) {
			t.Errorf("status.ca is not the certificate:\n%s", status.CA)
		}
		cluster.WaitEvent(t, "CertificateRequest", namespace, "late", "Warning BadConfig", "no subject")
	})

	t.Run("fails for another key", func(t *testing.T) {
		request, _ := harness.NewRequest(t, namespace, "other", issuer)
		_, key := harness.NewRequest(t, namespace, "other", issuer)
		cluster.Create(t, key, request)
		awaitAnswer(t, cluster, request, "Failed", "not the one in spec.request")
		cluster.WaitEvent(t, "CertificateRequest", namespace, "other", "Warning ErrorKeyMatch")
	})

	t.Run("fails without a Secret of its own namespace", func(t *testing.T) {
		for name, secret := range map[string]string{"unnamed": "", "foreign": neighbour + "/foreign"} {
			request, key := harness.NewRequest(t, namespace, name, issuer)
			key.Namespace, request.Annotations[cmapi.CertificateRequestPrivateKeyAnnotationKey] = neighbour, secret
			cluster.Create(t, key, request)
			awaitAnswer(t, cluster, request, "Failed", cmapi.CertificateRequestPrivateKeyAnnotationKey)
		}
	})

	t.Run("fails for a CSR with a bad signature", func(t *testing.T) {
		request, key := harness.NewRequest(t, namespace, "damaged", issuer)
		block, _ := pem.Decode(request.Spec.Request)
		block.Bytes[len(block.Bytes)-1] ^= 1
		request.Spec.Request = pem.EncodeToMemory(block)
		cluster.Create(t, key, request)
		awaitAnswer(t, cluster, request, "Failed", "bad signature")
	})
}

func TestRequestToAnACMEIssuerSaysWhyItWaits(t *testing.T) {
	t.Parallel()
	cluster := shared(t)
	namespace := cluster.Namespace(t)
	cluster.Apply(t, namespace, `{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: acme},
  spec: {acme: {server: "https://127.0.0.1:1", privateKeySecretRef: {name: account}}}}`)
	request, _ := harness.NewRequest(t, namespace, "app", cmmeta.IssuerReference{Name: "acme"})
	cluster.Create(t, request)
	awaitAnswer(t, cluster, request, "Pending", "need cert-manager")
}

func TestRequestWaitsForADecision(t *testing.T) {
	t.Parallel()
	cluster := requestCluster(t)
	namespace := cluster.Namespace(t)
	cluster.Apply(t, namespace, `{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: $NAMESPACE}, spec: {selfSigned: {}}}`)
	for name, issuer := range map[string]cmmeta.IssuerReference{
		"built-in": {Kind: "ClusterIssuer", Name: namespace},
		"certlet":  {Group: certletv1.Group, Kind: certletv1.ClusterIssuerKind, Name: certletv1.DefaultIssuerName},
	} {
		approved, key := harness.NewRequest(t, namespace, name+"-approved", issuer)
		denied, _ := harness.NewRequest(t, namespace, name+"-denied", issuer)
		cluster.Create(t, key, approved, denied)
		for _, request := range []*cmapi.CertificateRequest{approved, denied} {
			cluster.WaitEvent(t, "CertificateRequest", namespace, request.Name, "Normal WaitingForApproval", "--approve-signers")
			harness.Must(t, cluster.CertletWrites(t).To("certificaterequests", namespace, request.Name).AtMost(0))
		}
		cluster.DecideRequest(t, namespace, approved.Name, cmapi.CertificateRequestConditionApproved)
		cluster.DecideRequest(t, namespace, denied.Name, cmapi.CertificateRequestConditionDenied)
		awaitSigned(t, cluster, approved)
		awaitAnswer(t, cluster, denied, "Denied", "")
	}
}

func TestRequestThatCertletCannotApproveSaysWhy(t *testing.T) {
	t.Parallel()
	cluster := requestCluster(t)
	namespace := cluster.Namespace(t)
	cases := []struct{ kind, name, event string }{
		{"VendorClusterIssuer", "unlisted", "Normal WaitingForApproval"},
		{"VendorClusterIssuer", "listed", "Warning ApprovalRefused"}, // RBAC does not follow the flag
		{"VendorIsuer", "misspelt", "Warning IssuerNotFound"},
	}
	for _, tc := range cases {
		request, _ := harness.NewRequest(t, namespace, tc.name, cmmeta.IssuerReference{Group: "vendor.test", Kind: tc.kind, Name: tc.name})
		cluster.Create(t, request)
	}
	for _, tc := range cases {
		cluster.WaitEvent(t, "CertificateRequest", namespace, tc.name, tc.event)
		if conditions := harness.Get[cmapi.CertificateRequest](t, cluster, namespace, tc.name).Status.Conditions; len(conditions) > 0 {
			t.Errorf("%s has the conditions %+v", tc.name, conditions)
		}
	}
}
