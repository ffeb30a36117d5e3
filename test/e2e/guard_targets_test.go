package e2e

import (
	"encoding/base64"
	"encoding/json"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/certlet/certlet/test/harness"
)

func caBundleField(bundle []byte) string {
	return `caBundle: "` + base64.StdEncoding.EncodeToString(bundle) + `"`
}

// caBundlesOf returns the caBundle of each webhook, or the only one of another kind.
func caBundlesOf(t harness.T, object *unstructured.Unstructured) []string {
	t.Helper()
	var typed struct {
		Webhooks []struct{ ClientConfig struct{ CABundle []byte } }
		Spec     struct {
			CABundle   []byte
			Conversion struct {
				Webhook struct{ ClientConfig struct{ CABundle []byte } }
			}
		}
	}
	text, err := object.MarshalJSON()
	harness.Must(t, err)
	harness.Must(t, json.Unmarshal(text, &typed))
	if !strings.HasSuffix(object.GetKind(), "WebhookConfiguration") {
		return []string{string(typed.Spec.CABundle) + string(typed.Spec.Conversion.Webhook.ClientConfig.CABundle)}
	}
	var bundles []string
	for _, webhook := range typed.Webhooks {
		bundles = append(bundles, string(webhook.ClientConfig.CABundle))
	}
	return bundles
}
