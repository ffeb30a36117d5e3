package target

import (
	"strings"
	"testing"

	"github.com/certlet/certlet/internal/objectref"
)

func FuzzParseReference(f *testing.F) {
	for _, seed := range []string{"shop/tls", "tls", "/tls", "shop/", "shop/../other/tls", "$(CERTIFICATE_NAMESPACE)/%s"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		injection := fromReference("annotation", value, objectref.SecretKind)
		key := injection.Origin.ObjectKey()
		if injection.Invalid == nil && (key.String() != value || key.Namespace == "" || key.Name == "" || strings.Count(value, "/") != 1) {
			t.Errorf("%q is read as %#v", value, key)
		}
	})
}
