package tlssecret

import (
	"encoding/json"
	"time"
)

// Issuance records what a certificate was issued for. It stands in for the
// CertificateRequest that the direct path does not make. Its JSON form is a
// stored format.
type Issuance struct {
	// Serial ties the record to one certificate.
	Serial   string `json:"serial"`
	Revision int    `json:"revision,omitempty"`
	// SpecDigest is a hash of the spec that the certificate was issued for.
	SpecDigest string `json:"asked"`
	// Signed is zero for a certificate that certlet found in place.
	Signed time.Time `json:"signed,omitzero"`
}

func parseIssuance(annotation string) *Issuance {
	var i Issuance
	if json.Unmarshal([]byte(annotation), &i) != nil || i.Serial == "" {
		return nil
	}
	return &i
}

func (i *Issuance) annotation() string {
	if i == nil {
		return ""
	}
	text, _ := json.Marshal(i) // fails only for a year past 9999
	return string(text)
}
