package ingress

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	cmutil "github.com/cert-manager/cert-manager/pkg/util"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/certlet/certlet/internal/kube"
)

// asks reports whether an Ingress with these annotations wants Certificates.
func asks(annotations map[string]string) bool {
	_, issuer := annotations[cmapi.IngressIssuerNameAnnotationKey]
	_, clusterIssuer := annotations[cmapi.IngressClusterIssuerNameAnnotationKey]
	byDefault, _ := strconv.ParseBool(annotations[kube.DefaultIssuerAnnotation])
	return issuer || clusterIssuer || byDefault
}

// issuerRef overrides ref, the default, with what the annotations say.
func issuerRef(annotations map[string]string, ref cmmeta.IssuerReference) (cmmeta.IssuerReference, error) {
	if name, ok := annotations[cmapi.IngressClusterIssuerNameAnnotationKey]; ok {
		ref.Name, ref.Kind = name, cmapi.ClusterIssuerKind
		for _, other := range []string{cmapi.IngressIssuerNameAnnotationKey, cmapi.IssuerKindAnnotationKey, cmapi.IssuerGroupAnnotationKey} {
			if _, both := annotations[other]; both {
				return ref, fmt.Errorf("annotation %s excludes %s; for another kind of issuer use %s in its place",
					cmapi.IngressClusterIssuerNameAnnotationKey, other, cmapi.IngressIssuerNameAnnotationKey)
			}
		}
	}
	if name, ok := annotations[cmapi.IngressIssuerNameAnnotationKey]; ok {
		ref.Name, ref.Kind = name, cmapi.IssuerKind
	}
	if kind, ok := annotations[cmapi.IssuerKindAnnotationKey]; ok {
		ref.Kind = kind
	}
	if group, ok := annotations[cmapi.IssuerGroupAnnotationKey]; ok {
		ref.Group = group
	}
	if ref.Name == "" {
		return ref, fmt.Errorf("it names no issuer; set annotation %s or %s, or give certlet --default-issuer-name",
			cmapi.IngressIssuerNameAnnotationKey, cmapi.IngressClusterIssuerNameAnnotationKey)
	}
	return ref, nil
}

// template is what the annotations ask of each of the Ingress's Certificates.
// Only their syntax is checked here: the values are judged as a spec.
func template(annotations map[string]string, defaultIssuer cmmeta.IssuerReference) (cmapi.CertificateSpec, error) {
	ref, err := issuerRef(annotations, defaultIssuer)
	if err != nil {
		return cmapi.CertificateSpec{}, err
	}
	r := &reader{annotations: annotations}
	spec := cmapi.CertificateSpec{
		IssuerRef:      ref,
		CommonName:     annotations[cmapi.CommonNameAnnotationKey],
		DNSNames:       list[string](annotations[cmapi.AltNamesAnnotationKey]),
		IPAddresses:    list[string](annotations[cmapi.IPSANAnnotationKey]),
		EmailAddresses: list[string](annotations[cmapi.EmailsAnnotationKey]),
		Usages:         list[cmapi.KeyUsage](annotations[cmapi.UsagesAnnotationKey]),
		Subject: unlessEmpty(cmapi.X509Subject{
			Organizations:       r.csv(cmapi.SubjectOrganizationsAnnotationKey),
			OrganizationalUnits: r.csv(cmapi.SubjectOrganizationalUnitsAnnotationKey),
			Countries:           r.csv(cmapi.SubjectCountriesAnnotationKey),
			Provinces:           r.csv(cmapi.SubjectProvincesAnnotationKey),
			Localities:          r.csv(cmapi.SubjectLocalitiesAnnotationKey),
			PostalCodes:         r.csv(cmapi.SubjectPostalCodesAnnotationKey),
			StreetAddresses:     r.csv(cmapi.SubjectStreetAddressesAnnotationKey),
			SerialNumber:        annotations[cmapi.SubjectSerialNumberAnnotationKey],
		}),
		Duration:              r.duration(cmapi.DurationAnnotationKey),
		RenewBefore:           r.duration(cmapi.RenewBeforeAnnotationKey),
		RenewBeforePercentage: r.number(cmapi.RenewBeforePercentageAnnotationKey),
		RevisionHistoryLimit:  r.number(cmapi.RevisionHistoryLimitAnnotationKey),
		PrivateKey: unlessEmpty(cmapi.CertificatePrivateKey{
			Algorithm:      cmapi.PrivateKeyAlgorithm(annotations[cmapi.PrivateKeyAlgorithmAnnotationKey]),
			Encoding:       cmapi.PrivateKeyEncoding(annotations[cmapi.PrivateKeyEncodingAnnotationKey]),
			RotationPolicy: cmapi.PrivateKeyRotationPolicy(annotations[cmapi.PrivateKeyRotationPolicyAnnotationKey]),
			Size:           read(r, cmapi.PrivateKeySizeAnnotationKey, "a number of bits", strconv.Atoi),
		}),
		SecretTemplate: unlessEmpty(read(r, cmapi.IngressSecretTemplate, `JSON with "labels" and "annotations"`, parseSecretTemplate)),
	}
	if spec.Usages == nil {
		spec.Usages = cmapi.DefaultKeyUsages()
	}
	return spec, r.err
}

// reader parses annotations, and keeps the first error.
type reader struct {
	annotations map[string]string
	err         error
}

// read returns the zero value if the annotation is absent.
func read[T any](r *reader, key, want string, parse func(string) (T, error)) (value T) {
	text, ok := r.annotations[key]
	if !ok {
		return value
	}
	value, err := parse(text)
	if err != nil && r.err == nil {
		r.err = fmt.Errorf("annotation %s: found %.100q, want %s", key, text, want)
	}
	return value
}

func (r *reader) csv(key string) []string {
	return read(r, key, "one line of CSV", cmutil.SplitWithEscapeCSV)
}

func (r *reader) duration(key string) *metav1.Duration {
	return read(r, key, "a duration such as 2160h", func(text string) (*metav1.Duration, error) {
		d, err := time.ParseDuration(text)
		return &metav1.Duration{Duration: d}, err
	})
}

func (r *reader) number(key string) *int32 {
	return read(r, key, "a whole number", func(text string) (*int32, error) {
		n, err := strconv.ParseInt(text, 10, 32)
		return new(int32(n)), err
	})
}

func parseSecretTemplate(text string) (template cmapi.CertificateSecretTemplate, err error) {
	if !json.Valid([]byte(text)) {
		return template, errors.New("not one JSON value")
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&template)
	return template, err
}

// list splits at commas, and drops the space around each item.
func list[T ~string](text string) []T {
	var items []T
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, T(item))
		}
	}
	return items
}

func unlessEmpty[T any](value T) *T {
	var empty T
	if equality.Semantic.DeepEqual(value, empty) {
		return nil
	}
	return &value
}
