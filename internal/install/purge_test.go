package install

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	certletv1 "github.com/certlet/certlet/api/v1"
)

func TestWhatAPurgeTakes(t *testing.T) {
	p := purge{going: map[types.UID]bool{"going": true}}
	for what, test := range map[string]struct {
		kind, name, mark string
		labelled         bool
		owners           []types.UID
		want             bool
	}{
		"a Certificate for an annotation": {"Certificate", "tls", "tls", true, []types.UID{"service"}, true},
		"one for an Ingress":              {"Certificate", "tls", "", true, []types.UID{"ingress"}, true},
		"a user's copy of one":            {"Certificate", "mine", "tls", true, nil, false},
		"one that a user took":            {"Certificate", "tls", "tls", false, nil, false},

		"the Secret of a generated Certificate": {"Secret", "tls", "tls", true, []types.UID{"going"}, true},
		"that of one that a user took":          {"Secret", "tls", "tls", true, []types.UID{"staying"}, false},
		"an adopted one with a second owner":    {"Secret", "tls", "tls", true, []types.UID{"going", "staying"}, false},
		"a replica in another namespace":        {"Secret", "tls", "tls", true, nil, false},
		"the request of a user's Certificate":   {"CertificateRequest", "tls-1", "tls", true, []types.UID{"staying"}, false},

		"a cluster CA":            {"Secret", "certlet-cluster-ca-default", "", true, nil, true},
		"a namespaced CA":         {"Secret", "certlet-ca-team", "", true, []types.UID{"staying"}, true},
		"a backup of a CA":        {"Secret", "ca-backup", "", true, nil, false},
		"a user's with that name": {"Secret", "certlet-ca-team", "", false, nil, false},

		"a workload's record":           {"ConfigMap", "certlet-restart-deployment-web", "", true, []types.UID{"staying"}, true},
		"a user's copy of a record":     {"ConfigMap", "web-record", "", true, nil, false},
		"a user's with a record's name": {"ConfigMap", "certlet-restart-deployment-web", "", false, nil, false},

		"the bundle of a user's issuer": {"ClusterTrustBundle", "certletclusterissuers.certlet.dev:staying:roots", "", true, []types.UID{"staying"}, true},
		"a user's copy of a bundle":     {"ClusterTrustBundle", "mine", "", true, []types.UID{"staying"}, false},

		"the default issuer":   {certletv1.ClusterIssuerKind, "default", "", true, nil, true},
		"a user's copy of it":  {certletv1.ClusterIssuerKind, "mine", "", true, nil, false},
		"a user's own default": {certletv1.ClusterIssuerKind, "default", "", false, nil, false},
	} {
		object := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: test.name}}
		if test.labelled {
			object.Labels = map[string]string{certletv1.ManagedByLabel: certletv1.ManagedBy}
		}
		if test.mark != "" {
			object.Annotations = map[string]string{certletv1.ServingSecretAnnotation: test.mark}
		}
		for _, uid := range test.owners {
			object.OwnerReferences = append(object.OwnerReferences, metav1.OwnerReference{UID: uid, Name: string(uid)})
		}
		if got := p.takes(test.kind, object); got != test.want {
			t.Errorf("%s: got %t, want %t", what, got, test.want)
		}
	}
}
