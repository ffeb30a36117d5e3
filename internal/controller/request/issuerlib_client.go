package request

import (
	"context"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/recent"
)

// rememberedRequests bounds the cache of resourceVersions. It is far more than the
// number of requests that issuer-lib can have read and not yet patched.
const rememberedRequests = 1024

// versionedClient ties each status patch of issuer-lib's to the version of the request
// that it read. issuer-lib patches by name alone, so with a stale cache it could replace
// one answer with another, or answer a newer request of the same name.
type versionedClient struct {
	client.Client
	versions recent.Cache[client.ObjectKey, string]
}

func withVersionedPatches(c client.Client) client.Client {
	return versionedClient{c, recent.New[client.ObjectKey, string](rememberedRequests)}
}

func (v versionedClient) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	err := v.Client.Get(ctx, key, obj, opts...)
	if _, isRequest := obj.(*cmapi.CertificateRequest); isRequest && err == nil {
		v.versions.Add(key, obj.GetResourceVersion())
	}
	return err
}

func (v versionedClient) Status() client.SubResourceWriter {
	return versionedStatus{v.Client.Status(), v.versions}
}

type versionedStatus struct {
	client.SubResourceWriter
	versions recent.Cache[client.ObjectKey, string]
}

func (v versionedStatus) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.SubResourcePatchOption) error {
	data, err := patch.Data(obj)
	if err != nil {
		return err
	}
	var applied unstructured.Unstructured
	if err := applied.UnmarshalJSON(data); err != nil {
		return err
	}
	if version, known := v.versions.Get(client.ObjectKeyFromObject(obj)); known {
		applied.SetResourceVersion(version)
	}
	if data, err = applied.MarshalJSON(); err != nil {
		return err
	}
	return v.SubResourceWriter.Patch(ctx, obj, client.RawPatch(patch.Type(), data), opts...)
}
