package companion

import (
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"k8s.io/apimachinery/pkg/api/equality"
)

// What each companion means is tested where it is used, with an Ingress.
func TestUndoRestoresTheDefaultsAndNothingElse(t *testing.T) {
	defaults := &spec{Usages: []cmapi.KeyUsage{cmapi.UsageServerAuth}, PrivateKey: &cmapi.CertificatePrivateKey{Algorithm: cmapi.ECDSAKeyAlgorithm}}
	before := defaults.DeepCopy()
	before.URIs, before.SecretTemplate = []string{"spiffe://shop"}, &cmapi.CertificateSecretTemplate{Labels: map[string]string{"policy": "kept"}}
	samples := Set{
		cmapi.DurationAnnotationKey: "2h", cmapi.RenewBeforeAnnotationKey: "1h",
		cmapi.IngressSecretTemplate: `{"labels": {"team": "shop"}, "annotations": {"note": "x"}}`,
	}
	for _, f := range fields {
		set, got := Set{f.key: "7"}, before.DeepCopy()
		if sample, ok := samples[f.key]; ok {
			set[f.key] = sample
		}
		if err := set.Apply(got); err != nil || equality.Semantic.DeepEqual(got, before) {
			t.Errorf("%s changes nothing: %v", f.key, err)
		}
		if set.Undo(got, defaults); !equality.Semantic.DeepEqual(got, before) {
			t.Errorf("%s leaves %+v", f.key, got)
		}
	}
}

func TestEmptyValueLeavesTheDefault(t *testing.T) {
	got := spec{Usages: []cmapi.KeyUsage{cmapi.UsageServerAuth}, PrivateKey: &cmapi.CertificatePrivateKey{Algorithm: cmapi.ECDSAKeyAlgorithm}}
	want := *got.DeepCopy()
	if err := (Set{cmapi.UsagesAnnotationKey: " ,", cmapi.PrivateKeyAlgorithmAnnotationKey: ""}).Apply(&got); err != nil || !equality.Semantic.DeepEqual(got, want) {
		t.Errorf("got %+v, and the error %v", got, err)
	}
}
