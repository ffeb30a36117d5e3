package ingress

import (
	"context"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/audit"
	"github.com/certlet/certlet/internal/kube"
)

// NewWitness answers for the controller that New returns, and likewise only while certlet is standalone.
func NewWitness(c *kube.Cluster, mode kube.Mode, defaultIssuer cmmeta.IssuerReference) audit.Witness {
	return (&reconciler{cluster: c, mode: mode, defaultIssuer: defaultIssuer}).askFor
}

func (r *reconciler) askFor(ctx context.Context, crt *cmapi.Certificate) (*audit.Ask, error) {
	owner := metav1.GetControllerOfNoCopy(crt)
	if owner == nil || !isFrontend(*owner) || !r.mode.Standalone() {
		return nil, nil
	}
	// To read a kind that is not there would cost a request to the API server.
	if crd, optional := map[string]string{gatewayKind: kube.GatewayCRD, listenerSetKind: kube.ListenerSetCRD}[owner.Kind]; optional {
		if err := r.cluster.Get(ctx, client.ObjectKey{Name: crd}, kube.Metadata(&apiextensionsv1.CustomResourceDefinition{})); err != nil {
			return nil, client.IgnoreNotFound(err)
		}
	}
	f, found, err := r.load(ctx, owner.Kind, func(obj client.Object) (bool, error) {
		err := r.cluster.Get(ctx, client.ObjectKey{Namespace: crt.Namespace, Name: owner.Name}, obj)
		return err == nil, client.IgnoreNotFound(err)
	})
	if !found || f.owner.UID != owner.UID {
		return nil, err
	}
	for _, wanted := range decide(f, r.defaultIssuer).wanted {
		if wanted.Name == crt.Name {
			return &audit.Ask{By: []audit.Object{audit.ObjectOf(f.object)}, Spec: wanted.Spec}, nil
		}
	}
	return nil, nil
}
