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

// template is what the annotations ask of each of the Ingress's Certificates. Only their
// syntax is checked here: decide validates the values as part of each Certificate's
// spec.
func template(annotations map[string]string, defaultIssuer cmmeta.IssuerReference) (cmapi.CertificateSpec, error) {
	ref, err := issuerRef(annotations, defaultIssuer)
	if err != nil {
		return cmapi.CertificateSpec{}, err
	}
	p := &parser{annotations: annotations}
	spec := cmapi.CertificateSpec{
		IssuerRef:      ref,
		CommonName:     annotations[cmapi.CommonNameAnnotationKey],
		DNSNames:       list[string](annotations[cmapi.AltNamesAnnotationKey]),
		IPAddresses:    list[string](annotations[cmapi.IPSANAnnotationKey]),
		EmailAddresses: list[string](annotations[cmapi.EmailsAnnotationKey]),
		Usages:         list[cmapi.KeyUsage](annotations[cmapi.UsagesAnnotationKey]),
		Subject: unlessEmpty(cmapi.X509Subject{
			Organizations:       p.csv(cmapi.SubjectOrganizationsAnnotationKey),
			OrganizationalUnits: p.csv(cmapi.SubjectOrganizationalUnitsAnnotationKey),
			Countries:           p.csv(cmapi.SubjectCountriesAnnotationKey),
			Provinces:           p.csv(cmapi.SubjectProvincesAnnotationKey),
			Localities:          p.csv(cmapi.SubjectLocalitiesAnnotationKey),
			PostalCodes:         p.csv(cmapi.SubjectPostalCodesAnnotationKey),
			StreetAddresses:     p.csv(cmapi.SubjectStreetAddressesAnnotationKey),
			SerialNumber:        annotations[cmapi.SubjectSerialNumberAnnotationKey],
		}),
		Duration:              p.duration(cmapi.DurationAnnotationKey),
		RenewBefore:           p.duration(cmapi.RenewBeforeAnnotationKey),
		RenewBeforePercentage: p.number(cmapi.RenewBeforePercentageAnnotationKey),
		RevisionHistoryLimit:  p.number(cmapi.RevisionHistoryLimitAnnotationKey),
		PrivateKey: unlessEmpty(cmapi.CertificatePrivateKey{
			Algorithm:      cmapi.PrivateKeyAlgorithm(annotations[cmapi.PrivateKeyAlgorithmAnnotationKey]),
			Encoding:       cmapi.PrivateKeyEncoding(annotations[cmapi.PrivateKeyEncodingAnnotationKey]),
			RotationPolicy: cmapi.PrivateKeyRotationPolicy(annotations[cmapi.PrivateKeyRotationPolicyAnnotationKey]),
			Size:           read(p, cmapi.PrivateKeySizeAnnotationKey, "a number of bits", strconv.Atoi),
		}),
		SecretTemplate: unlessEmpty(read(p, cmapi.IngressSecretTemplate, `JSON with "labels" and "annotations"`, parseSecretTemplate)),
	}
	if spec.Usages == nil {
		spec.Usages = cmapi.DefaultKeyUsages()
	}
	return spec, p.err
}

// parser parses annotations, and keeps the first error.
type parser struct {
	annotations map[string]string
	err         error
}

// read returns the zero value if the annotation is absent.
func read[T any](p *parser, key, want string, parse func(string) (T, error)) (value T) {
	text, ok := p.annotations[key]
	if !ok {
		return value
	}
	value, err := parse(text)
	if err != nil && p.err == nil {
		p.err = fmt.Errorf("annotation %s: found %.100q, want %s", key, text, want)
	}
	return value
}

func (p *parser) csv(key string) []string {
	return read(p, key, "one line of CSV", cmutil.SplitWithEscapeCSV)
}

func (p *parser) duration(key string) *metav1.Duration {
	return read(p, key, "a duration such as 2160h", func(text string) (*metav1.Duration, error) {
		d, err := time.ParseDuration(text)
		return &metav1.Duration{Duration: d}, err
	})
}

func (p *parser) number(key string) *int32 {
	return read(p, key, "a whole number", func(text string) (*int32, error) {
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
