package tlssecret

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"strings"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/test/harness"
)

// What certlet writes back to a Secret, a server can load, and the next pass leaves as it is. Each
// digit of a file stands for a PEM block, since a changed byte in one would only break its signature.
func FuzzSecretComesToRest(f *testing.F) {
	f.Add("9", "01", "2", `{"serial":"0a","revision":2}`, `{"requested":[{"fingerprint":"ab","until":"2041-03-08T11:00:00Z","announced":true}]}`)
	f.Add("\ufeff 9", "2 text\r\n10", "\ufeff4 3 2", "", `{"own":"AAEC"}`)
	f.Add("09", "01923", "32", `{"serial":"0a"}`, "null")
	root := harness.NewCA(f, "root", time.Hour)
	middle := harness.Sign(f, root, &x509.Certificate{
		Subject: pkix.Name{CommonName: "middle"}, NotBefore: root.Certificate.NotBefore, NotAfter: root.Certificate.NotAfter, IsCA: true, BasicConstraintsValid: true,
	})
	leaf := middle.Issue(f, "web.shop.svc")
	blocks := strings.NewReplacer("0", string(leaf.CertPEM), "1", string(middle.CertPEM), "2", string(root.CertPEM),
		"3", string(pki.PEM(root.Renewed(f, 2*time.Hour))), "4", string(harness.NewCA(f, "root", time.Hour).CertPEM), "9", string(leaf.KeyPEM))
	file := func(layout string) []byte { return []byte(blocks.Replace(layout[:min(len(layout), 64)])) }
	crt := new(cmapi.Certificate)

	f.Fuzz(func(t *testing.T, key, tlsCrt, caCrt, issuance, history string) {
		content := Read(&corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{certletv1.IssuanceAnnotation: issuance, certletv1.RootsAnnotation: history}},
			Data:       map[string][]byte{corev1.TLSPrivateKeyKey: file(key), corev1.TLSCertKey: file(tlsCrt), cmmeta.TLSCAKey: file(caCrt)},
		})
		if content.Err != nil {
			if key == "9" && tlsCrt == "01" {
				t.Errorf("a plain key pair is refused: %v", content.Err)
			}
			return
		}
		written := LayoutOf(crt, content, false)
		if _, err := tls.X509KeyPair(written.data[corev1.TLSCertKey], written.data[corev1.TLSPrivateKeyKey]); err != nil {
			t.Errorf("a server cannot load the files: %v", err)
		}
		next := Read(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Annotations: written.annotations}, Data: written.data})
		if next.Err != nil || LayoutOf(crt, next, false).Sum() != written.Sum() {
			t.Errorf("the next pass would write again, with the error %v", next.Err)
		}
	})
}
