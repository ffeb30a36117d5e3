package kube

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/cert-manager/cert-manager/pkg/apis/certmanager"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/problem"
)

// SkipUnreadable makes caches that treat a custom resource as absent if it cannot be
// decoded into its Go type. warn is called for each such object.
//
// A CRD's schema admits more than its type does, "duration: 90d" for one, and an
// informer that meets such an object fails for the whole kind. One tenant could thus
// stop issuance for all. The filter is in the HTTP transport because client-go decodes a
// list as a whole, and cannot skip one item.
func SkipUnreadable(warn func(runtime.Object, *problem.Problem)) cache.NewCacheFunc {
	return func(config *rest.Config, options cache.Options) (cache.Cache, error) {
		filtered := *options.HTTPClient
		filtered.Transport = WithoutUnreadable(cmp.Or(filtered.Transport, http.DefaultTransport), warn)
		options.HTTPClient = &filtered
		return cache.New(config, options)
	}
}

// WithoutUnreadable is the transport of SkipUnreadable, for a client that has no cache.
func WithoutUnreadable(next http.RoundTripper, warn func(runtime.Object, *problem.Problem)) http.RoundTripper {
	return &unreadableFilter{next: next, decoder: serializer.NewCodecFactory(Scheme()).UniversalDeserializer(), warn: warn}
}

type unreadableFilter struct {
	next    http.RoundTripper
	decoder runtime.Decoder
	warn    func(runtime.Object, *problem.Problem)
}

func (f *unreadableFilter) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := f.next.RoundTrip(request)
	if err != nil || response.StatusCode != http.StatusOK || !isCustomResource(request.URL.Path) ||
		!strings.HasPrefix(response.Header.Get("Content-Type"), runtime.ContentTypeJSON) {
		return response, err
	}
	rewrite := f.list
	if request.URL.Query().Get("watch") == "true" {
		rewrite = f.event
	}
	response.Body = &rewrittenBody{Closer: response.Body, stream: json.NewDecoder(response.Body), rewrite: rewrite}
	response.ContentLength = -1
	return response, nil
}

// isCustomResource allows for a server whose URL has a path of its own.
func isCustomResource(path string) bool {
	return slices.ContainsFunc([]string{certmanager.GroupName, certletv1.Group, gatewayv1.GroupName}, func(group string) bool {
		return strings.Contains(path, "/apis/"+group+"/")
	})
}

func (f *unreadableFilter) list(stream *json.Decoder) ([]byte, error) {
	var list struct {
		metav1.TypeMeta
		Metadata json.RawMessage   `json:"metadata"`
		Items    []json.RawMessage `json:"items"`
	}
	if err := stream.Decode(&list); err != nil {
		return nil, err
	}
	list.Items = slices.DeleteFunc(list.Items, func(item json.RawMessage) bool { return f.unreadable(item) != nil })
	return json.Marshal(list)
}

// event turns a watch event for an unreadable object into a Deleted event, which also
// carries the watch's resource version forward.
func (f *unreadableFilter) event(stream *json.Decoder) ([]byte, error) {
	var event struct {
		Type   watch.EventType `json:"type"`
		Object json.RawMessage `json:"object"`
	}
	if err := stream.Decode(&event); err != nil {
		return nil, err
	}
	if metadata := f.unreadable(event.Object); metadata != nil {
		object, err := json.Marshal(metadata)
		if err != nil {
			return nil, err
		}
		event.Type, event.Object = watch.Deleted, object
	}
	// json.Marshal would check each object once more.
	return fmt.Appendf(nil, `{"type":%q,"object":%s}`, event.Type, event.Object), nil
}

// unreadable returns the metadata of an object that cannot be decoded, and nil for any other.
func (f *unreadableFilter) unreadable(object []byte) *metav1.PartialObjectMetadata {
	_, _, err := f.decoder.Decode(object, nil, nil)
	metadata := new(metav1.PartialObjectMetadata)
	if err == nil || runtime.IsNotRegisteredError(err) || json.Unmarshal(object, metadata) != nil {
		return nil
	}
	f.warn(metadata, problem.New("Unreadable", "certlet ignores this object because it cannot decode it: %v; correct that value", err))
	return metadata
}

// rewrittenBody is a stream of JSON values, each rewritten as it is needed.
type rewrittenBody struct {
	io.Closer
	stream  *json.Decoder
	rewrite func(*json.Decoder) ([]byte, error)
	pending bytes.Reader
}

func (b *rewrittenBody) Read(into []byte) (int, error) {
	if b.pending.Len() == 0 {
		value, err := b.rewrite(b.stream)
		if err != nil {
			return 0, err
		}
		b.pending.Reset(value)
	}
	return b.pending.Read(into)
}
