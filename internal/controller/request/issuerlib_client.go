package request

import (
	"context"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// rememberedRequests is far more than can be between their read and their write.
const rememberedRequests = 1024

// versionedClient ties each status patch of issuer-lib's to the version of the
// request that it read. Its own patches go by name alone, so a stale cache
// could replace one answer with another, or answer a request's successor.
type versionedClient struct {
	client.Client
	versions *lru.Cache
}

func withVersionedPatches(c client.Client) client.Client {
	return versionedClient{c, lru.New(rememberedRequests)}
}

func (g versionedClient) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	err := g.Client.Get(ctx, key, obj, opts...)
	if _, isRequest := obj.(*cmapi.CertificateRequest); isRequest && err == nil {
		g.versions.Add(key, obj.GetResourceVersion())
	}
	return err
}

func (g versionedClient) Status() client.SubResourceWriter {
	return versionedStatus{g.Client.Status(), g.versions}
}

type versionedStatus struct {
	client.SubResourceWriter
	versions *lru.Cache
}

func (g versionedStatus) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.SubResourcePatchOption) error {
	data, err := patch.Data(obj)
	if err != nil {
		return err
	}
	var applied unstructured.Unstructured
	if err := applied.UnmarshalJSON(data); err != nil {
		return err
	}
	if version, known := g.versions.Get(client.ObjectKeyFromObject(obj)); known {
		applied.SetResourceVersion(version.(string))
	}
	if data, err = applied.MarshalJSON(); err != nil {
		return err
	}
	return g.SubResourceWriter.Patch(ctx, obj, client.RawPatch(patch.Type(), data), opts...)
}
