package tlssecret

import (
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"maps"
	"slices"
	"strings"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	cmutil "github.com/cert-manager/cert-manager/pkg/util"
	cmpki "github.com/cert-manager/cert-manager/pkg/util/pki"
	corev1 "k8s.io/api/core/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
)

// Layout is the part of a Certificate's Secret that certlet applies.
type Layout struct {
	crt     *cmapi.Certificate
	content Content

	labels, annotations map[string]string
	// data has nil for a keystore that has yet to be encoded. Keystores differ
	// at each encoding, so only their presence is compared.
	data  map[string][]byte
	owned bool
}

// LayoutOf returns the fields that crt's Secret should have to hold c. ownerRefs is
// --enable-certificate-owner-ref: it gives the Secret an owner reference to crt even
// without certlet.dev/delete-secret.
func LayoutOf(crt *cmapi.Certificate, c Content, ownerRefs bool) Layout {
	l := Layout{
		crt: crt, content: c, labels: map[string]string{}, annotations: map[string]string{},
		data:  map[string][]byte{corev1.TLSPrivateKeyKey: c.KeyPEM, corev1.TLSCertKey: c.CertPEM},
		owned: ownerRefs || GoesWith(crt),
	}
	if template := crt.Spec.SecretTemplate; template != nil {
		maps.Copy(l.labels, template.Labels)
		maps.Copy(l.annotations, template.Annotations)
	}
	l.labels[cmapi.PartOfCertManagerControllerLabelKey] = "true"
	l.annotate(c)

	if len(c.CAPEM) > 0 {
		l.data[cmmeta.TLSCAKey] = c.CAPEM
	}
	for _, format := range crt.Spec.AdditionalOutputFormats {
		switch format.Type {
		case cmapi.CertificateOutputFormatDER:
			if block, _ := pem.Decode(c.KeyPEM); block != nil {
				l.data[cmapi.CertificateOutputFormatDERKey] = block.Bytes
			}
		case cmapi.CertificateOutputFormatCombinedPEM:
			l.data[cmapi.CertificateOutputFormatCombinedPEMKey] = slices.Concat(c.KeyPEM, []byte("\n"), c.CertPEM)
		}
	}
	for _, store := range keystoresOf(crt) {
		l.data[store.keysFile] = nil
		if len(c.CAs) > 0 {
			l.data[store.trustFile] = nil
		}
	}
	return l
}

func (l Layout) annotate(c Content) {
	leaf := c.Chain.Leaf()
	maps.Copy(l.annotations, map[string]string{
		cmapi.CertificateNameKey:      c.Certificate,
		cmapi.CommonNameAnnotationKey: leaf.Subject.CommonName,
		cmapi.AltNamesAnnotationKey:   csv(leaf.DNSNames),
		cmapi.IPSANAnnotationKey:      csv(cmpki.IPAddressesToString(leaf.IPAddresses)),
		cmapi.URISANAnnotationKey:     csv(cmpki.URLsToString(leaf.URIs)),
	})
	if c.Issuer != (cmmeta.IssuerReference{}) {
		l.annotations[cmapi.IssuerNameAnnotationKey] = c.Issuer.Name
		l.annotations[cmapi.IssuerKindAnnotationKey] = c.Issuer.Kind
		l.annotations[cmapi.IssuerGroupAnnotationKey] = c.Issuer.Group
	}
	for key, value := range map[string]string{
		cmapi.EmailsAnnotationKey:                     csv(leaf.EmailAddresses),
		cmapi.SubjectOrganizationsAnnotationKey:       csv(leaf.Subject.Organization),
		cmapi.SubjectOrganizationalUnitsAnnotationKey: csv(leaf.Subject.OrganizationalUnit),
		cmapi.SubjectCountriesAnnotationKey:           csv(leaf.Subject.Country),
		cmapi.SubjectProvincesAnnotationKey:           csv(leaf.Subject.Province),
		cmapi.SubjectLocalitiesAnnotationKey:          csv(leaf.Subject.Locality),
		cmapi.SubjectStreetAddressesAnnotationKey:     csv(leaf.Subject.StreetAddress),
		cmapi.SubjectPostalCodesAnnotationKey:         csv(leaf.Subject.PostalCode),
		cmapi.SubjectSerialNumberAnnotationKey:        leaf.Subject.SerialNumber,
		certletv1.IssuanceAnnotation:                  c.Issuance.annotation(),
		certletv1.RootsAnnotation:                     c.History.Annotation(),
	} {
		delete(l.annotations, key) // spec.secretTemplate may not set these keys
		if value != "" {
			l.annotations[key] = value
		}
	}
}

func csv(items []string) string {
	if !slices.ContainsFunc(items, func(item string) bool { return strings.ContainsAny(item, ",\"\\ \t\r\n") }) {
		return strings.Join(items, ",")
	}
	text, _ := cmutil.JoinWithEscapeCSV(items) // fails only if memory cannot be written to
	return text
}

// Sum hashes the layout. Call it before Encode, since keystores differ at each encoding.
func (l Layout) Sum() [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %q %t", l.labels, l.annotations, l.data, l.owned))
}
