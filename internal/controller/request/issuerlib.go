package request

import (
	"context"
	"fmt"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	issuerapi "github.com/cert-manager/issuer-lib/api/v1alpha1"
	"github.com/cert-manager/issuer-lib/controllers"
	libsigner "github.com/cert-manager/issuer-lib/controllers/signer"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/signer"
)

// forever keeps a request pending for as long as its error is not permanent.
const forever = 100 * 365 * 24 * time.Hour

// ServeCertletIssuers has issuer-lib keep the status of the requests to certlet's
// issuers, in both modes. It starts that controller once the cluster has the
// CRDs that it cannot do without.
func ServeCertletIssuers(ctx context.Context, mgr manager.Manager, answerer *Answerer) error {
	c := answerer.Cluster
	refusals := newRefusals(c.Events, c.Now)
	adapter := issuerLibAdapter{answerer, refusals}
	namespaced, clusterWide := &certletv1.CertletIssuer{}, &certletv1.CertletClusterIssuer{}
	if c.WaitForKinds(ctx, &cmapi.CertificateRequest{}, namespaced, clusterWide) != nil {
		return nil //nolint:nilerr // the manager is stopping
	}
	options := kube.FairOptions(workersPerNamespace, func(request reconcile.Request) string { return request.Namespace })
	options.LogConstructor = kube.Logger[reconcile.Request](mgr, "authority-requests")
	requests := &controllers.CertificateRequestReconciler{
		RequestController: controllers.RequestController{
			IssuerTypes:              []issuerapi.Issuer{namespaced},
			ClusterIssuerTypes:       []issuerapi.Issuer{clusterWide},
			FieldOwner:               kube.FieldManager,
			MaxRetryDuration:         forever,
			Client:                   withVersionedPatches(reportingClient{c, refusals}),
			Sign:                     adapter.sign,
			IgnoreCertificateRequest: adapter.ensureDefault,
			EventRecorder:            eventAdapter{c.Events},
			Clock:                    clock.RealClock{},
			ControllerOptions:        options,
		},
		SetCAOnCertificateRequest: true, //nolint:staticcheck,nolintlint // without it there is no ca.crt, and nothing to inject
	}
	// The outer SetupWithManager would add to the scheme, which is in use by now.
	return requests.Init().RequestController.SetupWithManager(ctx, mgr)
}

// issuerLibAdapter puts the Answerer in issuer-lib's terms.
type issuerLibAdapter struct {
	*Answerer
	refusals *refusals
}

// ensureDefault creates the default issuer if a request names it. It is set as
// IgnoreCertificateRequest, though it ignores no request, because that is the only hook
// that runs before issuer-lib looks the issuer up.
func (a issuerLibAdapter) ensureDefault(ctx context.Context, view libsigner.CertificateRequestObject, kind schema.GroupVersionKind, name client.ObjectKey) (bool, error) {
	if kind.Kind != issuerref.Default.Kind || name.Name != issuerref.Default.Name {
		return false, nil
	}
	err := a.Resolver.Authorities.EnsureDefault(ctx)
	if err != nil {
		issuer := &certletv1.CertletClusterIssuer{ObjectMeta: metav1.ObjectMeta{Name: name.Name}}
		a.refusals.report(view, kube.RefusedWrite{Object: issuer, Action: "create", Err: err})
	}
	return false, err
}

func (a issuerLibAdapter) sign(ctx context.Context, view libsigner.CertificateRequestObject, _ issuerapi.Issuer) (libsigner.PEMBundle, error) {
	request, now := new(cmapi.CertificateRequest), a.Cluster.Now()
	if err := a.Cluster.Get(ctx, client.ObjectKey{Namespace: view.GetNamespace(), Name: view.GetName()}, request); err != nil {
		return libsigner.PEMBundle{}, err
	}
	if request.UID != view.GetUID() {
		return libsigner.PEMBundle{}, fmt.Errorf("request %s was replaced", request.Name)
	}
	answer, err := a.Answer(ctx, request, now)
	switch retryAt := signer.RetryAt(err); {
	case err == nil:
		return libsigner.PEMBundle{ChainPEM: answer.Presented.PEM(), CAPEM: answer.Roots.PEM()}, nil
	case signer.Classify(err) == signer.Permanent:
		return libsigner.PEMBundle{}, libsigner.PermanentError{Err: err}
	case !retryAt.IsZero():
		return libsigner.PEMBundle{}, libsigner.PendingError{Err: err, RequeueAfter: retryAt.Sub(now)}
	default:
		// A Pending error with no retry time is returned as an ordinary one too: issuer-lib
		// watches no CA Secret, so only its backoff brings the retry.
		return libsigner.PEMBundle{}, err
	}
}

// eventAdapter records issuer-lib's Events through certlet's recorder.
type eventAdapter struct{ events kube.Events }

func (e eventAdapter) Eventf(regarding, _ runtime.Object, kind, reason, _, note string, args ...any) {
	// issuer-lib passes finished messages, users' text included, as the format.
	if len(args) > 0 {
		note = fmt.Sprintf(note, args...)
	}
	e.events.Event(regarding, kind, reason, note)
}
