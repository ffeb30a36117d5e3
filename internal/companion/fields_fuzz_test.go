package companion

import (
	"strings"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"k8s.io/apimachinery/pkg/api/equality"
)

// A companion that changed a spec each time, or left something behind, would have its Certificate
// reissued for ever, or keep a name that nobody asks for.
func FuzzApplyAndUndo(f *testing.F) {
	for i := range fields {
		for _, seed := range []string{"7", "2h", ` a,,"b, c"`, `{"labels": {"team": "shop"}, "annotations": {"": null}}`} {
			f.Add(uint8(i), seed)
		}
	}
	defaults := &spec{Usages: []cmapi.KeyUsage{cmapi.UsageServerAuth}, PrivateKey: &cmapi.CertificatePrivateKey{Algorithm: cmapi.ECDSAKeyAlgorithm}}
	f.Fuzz(func(t *testing.T, which uint8, value string) {
		key := fields[int(which)%len(fields)].key
		set, got := Set{key: value}, defaults.DeepCopy()
		if err := set.Apply(got); err != nil && (!strings.Contains(err.Error(), key) || !equality.Semantic.DeepEqual(got, defaults)) {
			t.Errorf("%q is refused with %q, and leaves %+v", set, err, got)
		}
		once := got.DeepCopy()
		if _ = set.Apply(got); !equality.Semantic.DeepEqual(got, once) {
			t.Errorf("%q gives %+v, and a second time %+v", set, once, got)
		}
		if set.Undo(got, defaults); !equality.Semantic.DeepEqual(got, defaults) {
			t.Errorf("%q leaves %+v behind", set, got)
		}
	})
}
