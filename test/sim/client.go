package sim

import (
	"context"
	"encoding/json"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/kube"
)

// apiClient turns a client's calls into the server's.
type apiClient struct {
	// Client is nil, so a method that is not simulated panics.
	client.Client
	server *server
	// write makes each write, or refuses it.
	write func(kube.Key, func() error) error
}

func (apiClient) Scheme() *runtime.Scheme { return kube.Scheme() }

func (a apiClient) Get(_ context.Context, name client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	stored, err := a.server.get(kube.Key{Kind: kindOf(obj), ObjectKey: name})
	if err == nil {
		respond(obj, stored)
	}
	return err
}

// respond fills obj in as the real client does, which drops a typed object's kind.
func respond(obj, stored client.Object) {
	if _, partial := obj.(*metav1.PartialObjectMetadata); partial {
		assign(obj, metadataOf(stored))
		return
	}
	assign(obj, clone(stored))
	obj.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
}

// put has store write next as manager, and fills obj in with the result.
func (a apiClient) put(obj, next client.Object, manager string, store func(client.Object) (client.Object, error)) error {
	return a.write(keyOf(obj), func() error {
		managed, err := a.server.withManager(next, manager)
		if err != nil {
			return err
		}
		stored, err := store(managed)
		if err == nil {
			respond(obj, stored)
		}
		return err
	})
}

func (a apiClient) Create(_ context.Context, obj client.Object, opts ...client.CreateOption) error {
	return a.put(obj, obj, new(client.CreateOptions).ApplyOptions(opts).FieldManager, a.server.create)
}

func (a apiClient) Update(_ context.Context, obj client.Object, opts ...client.UpdateOption) error {
	return a.put(obj, obj, new(client.UpdateOptions).ApplyOptions(opts).FieldManager, a.server.update)
}

func (a apiClient) Patch(_ context.Context, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
	stored, err := a.server.get(keyOf(obj))
	if err != nil {
		return err
	}
	data, err := patch.Data(obj)
	if err != nil {
		return err
	}
	document, err := patched(stored, patch.Type(), data)
	if err != nil {
		return err
	}
	next := emptyLike(stored)
	if err := json.Unmarshal(document, next); err != nil {
		return err
	}
	return a.put(obj, next, new(client.PatchOptions).ApplyOptions(opts).FieldManager, a.server.update)
}

func patched(obj client.Object, kind types.PatchType, patch []byte) ([]byte, error) {
	document, err := json.Marshal(obj)
	if err != nil {
		return nil, err
	}
	switch kind {
	case types.MergePatchType:
		return jsonpatch.MergePatch(document, patch)
	case types.JSONPatchType:
		operations, err := jsonpatch.DecodePatch(patch)
		if err != nil {
			return nil, err
		}
		return operations.Apply(document)
	default:
		return nil, fmt.Errorf("a patch of type %s is not simulated", kind)
	}
}

func (a apiClient) Apply(_ context.Context, configuration runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
	applied, options := new(unstructured.Unstructured), new(client.ApplyOptions).ApplyOptions(opts)
	if err := convert(configuration, applied); err != nil {
		return err
	}
	if applied.GroupVersionKind() != secretKind {
		return fmt.Errorf("an apply of a %s is not simulated", applied.GetKind())
	}
	return a.write(keyOf(applied), func() error {
		stored, err := a.server.apply(applied, options.FieldManager, ptr.Deref(options.Force, false))
		if err != nil {
			return err
		}
		return convert(stored, configuration)
	})
}

func (a apiClient) Delete(_ context.Context, obj client.Object, opts ...client.DeleteOption) error {
	key, must := keyOf(obj), ptr.Deref(new(client.DeleteOptions).ApplyOptions(opts).Preconditions, metav1.Preconditions{})
	return a.write(key, func() error {
		return a.server.delete(key, ptr.Deref(must.UID, ""), ptr.Deref(must.ResourceVersion, ""))
	})
}

func (a apiClient) Status() client.SubResourceWriter { return statusClient{api: a} }

type statusClient struct {
	// SubResourceWriter is nil, so a method that is not simulated panics.
	client.SubResourceWriter
	api apiClient
}

func (s statusClient) Update(_ context.Context, obj client.Object, _ ...client.SubResourceUpdateOption) error {
	return s.api.put(obj, obj, "", s.api.server.updateStatus)
}
