package gather

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/certlet/certlet/internal/doctor"
	"github.com/certlet/certlet/test/harness"
)

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	harness.Must(t, yaml.UnmarshalStrict([]byte(text), &value))
	return value
}

func TestPublicPartPairsKeysOfAnyName(t *testing.T) {
	ca := harness.NewCA(t, "ca", time.Hour)
	leaf := ca.Issue(t, "hook")
	for name, c := range map[string]struct {
		data map[string][]byte
		want map[string]doctor.Pairing
	}{
		"odd names": {
			map[string][]byte{"cert": leaf.CertPEM, "key": leaf.KeyPEM, "ca": ca.CertPEM, "password": []byte("x")},
			map[string]doctor.Pairing{"cert": doctor.KeyMatches, "ca": doctor.KeyDiffers},
		},
		"one file": {map[string][]byte{"all.pem": slices.Concat(leaf.KeyPEM, leaf.CertPEM)}, map[string]doctor.Pairing{"all.pem": doctor.KeyMatches}},
		"with the CA's key": {
			map[string][]byte{"a": leaf.CertPEM, "b": leaf.KeyPEM, "c": ca.CertPEM, "d": ca.KeyPEM},
			map[string]doctor.Pairing{"a": doctor.KeyMatches, "c": doctor.KeyMatches},
		},
		"no key": {map[string][]byte{"tls.crt": leaf.CertPEM, "tls.key": nil}, map[string]doctor.Pairing{"tls.crt": doctor.NoKey}},
	} {
		got := map[string]doctor.Pairing{}
		for _, chain := range publicPart(&corev1.Secret{Data: c.data}).Chains {
			got[chain.Key] = chain.Pairing
		}
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestReadyEndpoints(t *testing.T) {
	endpointSlices := parse[[]discoveryv1.EndpointSlice](t, `
- metadata: {namespace: shop}
  ports: [{name: metrics, port: 8080}, {name: https, port: 9443}]
  endpoints:
  - {addresses: [192.0.2.1], targetRef: {kind: Pod, name: b}}
  - {addresses: [192.0.2.2], targetRef: {kind: Pod, name: a}, conditions: {ready: true}}
  - {addresses: [192.0.2.3], targetRef: {kind: Pod, name: unready}, conditions: {ready: false}}
  - {addresses: [192.0.2.4], targetRef: {kind: Pod, name: foreign, namespace: other}}
  - {addresses: [192.0.2.5], targetRef: {kind: Pod, name: ../secrets}}
- metadata: {namespace: shop}
  ports: [{name: https, port: 9443}]
  endpoints: [{addresses: ["2001:db8::1"], targetRef: {kind: Pod, name: b}}]
- metadata: {namespace: shop}
  ports: [{name: metrics, port: 8080}]
  endpoints: [{addresses: [192.0.2.6], targetRef: {kind: Pod, name: metrics-only}}]`)
	pods, addresses := readyEndpoints(endpointSlices, "https", "host")
	const want = "[{{shop a} 9443 host} {{shop b} 9443 host}] [192.0.2.4 192.0.2.5]"
	if got := fmt.Sprint(pods, addresses); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestDecodeRelease(t *testing.T) {
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	harness.Must(t, json.NewEncoder(zipper).Encode(map[string]string{"manifest": `---
kind: Other
spec: [not, an, object]
---
kind: ValidatingWebhookConfiguration
webhooks: [{name: empty, clientConfig: {caBundle: ""}}, {name: none, clientConfig: {}}]
---
kind: APIService
spec: {caBundle: Cg==}
---
kind: CustomResourceDefinition
spec: {conversion: {webhook: {clientConfig: {caBundle: Cg==}}}}
`}))
	harness.Must(t, zipper.Close())
	stored := base64.StdEncoding.AppendEncode(nil, zipped.Bytes())

	manifests, err := decodeRelease(stored)
	harness.Must(t, err)
	var got []map[string][]byte
	for _, m := range manifests {
		got = append(got, m.bundles())
	}
	if want := []map[string][]byte{{"empty": {}}, {"": {'\n'}}, {"": {'\n'}}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	for _, damaged := range [][]byte{nil, []byte("not base64"), stored[:len(stored)/2]} {
		if _, err := decodeRelease(damaged); err == nil {
			t.Errorf("%q decoded", damaged)
		}
	}
}

func TestBoundedGivesUpOnWorkThatIgnoresItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		_, err := bounded(t.Context(), podTimeout, func(context.Context) (handshake, error) {
			<-release
			return handshake{}, nil
		})
		if err == nil || !strings.Contains(err.Error(), "no answer within 10s") {
			t.Errorf("got %v", err)
		}
	})
}

func TestSecretsWriterIsTheNamedCertificateElseTheOldest(t *testing.T) {
	certificate := func(name, secretName string, created int64) doctor.Certificate {
		return doctor.Certificate{Certificate: &cmapi.Certificate{
			ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.Unix(created, 0)},
			Spec:       cmapi.CertificateSpec{SecretName: secretName},
		}}
	}
	certificates := []doctor.Certificate{certificate("a-newer", "tls", 3), certificate("older", "tls", 2), certificate("other", "other", 1)}
	for named, want := range map[string]string{"": "older", "gone": "older", "a-newer": "a-newer"} {
		secret := doctor.Secret{NamespacedName: client.ObjectKey{Name: "tls"}, CertificateName: named}
		if got := writerOf(secret, certificates).Name; got != want {
			t.Errorf("for a Secret that names %q the writer is %q, want %q", named, got, want)
		}
	}
}

