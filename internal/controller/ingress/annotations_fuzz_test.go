package ingress

import (
	"encoding/json"
	"strings"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
)

// An annotation is refused by name, or gives a spec that the cache can read back.
func FuzzTemplate(f *testing.F) {
	f.Add(cmapi.DurationAnnotationKey, "90d")
	f.Add(cmapi.RenewBeforeAnnotationKey, "-2562047h47m16.854775808s")
	f.Add(cmapi.RevisionHistoryLimitAnnotationKey, "4294967297")
	f.Add(cmapi.PrivateKeySizeAnnotationKey, "384")
	f.Add(cmapi.AltNamesAnnotationKey, " a.example,, b.example")
	f.Add(cmapi.SubjectOrganizationsAnnotationKey, `"Shop, Inc.",`+"\n\"")
	f.Add(cmapi.IngressSecretTemplate, `{"labels": {"team": "shop"}} {}`)
	f.Fuzz(func(t *testing.T, key, value string) {
		spec, err := template(map[string]string{key: value}, cmmeta.IssuerReference{Name: "default"})
		if err != nil {
			if !strings.Contains(err.Error(), key) {
				t.Errorf("the error %q does not name %s", err, key)
			}
			return
		}
		stored, err := json.Marshal(spec)
		if err == nil {
			err = json.Unmarshal(stored, &spec)
		}
		if err != nil {
			t.Errorf("%s=%q gives a spec that cannot be stored and read: %v", key, value, err)
		}
	})
}
