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
	// data lacks the keystores until Encode adds them.
	data  map[string][]byte
	owned bool
}

// LayoutOf returns the fields that crt's Secret should have to hold c. ownerRefs is
// --enable-certificate-owner-ref: it gives the Secret an owner reference to crt even
// without certlet.dev/delete-secret.
func LayoutOf(crt *cmapi.Certificate, c Content, ownerRefs bool) Layout {
	c.KeyPEM = keyAsAsked(crt, c)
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
	return l
}

// keyAsAsked returns c's key in the encoding that crt names, if it names one. A server that
// cannot load the other encoding should not have to wait for a renewal.
func keyAsAsked(crt *cmapi.Certificate, c Content) []byte {
	if crt.Spec.PrivateKey == nil || crt.Spec.PrivateKey.Encoding == "" {
		return c.KeyPEM
	}
	asked, err := cmpki.EncodePrivateKey(c.Key, crt.Spec.PrivateKey.Encoding)
	if err != nil || pemType(asked) == pemType(c.KeyPEM) {
		return c.KeyPEM
	}
	return asked
}

func pemType(text []byte) string {
	if block, _ := pem.Decode(text); block != nil {
		return block.Type
	}
	return ""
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
	optional := c.rootAnnotations()
	maps.Copy(optional, map[string]string{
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
	})
	for key, value := range optional {
		delete(l.annotations, key) // spec.secretTemplate may not set these keys
		if value != "" {
			l.annotations[key] = value
		}
	}
}

// Over returns the layout for a write over current, which may be nil. An apply leaves a field
// in place that another manager holds too, as after a restore or WriteDistrusts. So a root
// history that is to go is first emptied, which takes it from them.
func (l Layout) Over(current *corev1.Secret) Layout {
	l.annotations = maps.Clone(l.annotations)
	for _, key := range []string{certletv1.RootsAnnotation, certletv1.AnnouncementAnnotation} {
		if l.annotations[key] == "" && current != nil && current.Annotations[key] != "" {
			l.annotations[key] = ""
		}
	}
	return l
}

func csv(items []string) string {
	if !slices.ContainsFunc(items, func(item string) bool { return strings.ContainsAny(item, ",\"\\ \t\r\n") }) {
		return strings.Join(items, ",")
	}
	text, _ := cmutil.JoinWithEscapeCSV(items) // fails only if memory cannot be written to
	return text
}

// Sum hashes the layout. It leaves out the keystores, which differ at each encoding.
func (l Layout) Sum() [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %x %t", l.labels, l.annotations, l.data, l.owned))
}
