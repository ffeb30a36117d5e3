package inject

import (
	"strings"
	"testing"

	"github.com/certlet/certlet/internal/problem"
)

func FuzzParseReference(f *testing.F) {
	for _, seed := range []string{"shop/tls", "tls", "/tls", "shop/", "shop/../other/tls", "$(CERTIFICATE_NAMESPACE)/%s"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		key, err := parseReference("annotation", value)
		if err != nil && problem.From(err) == nil {
			t.Errorf("%q is refused with %v, which no user would see", value, err)
		}
		if err == nil && (key.String() != value || key.Namespace == "" || key.Name == "" || strings.Count(value, "/") != 1) {
			t.Errorf("%q is read as %#v", value, key)
		}
	})
}
