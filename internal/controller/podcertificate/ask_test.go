package podcertificate

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	certificatesv1 "k8s.io/api/certificates/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/signer"
)

func TestListOfServices(t *testing.T) {
	var many []string
	for i := range maxServices + 1 {
		many = append(many, fmt.Sprint("s", i))
	}
	for value, tc := range map[string]struct {
		want    []string
		refusal string
	}{
		"":                           {},
		" web ,db,,web,":             {want: []string{"web", "db"}},
		"web db":                     {refusal: `"web db"`},
		strings.Repeat("a", 64):      {refusal: "at most 63"},
		strings.Join(many[1:], ", "): {want: many[1:]},
		strings.Join(many, ","):      {refusal: "more than 64"},
	} {
		got, err := servicesIn(map[string]string{certletv1.ServicesAnnotation: value})
		if !slices.Equal(got, tc.want) || (err == nil) != (tc.refusal == "") || err != nil && !strings.Contains(err.Error(), tc.refusal) {
			t.Errorf("%q gives %q and %v, want %q and a refusal with %q", value, got, err, tc.want, tc.refusal)
		}
	}
}

func TestRequestThatNoIssuerCouldSign(t *testing.T) {
	for signerName, want := range map[string]string{
		"certletclusterissuers.certlet.dev/" + strings.Repeat("a.", 130) + "a": "can name no issuer",
		// A kubelet of the beta API sent its key in a field that v1 does not have.
		"certletclusterissuers.certlet.dev/default": "holds no key",
	} {
		_, err := askOf(&certificatesv1.PodCertificateRequest{Spec: certificatesv1.PodCertificateRequestSpec{SignerName: signerName}})
		if err == nil || signer.Classify(err) != signer.Permanent || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a denial with %q", err, want)
		}
	}
}
