//go:build stress

package stress

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/acm/acmtest"
	"github.com/certlet/certlet/test/harness"
)

func TestImportsRestartWithinTheQuota(t *testing.T) {
	t.Parallel()
	const teams, importsEach = 10, 4
	c, aws := startWithAWS(t)
	account, ca := aws.NewAccount(), acmtest.NewCA()
	account.FullPages()

	var imports []*certletv1.CertificateImport
	for range teams {
		namespace := c.Namespace(t)
		c.Create(t, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "aws"}, Data: account.Credentials()})
		for range importsEach {
			name := fmt.Sprintf("shop-%d.example.com", len(imports))
			account.Add(acmtest.Certificate{Issued: ca.Issue(name, 24*time.Hour)})
			imp := harness.NewImport(namespace, name, certletv1.ACMSource{
				DomainName: name, Region: acmtest.Region, CredentialsSecretRef: &certletv1.CredentialsSecretRef{Name: "aws"},
			})
			imp.Spec.RefreshInterval = nil
			imports = append(imports, imp)
		}
	}
	for _, imp := range imports {
		c.Create(t, imp)
	}
	for _, imp := range imports {
		c.WaitImport(t, imp.Namespace, imp.Name, "Synced")
	}

	c.Certlet.Stop(t)
	for operation, perSecond := range map[string]int{acmtest.List: 8, acmtest.Describe: 10, acmtest.Get: 10} {
		account.Limit(operation, perSecond)
	}
	restart := time.Now()
	c.Certlet.Start(t)
	harness.Eventually(t, "a good poll of each import", func() error {
		if polled := strings.Count(c.Certlet.Metrics(t), "certlet_import_last_poll_timestamp_seconds{"); polled < len(imports) {
			return fmt.Errorf("%d of %d so far", polled, len(imports))
		}
		return nil
	})

	// An import cannot have been unready, however briefly, without a write.
	statusWrites := c.CertletWrites(t).Since(restart).Where(func(w harness.Write) bool { return w.Resource == "certificateimports" })
	if len(statusWrites) > 0 {
		t.Errorf("%d writes of an import's status, want none", len(statusWrites))
	}
	if refused := account.OverQuota(); refused > 0 {
		t.Errorf("AWS throttled %d calls, want none", refused)
	}
	if exports := account.Count(acmtest.Export); exports != len(imports) {
		t.Errorf("%d exports, want one for each of the %d imports", exports, len(imports))
	}
}