func TestWhatAPodHasLoadedAndServes(t *testing.T) {
	pod := parse[corev1.Pod](t, `
metadata:
  namespace: shop
  name: web-5d4f-x
  labels: {app: web, pod-template-hash: 5d4f}
  ownerReferences: [{kind: ReplicaSet, name: web-5d4f, controller: true}]
spec:
  volumes: [{name: tls, secret: {secretName: tls}}, {name: roots, configMap: {name: roots}}]
  containers:
  - {name: server, ports: [{name: https, containerPort: 8443}], volumeMounts: [{name: tls}]}
  - {name: client, volumeMounts: [{name: tls, subPath: ca.crt}, {name: roots}]}
  - {name: waiting, volumeMounts: [{name: tls}]}
  - {name: unrelated}
status:
  containerStatuses:
  - {name: server, state: {running: {startedAt: "2041-01-02T00:00:00Z"}}}
  - {name: client, state: {running: {startedAt: "2041-01-01T00:00:00Z"}}}
  - {name: waiting, state: {waiting: {}}}
  - {name: unrelated, state: {running: {startedAt: "2041-01-01T00:00:00Z"}}}`)
	var got []string
	for _, l := range loadsOf(&pod) {
		got = append(got, fmt.Sprintf("%s day=%d presents=%t frozen=%t", l.Material, l.Started.UTC().Day(), l.Presents, l.Frozen))
	}
	want := []string{"Secret tls day=2 presents=true frozen=false", "Secret tls day=1 presents=false frozen=true", "ConfigMap roots day=1 presents=false frozen=false"}
	if !slices.Equal(got, want) {
		t.Errorf("got the loads %q, want %q", got, want)
	}
	services := parse[[]corev1.ServiceSpec](t, `
- {selector: {app: web}, ports: [{protocol: TCP, targetPort: https}, {protocol: TCP, targetPort: absent}, {protocol: UDP, targetPort: 53}]}
- {selector: {app: web}, ports: [{protocol: TCP, targetPort: 8443}, {protocol: TCP, targetPort: 8080}]}
- {selector: {app: other}, ports: [{protocol: TCP, targetPort: 1}]}
- {ports: [{protocol: TCP, targetPort: 2}]}`)
	if ports := servedPorts(&pod, services); !slices.Equal(ports, []int32{8080, 8443}) {
		t.Errorf("got the ports %v", ports)
	}
}
