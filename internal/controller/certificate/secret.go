package certificate

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
)

// secretManager is cert-manager's own field manager. Under any other, neither
// program could remove what the other had applied.
const secretManager = "cert-manager-certificates-issuing"

// layout is the part of a Secret that certlet applies.
type layout struct {
	labels, annotations map[string]string
	// data has nil for a keystore that has yet to be encoded. Keystores differ
	// at each encoding, so only their presence is compared.
	data  map[string][]byte
	owned bool
}

func layoutOf(crt *cmapi.Certificate, c content, ownerRefs bool) layout {
	l := layout{
		labels: map[string]string{}, annotations: map[string]string{},
		data:  map[string][]byte{corev1.TLSPrivateKeyKey: c.keyPEM, corev1.TLSCertKey: c.certPEM},
		owned: ownerRefs || crt.Annotations[certletv1.DeleteSecretAnnotation] == "true",
	}
	if template := crt.Spec.SecretTemplate; template != nil {
		maps.Copy(l.labels, template.Labels)
		maps.Copy(l.annotations, template.Annotations)
	}
	l.labels[cmapi.PartOfCertManagerControllerLabelKey] = "true"
	l.annotate(c)

	if len(c.caPEM) > 0 {
		l.data[cmmeta.TLSCAKey] = c.caPEM
	}
	for _, format := range crt.Spec.AdditionalOutputFormats {
		switch format.Type {
		case cmapi.CertificateOutputFormatDER:
			if block, _ := pem.Decode(c.keyPEM); block != nil {
				l.data[cmapi.CertificateOutputFormatDERKey] = block.Bytes
			}
		case cmapi.CertificateOutputFormatCombinedPEM:
			l.data[cmapi.CertificateOutputFormatCombinedPEMKey] = slices.Concat(c.keyPEM, []byte("\n"), c.certPEM)
		}
	}
	for _, store := range keystoresOf(crt) {
		l.data[store.keysFile] = nil
		if len(c.cas) > 0 {
			l.data[store.trustFile] = nil
		}
	}
	return l
}

func (l layout) annotate(c content) {
	leaf := c.chain.Leaf()
	maps.Copy(l.annotations, map[string]string{
		cmapi.CertificateNameKey:      c.owner,
		cmapi.CommonNameAnnotationKey: leaf.Subject.CommonName,
		cmapi.AltNamesAnnotationKey:   csv(leaf.DNSNames),
		cmapi.IPSANAnnotationKey:      csv(cmpki.IPAddressesToString(leaf.IPAddresses)),
		cmapi.URISANAnnotationKey:     csv(cmpki.URLsToString(leaf.URIs)),
	})
	if c.issuer != (cmmeta.IssuerReference{}) {
		l.annotations[cmapi.IssuerNameAnnotationKey] = c.issuer.Name
		l.annotations[cmapi.IssuerKindAnnotationKey] = c.issuer.Kind
		l.annotations[cmapi.IssuerGroupAnnotationKey] = c.issuer.Group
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
		certletv1.IssuanceAnnotation:                  c.record.annotation(),
		certletv1.RootsAnnotation:                     c.history.Annotation(),
	} {
		delete(l.annotations, key) // a template cannot supply one either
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

// sum is the same for equal layouts, until their keystores are encoded.
func (l layout) sum() [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %q %t", l.labels, l.annotations, l.data, l.owned))
}

// appliedTo reports whether applying the layout would change nothing: secret
// has all of it, and nothing that an earlier apply left.
func (l layout) appliedTo(secret *corev1.Secret, crt *cmapi.Certificate) bool {
	if secret == nil {
		return false
	}
	applied := appliedFields(secret)
	same := func(a, b string) bool { return a == b }
	sameData := func(wanted, current []byte) bool {
		return wanted == nil && len(current) > 0 || wanted != nil && bytes.Equal(wanted, current)
	}
	owners := applied.Metadata.OwnerReferences
	_, ownedByThis := owners[`k:{"uid":"`+string(crt.UID)+`"}`]
	return matches(l.labels, secret.Labels, applied.Metadata.Labels, same) &&
		matches(l.annotations, secret.Annotations, applied.Metadata.Annotations, same) &&
		matches(l.data, secret.Data, applied.Data, sameData) &&
		(l.owned && ownedByThis && owners.size() == 1 || !l.owned && owners.size() == 0)
}

func matches[V any](wanted, current map[string]V, applied fieldSet, same func(wanted, held V) bool) bool {
	for key, value := range wanted {
		_, ours := applied["f:"+key]
		if found, ok := current[key]; !ok || !ours || !same(value, found) {
			return false
		}
	}
	return applied.size() == len(wanted)
}

// fieldSet is one level of a managedFields entry.
type fieldSet map[string]struct{}

func (f fieldSet) size() int {
	if _, itself := f["."]; itself {
		return len(f) - 1
	}
	return len(f)
}

type secretFields struct {
	Data     fieldSet `json:"f:data"`
	Metadata struct {
		Labels          fieldSet `json:"f:labels"`
		Annotations     fieldSet `json:"f:annotations"`
		OwnerReferences fieldSet `json:"f:ownerReferences"`
	} `json:"f:metadata"`
}

func appliedFields(secret *corev1.Secret) secretFields {
	var fields secretFields
	for _, entry := range secret.ManagedFields {
		if entry.Manager == secretManager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.FieldsV1 != nil {
			_ = json.NewDecoder(entry.FieldsV1.GetRawReader()).Decode(&fields) // what cannot be read is applied again
		}
	}
	return fields
}

// configuration turns a layout whose keystores are encoded into an apply over
// current, which may be nil.
func (l layout) configuration(crt *cmapi.Certificate, current *corev1.Secret) *corev1ac.SecretApplyConfiguration {
	secret := corev1ac.Secret(crt.Spec.SecretName, crt.Namespace).
		WithLabels(l.labels).WithAnnotations(l.annotations).WithData(l.data).WithType(corev1.SecretTypeTLS)
	controller := true
	if current != nil {
		secret.WithType(current.Type) // it cannot change
		// An object can have only one controller.
		other := metav1.GetControllerOfNoCopy(current)
		controller = other == nil || other.UID == crt.UID
	}
	if l.owned {
		secret.WithOwnerReferences(ownerReference(crt).WithController(controller))
	}
	return secret
}

// ownerReference does not block its owner's deletion. Where the API server checks
// the right to do so, it refuses that for up to 30 s after a CRD is created.
func ownerReference(crt *cmapi.Certificate) *metav1ac.OwnerReferenceApplyConfiguration {
	return metav1ac.OwnerReference().
		WithAPIVersion(cmapi.SchemeGroupVersion.String()).WithKind(cmapi.CertificateKind).
		WithName(crt.Name).WithUID(crt.UID).WithController(true)
}
