package gather_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/inventory"
	"github.com/certlet/certlet/internal/inventory/gather"
	"github.com/certlet/certlet/test/harness"
)

// servedKinds are by the path of their API. The Gateway API and certlet's own are not installed.
var servedKinds = map[string][]string{
	"/api/v1":                               {"Secret", "ConfigMap", "Pod"},
	"/apis/apps/v1":                         {"Deployment", "StatefulSet", "DaemonSet"},
	"/apis/networking.k8s.io/v1":            {"Ingress"},
	"/apis/coordination.k8s.io/v1":          {"Lease"},
	"/apis/admissionregistration.k8s.io/v1": {"ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"},
	"/apis/apiextensions.k8s.io/v1":         {"CustomResourceDefinition"},
	"/apis/apiregistration.k8s.io/v1":       {"APIService"},
	"/apis/cert-manager.io/v1":              {"Certificate", "Issuer", "ClusterIssuer"},
}

// crowdedCluster is an API server with so many Certificates, each with its Secret, and nothing else.
type crowdedCluster struct {
	t            *testing.T
	certificates int
	data         map[string][]byte
	// failFrom, unless zero, is the place in the list of Secrets from which it fails.
	failFrom int

	mu sync.Mutex
	// requests leaves discovery out, and counts by the last word of the path.
	requests map[string]int
}

func (c *crowdedCluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	answer, ok := discover(r.URL.Path)
	if !ok {
		answer = c.list(r)
	}
	if status, failed := answer.(*metav1.Status); failed {
		w.WriteHeader(int(status.Code))
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func resourceOf(kind string) string {
	plural, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: kind})
	return plural.Resource
}

func discover(at string) (runtime.Object, bool) {
	groups, resources := new(metav1.APIGroupList), new(metav1.APIResourceList)
	for api := range servedKinds {
		if version, ok := strings.CutPrefix(api, "/apis/"); ok {
			groups.Groups = append(groups.Groups, metav1.APIGroup{Name: path.Dir(version), Versions: []metav1.GroupVersionForDiscovery{{GroupVersion: version, Version: "v1"}}})
		}
	}
	for _, kind := range servedKinds[at] {
		resources.APIResources = append(resources.APIResources, metav1.APIResource{Name: resourceOf(kind), Kind: kind, Namespaced: true})
	}
	switch {
	case at == "/api":
		return &metav1.APIVersions{Versions: []string{"v1"}}, true
	case at == "/apis":
		return groups, true
	case len(resources.APIResources) > 0:
		return resources, true
	default:
		return &metav1.Status{Code: http.StatusNotFound}, path.Base(at) == "v1"
	}
}

func (c *crowdedCluster) list(r *http.Request) runtime.Object {
	resource, query := path.Base(r.URL.Path), r.URL.Query()
	c.mu.Lock()
	c.requests[resource]++
	c.mu.Unlock()
	from, _ := strconv.Atoi(query.Get("continue"))
	limit, _ := strconv.Atoi(query.Get("limit"))
	var page metav1.ListMeta
	if from+limit < c.certificates {
		page.Continue = strconv.Itoa(from + limit)
	}
	secrets, certificates := &corev1.SecretList{ListMeta: page}, &cmapi.CertificateList{ListMeta: page}
	for i := from; i < min(from+limit, c.certificates); i++ {
		m := metav1.ObjectMeta{Namespace: fmt.Sprint("team-", i%100), Name: fmt.Sprint("web-", i)}
		secrets.Items = append(secrets.Items, corev1.Secret{ObjectMeta: m, Data: c.data})
		certificates.Items = append(certificates.Items, cmapi.Certificate{
			TypeMeta: metav1.TypeMeta{APIVersion: "cert-manager.io/v1", Kind: "Certificate"}, ObjectMeta: m, Spec: cmapi.CertificateSpec{SecretName: m.Name},
		})
	}
	switch resource {
	case "certlet":
		return &metav1.Status{Code: http.StatusNotFound}
	case "certificates":
		return certificates
	case "configmaps":
		return &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "PartialObjectMetadataList"}}
	case "secrets":
		if fields.ParseSelectorOrDie(query.Get("fieldSelector")).Matches(fields.Set{"type": certletv1.AuthoritySecretType}) {
			c.t.Error("the keys of certlet's CAs were asked for")
		}
		if c.failFrom > 0 && from >= c.failFrom {
			return &metav1.Status{Code: http.StatusGone}
		}
		return secrets
	default:
		return &metav1.List{}
	}
}

func (c *crowdedCluster) inventory(t *testing.T) inventory.Inventory {
	c.t, c.requests, c.data = t, map[string]int{}, harness.NewCA(t, "ca", time.Hour).Data()
	server := httptest.NewServer(c)
	defer server.Close()
	facts, err := gather.Facts(t.Context(), &rest.Config{Host: server.URL, QPS: -1}, gather.Options{}, time.Now())
	harness.Must(t, err)
	return inventory.Build(facts, time.Now())
}

func TestRequestsGrowByThePageNotTheCertificate(t *testing.T) {
	cluster := crowdedCluster{certificates: 10_000}
	inv := cluster.inventory(t)
	if len(inv.Certificates) != 10_000 || inv.Certificates[9_999].Kind != "Certificate" || inv.Certificates[9_999].Serial == "" || len(inv.Unread) > 0 {
		t.Fatalf("got %d certificates, and the gaps %+v", len(inv.Certificates), inv.Unread)
	}
	want := map[string]int{}
	for _, kinds := range servedKinds {
		for _, kind := range kinds {
			want[resourceOf(kind)] = 1
		}
	}
	want["certificates"], want["secrets"] = 20, 20
	// The search for a controller gets its Lease and its Deployment, and then lists both kinds.
	want["certlet"], want["deployments"] = 2, 2
	if !maps.Equal(cluster.requests, want) {
		t.Errorf("got the requests %v, want %v", cluster.requests, want)
	}
}

func TestListThatBreaksOffIsAGap(t *testing.T) {
	inv := (&crowdedCluster{certificates: 501, failFrom: 500}).inventory(t)
	if len(inv.Certificates) != 501 || len(inv.Unread) != 1 || inv.Unread[0].Resource != "secrets" || inv.Unread[0].Forbidden {
		t.Errorf("got %d certificates, and the gaps %+v", len(inv.Certificates), inv.Unread)
	}
}
