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

	certletv1 "github.com/certlet/certlet/api/v1"
)

// record stands in for the CertificateRequest that the direct path does not
// make. Its JSON form is a stored format.
type record struct {
	// Serial ties the record to one certificate.
	Serial   string `json:"serial"`
	Revision int    `json:"revision,omitempty"`
	// Asked sums up the spec that the certificate answers.
	Asked string `json:"asked"`
	// Signed is zero for a certificate that certlet found in place.
	Signed time.Time `json:"signed,omitzero"`
}

func readRecord(annotations map[string]string) *record {
	var r record
	if json.Unmarshal([]byte(annotations[certletv1.IssuanceAnnotation]), &r) != nil || r.Serial == "" {
		return nil
	}
	return &r
}

func (r *record) annotation() string {
	if r == nil {
		return ""
	}
	text, _ := json.Marshal(r) // fails only for a year past 9999
	return string(text)
}

// specDigest sums up the parts of a spec that shape a certificate but cannot be
// read back from it for certain, since an issuer may answer with other values.
//
// The sum of a given spec must never change, or an upgrade reissues every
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
