package certificate

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"reflect"
	"slices"
	"time"

	apiutil "github.com/cert-manager/cert-manager/pkg/api/util"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
)

// specDigest hashes the parts of a spec that shape a certificate but cannot be read back
// from it for certain, since an issuer may answer with other values.
//
// The digest of a given spec must never change, or an upgrade reissues every
// certificate. A new field may be added only if it is left out when unset.
func specDigest(spec *cmapi.CertificateSpec) string {
	asked := struct {
		CommonName      string                 `json:"commonName,omitempty"`
		Subject         *cmapi.X509Subject     `json:"subject,omitempty"`
		LiteralSubject  string                 `json:"literalSubject,omitempty"`
		DNSNames        []string               `json:"dnsNames,omitempty"`
		OtherNames      []cmapi.OtherName      `json:"otherNames,omitempty"`
		IsCA            bool                   `json:"isCA,omitempty"`
		NameConstraints *cmapi.NameConstraints `json:"nameConstraints,omitempty"`
		Usages          []cmapi.KeyUsage       `json:"usages"`
		Duration        time.Duration          `json:"duration"`
	}{
		CommonName:      spec.CommonName,
		LiteralSubject:  spec.LiteralSubject,
		DNSNames:        sortedSet(spec.DNSNames),
		OtherNames:      spec.OtherNames,
		IsCA:            spec.IsCA,
		NameConstraints: spec.NameConstraints,
		Usages:          sortedSet(spec.Usages),
		Duration:        apiutil.DefaultCertDuration(spec.Duration),
	}
	if spec.Subject != nil && !reflect.ValueOf(*spec.Subject).IsZero() {
		asked.Subject = spec.Subject
	}
	if len(asked.Usages) == 0 {
		asked.Usages = sortedSet(cmapi.DefaultKeyUsages())
	}
	text, _ := json.Marshal(asked) // holds nothing that can fail
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:12])
}

func sortedSet[S ~string](items []S) []S {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}
