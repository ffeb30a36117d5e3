package certimport

import (
	"errors"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/tlssecret"
)

// newImport returns an import with the given annotations set to "true".
func newImport(uid types.UID, annotations ...string) *certletv1.CertificateImport {
	imp := &certletv1.CertificateImport{ObjectMeta: metav1.ObjectMeta{Name: "shop", UID: uid}, Spec: certletv1.CertificateImportSpec{SecretName: "tls"}}
	for _, key := range annotations {
		metav1.SetMetaDataAnnotation(&imp.ObjectMeta, key, "true")
	}
	return imp
}

func TestWithoutKey(t *testing.T) {
	secret := tlssecret.WithImport(nil, newImport("1"), "id", filesOf(leaf))
	if got := withoutKey(errors.New("denied: "+string(leaf.KeyPEM())), secret); !strings.Contains(got, "withheld") {
		t.Errorf("got %q", got)
	}
	if got := withoutKey(errors.New("exceeded quota"), secret); got != "exceeded quota" {
		t.Errorf("got %q", got)
	}
}
