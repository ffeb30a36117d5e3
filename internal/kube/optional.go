package kube

import (
	"context"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// The CRDs of the Gateway API that certlet reads.
const (
	GatewayCRD     = "gateways." + gatewayv1.GroupName
	ListenerSetCRD = "listenersets." + gatewayv1.GroupName
)

// Optional is the part of a Controller that starts when a CRD appears, or a Gate opens. A plain
// Watch waits for its CRD too, but by asking the API server every few seconds, which does not suit
// one that may never come. This goes by the CRDs that are cached anyway, and so makes no request.
type Optional struct {
	// CRD is the name of the CustomResourceDefinition. For a built-in kind, set Gate instead.
	CRD   string
	Gate  *Gate
	Feeds []Feed
	Reads []client.Object
}

// whenDue starts feeds once the part's kind is there.
func (o Optional) whenDue(c *Cluster, feeds []Feed) Feed {
	if o.Gate != nil {
		return o.Gate.onceOpen(feeds)
	}
	return onceDefined(c, o.CRD, feeds)
}

// onceDefined starts feeds when the CRD of that name is first seen.
func onceDefined(c *Cluster, crd string, feeds []Feed) Feed {
	return func(ctx context.Context, q Queue) {
		start := sync.OnceFunc(func() {
			for _, feed := range feeds {
				feed(ctx, q)
			}
		})
		Watch(c, Metadata(&apiextensionsv1.CustomResourceDefinition{}), func(seen *metav1.PartialObjectMetadata, _ Queue) {
			if seen.Name == crd {
				start()
			}
		})(ctx, q)
	}
}
