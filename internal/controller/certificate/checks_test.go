package certificate

import (
	"crypto/x509"
	"math/big"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/tlssecret"
)

func TestCertificateThatIsDueAtOnceIsNotRenewedAtOnce(t *testing.T) {
	end := time.Date(2041, 3, 7, 11, 0, 0, 0, time.UTC)
	leaf := &x509.Certificate{SerialNumber: big.NewInt(1), NotBefore: end.AddDate(0, 0, -90), NotAfter: end}
	// As if the issuer had backdated it by most of its life.
	issuance := &tlssecret.Issuance{Serial: pki.Serial(leaf), Signed: end.Add(-3 * time.Hour)}
	at, err := renewalTime(tlssecret.Content{Chain: pki.Chain{leaf}, Issuance: issuance}, new(cmapi.CertificateSpec))
	if got := at.Sub(issuance.Signed); err != nil || got < 2*time.Hour || got > 2*time.Hour+time.Second {
		t.Errorf("it is renewed %s after it was signed (%v), want two thirds of the 3h that it had left", got, err)
	}
}
