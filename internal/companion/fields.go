package companion

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmutil "github.com/cert-manager/cert-manager/pkg/util"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

type spec = cmapi.CertificateSpec

// field is one companion, and the part of a spec that it decides.
type field struct {
	key  string
	set  func(s *spec, text string) error
	undo func(s, defaults *spec, text string)
}

var fields = []field{
	at(cmapi.CommonNameAnnotationKey, word, func(s *spec) *string { return &s.CommonName }),
	at(cmapi.AltNamesAnnotationKey, list, func(s *spec) *[]string { return &s.DNSNames }),
	at(cmapi.IPSANAnnotationKey, list, func(s *spec) *[]string { return &s.IPAddresses }),
	at(cmapi.EmailsAnnotationKey, list, func(s *spec) *[]string { return &s.EmailAddresses }),
	at(cmapi.UsagesAnnotationKey, list, func(s *spec) *[]cmapi.KeyUsage { return &s.Usages }),

	at(cmapi.SubjectOrganizationsAnnotationKey, csv, func(s *spec) *[]string { return &part(&s.Subject).Organizations }),
	at(cmapi.SubjectOrganizationalUnitsAnnotationKey, csv, func(s *spec) *[]string { return &part(&s.Subject).OrganizationalUnits }),
	at(cmapi.SubjectCountriesAnnotationKey, csv, func(s *spec) *[]string { return &part(&s.Subject).Countries }),
	at(cmapi.SubjectProvincesAnnotationKey, csv, func(s *spec) *[]string { return &part(&s.Subject).Provinces }),
	at(cmapi.SubjectLocalitiesAnnotationKey, csv, func(s *spec) *[]string { return &part(&s.Subject).Localities }),
	at(cmapi.SubjectPostalCodesAnnotationKey, csv, func(s *spec) *[]string { return &part(&s.Subject).PostalCodes }),
	at(cmapi.SubjectStreetAddressesAnnotationKey, csv, func(s *spec) *[]string { return &part(&s.Subject).StreetAddresses }),
	at(cmapi.SubjectSerialNumberAnnotationKey, word, func(s *spec) *string { return &part(&s.Subject).SerialNumber }),

	at(cmapi.DurationAnnotationKey, duration, func(s *spec) **metav1.Duration { return &s.Duration }),
	at(cmapi.RenewBeforeAnnotationKey, duration, func(s *spec) **metav1.Duration { return &s.RenewBefore }),
	at(cmapi.RenewBeforePercentageAnnotationKey, number, func(s *spec) **int32 { return &s.RenewBeforePercentage }),
	at(cmapi.RevisionHistoryLimitAnnotationKey, number, func(s *spec) **int32 { return &s.RevisionHistoryLimit }),

	at(cmapi.PrivateKeyAlgorithmAnnotationKey, word, func(s *spec) *cmapi.PrivateKeyAlgorithm { return &part(&s.PrivateKey).Algorithm }),
	at(cmapi.PrivateKeyEncodingAnnotationKey, word, func(s *spec) *cmapi.PrivateKeyEncoding { return &part(&s.PrivateKey).Encoding }),
	at(cmapi.PrivateKeyRotationPolicyAnnotationKey, word, func(s *spec) *cmapi.PrivateKeyRotationPolicy { return &part(&s.PrivateKey).RotationPolicy }),
	at(cmapi.PrivateKeySizeAnnotationKey, bits, func(s *spec) *int { return &part(&s.PrivateKey).Size }),

	{cmapi.IngressSecretTemplate, addToTemplate, takeFromTemplate},
}

// at is a companion that decides one whole field. An empty value leaves the field as it is.
func at[T any](key string, parse func(string) (T, error), place func(*spec) *T) field {
	return field{
		key: key,
		set: func(s *spec, text string) error {
			value, err := parse(text)
			if err != nil {
				return unreadable(key, text, err)
			}
			if !isEmpty(value) {
				*place(s) = value
			}
			return nil
		},
		undo: func(s, defaults *spec, _ string) { *place(s) = *place(defaults) },
	}
}

// part returns an optional part of a spec, and first adds it if it is absent.
func part[T any](p **T) *T {
	if *p == nil {
		*p = new(T)
	}
	return *p
}

func unreadable(key, text string, want error) error {
	return fmt.Errorf("annotation %s: found %.100q, want %w", key, text, want)
}

// wanting replaces a parser's error by what it wants, which tells a user more.
func wanting(want string, err error) error {
	if err == nil {
		return nil
	}
	return errors.New(want)
}

func word[T ~string](text string) (T, error) { return T(text), nil }

func list[T ~string](text string) ([]T, error) { return Split[T](text), nil }

// Split reads an annotation that is a list. It splits at commas, and drops the space around each item.
func Split[T ~string](text string) []T {
	var items []T
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, T(item))
		}
	}
	return items
}

func csv(text string) ([]string, error) {
	items, err := cmutil.SplitWithEscapeCSV(text)
	return items, wanting("one line of CSV", err)
}

func duration(text string) (*metav1.Duration, error) {
	d, err := time.ParseDuration(text)
	return &metav1.Duration{Duration: d}, wanting("a duration such as 2160h", err)
}

func number(text string) (*int32, error) {
	n, err := strconv.ParseInt(text, 10, 32)
	return new(int32(n)), wanting("a whole number", err)
}

func bits(text string) (int, error) {
	n, err := strconv.Atoi(text)
	return n, wanting("a number of bits", err)
}

func secretTemplate(text string) (template cmapi.CertificateSecretTemplate, err error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if !json.Valid([]byte(text)) || decoder.Decode(&template) != nil {
		return template, errors.New(`JSON with "labels" and "annotations"`)
	}
	return template, nil
}

// addToTemplate keeps the entries that others have put in the template.
func addToTemplate(s *spec, text string) error {
	asked, err := secretTemplate(text)
	if err != nil {
		return unreadable(cmapi.IngressSecretTemplate, text, err)
	}
	template := part(&s.SecretTemplate)
	if len(asked.Labels) > 0 {
		template.Labels = labels.Merge(template.Labels, asked.Labels)
	}
	if len(asked.Annotations) > 0 {
		template.Annotations = labels.Merge(template.Annotations, asked.Annotations)
	}
	return nil
}

func takeFromTemplate(s, _ *spec, text string) {
	asked, _ := secretTemplate(text) // one that cannot be read has added nothing
	template := part(&s.SecretTemplate)
	maps.DeleteFunc(template.Labels, func(key, _ string) bool { return labels.Set(asked.Labels).Has(key) })
	maps.DeleteFunc(template.Annotations, func(key, _ string) bool { return labels.Set(asked.Annotations).Has(key) })
}
