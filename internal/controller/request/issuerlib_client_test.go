package request

import (
	"context"
	"strings"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// recorder has one object, at version 7, and keeps the last patch.
type recorder struct {
	client.Client
	status statusRecorder
}

type statusRecorder struct {
	client.SubResourceWriter
	sent string
}

func (r *recorder) Get(_ context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	obj.SetName(key.Name)
	obj.SetResourceVersion("7")
	return nil
}

func (r *recorder) Status() client.SubResourceWriter { return &r.status }

func (r *statusRecorder) Patch(_ context.Context, obj client.Object, patch client.Patch, _ ...client.SubResourcePatchOption) error {
	data, err := patch.Data(obj)
	r.sent = string(data)
	return err
}

func TestStatusPatchNamesTheVersionThatWasRead(t *testing.T) {
	api, request := new(recorder), new(cmapi.CertificateRequest)
	c := withVersionedPatches(api)
	if err := c.Get(t.Context(), client.ObjectKey{Name: "a"}, request); err != nil {
		t.Fatal(err)
	}
	patch := client.RawPatch(types.ApplyPatchType, []byte(`{"kind":"CertificateRequest","metadata":{"name":"a"},"status":{"ca":"YQ=="}}`))
	if err := c.Status().Patch(t.Context(), request, patch); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(api.status.sent, `"metadata":{"name":"a","resourceVersion":"7"},"status":{"ca":"YQ=="}`) {
		t.Errorf("it sent %s", api.status.sent)
	}
}
