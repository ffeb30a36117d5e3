package install

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

func TestRestartProbeOutlastsPassingErrors(t *testing.T) {
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Secret"), meta.RESTScopeNamespace)
	for _, test := range []struct {
		code    int32
		message string
		lasting bool
	}{
		{504, "Timeout: request did not complete within the allotted timeout", false},
		{500, `Internal error occurred: failed calling webhook "stamp.example.com"`, false},
		{403, `secrets is forbidden: User "system:serviceaccount:certlet:certlet" cannot create resource "secrets" in API group ""`, false},
		{403, `secrets "certlet-restarts-probe" is forbidden: not yet ready to handle request`, false},
		{403, `serviceaccounts "certlet" is forbidden: User "deployer" cannot impersonate resource "serviceaccounts"`, true},
		{400, `admission webhook "labels.example.com" denied the request: no team`, true},
		{422, `ValidatingAdmissionPolicy 'labels' with binding 'labels' denied request: no team`, true},
	} {
		t.Run(test.message, func(t *testing.T) {
			// The server fails twice, and then the policy answers.
			var probes atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				status := metav1.Status{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure, Code: test.code, Message: test.message}
				if probes.Add(1) > 2 {
					status.Code, status.Message = http.StatusForbidden, "ValidatingAdmissionPolicy 'certlet-restarts' denied request"
				}
				w.Header().Set("Content-Type", "application/json")
				w.WriteHeader(int(status.Code))
				_ = json.NewEncoder(w).Encode(status)
			}))
			defer server.Close()
			var progress strings.Builder
			installer := Installer{config: &rest.Config{Host: server.URL}, client: fake.NewClientBuilder().WithRESTMapper(mapper).Build(), timeout: time.Minute, progress: &progress}
			wantProbes, warning := int32(3), ""
			if test.lasting {
				wantProbes, warning = 1, "could not confirm"
			}
			if err := installer.awaitRestartPolicy(t.Context()); err != nil || probes.Load() != wantProbes || !says(progress.String(), warning) {
				t.Errorf("got %v and %q after %d probes, want %q after %d", err, &progress, probes.Load(), warning, wantProbes)
			}

			probes.Store(0)
			installer.timeout = 0
			if err := installer.awaitRestartPolicy(t.Context()); (err == nil) != test.lasting {
				t.Errorf("with no time to wait, got %v", err)
			}
		})
	}
}
