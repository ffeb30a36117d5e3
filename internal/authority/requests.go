package authority

import (
	"context"
	"errors"
	"fmt"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	issuerapi "github.com/cert-manager/issuer-lib/api/v1alpha1"
	"github.com/cert-manager/issuer-lib/controllers"
	"github.com/cert-manager/issuer-lib/controllers/signer"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/validate"
)

// forever keeps a request pending for as long as its error is recoverable.
const forever = 100 * 365 * 24 * time.Hour

// ServeRequests starts issuer-lib's CertificateRequest controller once the
// cluster has the CRDs that it cannot do without.
func (s *Store) ServeRequests(ctx context.Context, mgr manager.Manager, surveyor Surveyor) error {
	namespaced, clusterWide := &certletv1.CertletIssuer{}, &certletv1.CertletClusterIssuer{}
	if s.Cluster.Await(ctx, &cmapi.CertificateRequest{}, namespaced, clusterWide) != nil {
		return nil //nolint:nilerr // the manager is stopping
	}
	requests := &controllers.CertificateRequestReconciler{
		RequestController: controllers.RequestController{
			IssuerTypes:              []issuerapi.Issuer{namespaced},
			ClusterIssuerTypes:       []issuerapi.Issuer{clusterWide},
			FieldOwner:               kube.FieldManager,
			MaxRetryDuration:         forever,
			Client:                   guard(s.Cluster),
			Sign:                     requestSigner{s, surveyor}.sign,
			IgnoreCertificateRequest: s.noteUse,
			EventRecorder:            eventAdapter{s.Cluster.Events},
			Clock:                    clock.RealClock{},
			ControllerOptions:        controller.Options{MaxConcurrentReconciles: 4, LogConstructor: kube.Logger[reconcile.Request](mgr, "authority-requests")},
		},
		SetCAOnCertificateRequest: true, //nolint:staticcheck,nolintlint // without it there is no ca.crt, and nothing to inject
	}
	// The outer SetupWithManager would add to the scheme, which is in use by now.
	return requests.Init().RequestController.SetupWithManager(ctx, mgr)
}

// noteUse ignores no request. It is the one hook that runs before issuer-lib
// looks for the issuer, so it is where a request creates the default one.
func (s *Store) noteUse(ctx context.Context, _ signer.CertificateRequestObject, kind schema.GroupVersionKind, name client.ObjectKey) (bool, error) {
	if kind.Kind != issuerref.Default.Kind || name.Name != issuerref.Default.Name {
		return false, nil
	}
	if _, err := s.Open(ctx, "", issuerref.Default); problem.From(err) == nil {
		return false, err
	}
	return false, nil
}

type requestSigner struct {
	*Store
	surveyor Surveyor
}

func (s requestSigner) sign(ctx context.Context, request signer.CertificateRequestObject, object issuerapi.Issuer) (signer.PEMBundle, error) {
	issuer, ok := object.(Issuer)
	if !ok {
		return signer.PEMBundle{}, signer.PermanentError{Err: fmt.Errorf("%T is not one of certlet's issuers", object)}
	}
	// The spec itself is checked, as admission may not have seen it.
	var whole cmapi.CertificateRequest
	if err := s.Cluster.Get(ctx, client.ObjectKey{Namespace: request.GetNamespace(), Name: request.GetName()}, &whole); err != nil {
		return signer.PEMBundle{}, err
	}
	if whole.UID != request.GetUID() {
		return signer.PEMBundle{}, fmt.Errorf("request %s was replaced", whole.Name)
	}
	if err := validate.Request(&whole.Spec); err != nil {
		return signer.PEMBundle{}, signer.PermanentError{Err: err}
	}
	asked, err := pki.NewRequest(&whole.Spec)
	if err != nil {
		return signer.PEMBundle{}, signer.PermanentError{Err: err}
	}

	ca, err := s.open(ctx, issuer)
	if err != nil {
		return signer.PEMBundle{}, err
	}
	owner, err := s.ownerOf(ctx, &whole)
	if err != nil {
		return signer.PEMBundle{}, err
	}
	chain, err := ca.sign(asked, whole.Namespace, owner, time.Now())
	if fault := problem.From(err); fault != nil && fault.Reason == reasonRefused {
		return signer.PEMBundle{}, signer.PermanentError{Err: err}
	} else if err != nil {
		return signer.PEMBundle{}, err
	}
	if err := s.awaitTrust(ctx, &whole, owner, ca, time.Now()); err != nil {
		return signer.PEMBundle{}, err
	}
	log.FromContext(ctx).Info("signed", "serial", pki.Serial(chain.Leaf()), "names", pki.Names(chain.Leaf()),
		"issuer", describe(issuer), "reason", "Requested", "requester", whole.Spec.Username)
	return signer.PEMBundle{ChainPEM: chain.Presented().PEM(), CAPEM: ca.IssuingCA.Roots().PEM()}, nil
}

// ownerOf returns the Certificate that a request was made for, or nil.
func (s requestSigner) ownerOf(ctx context.Context, request *cmapi.CertificateRequest) (*cmapi.Certificate, error) {
	owner := metav1.GetControllerOfNoCopy(request)
	if owner == nil || owner.Kind != cmapi.CertificateKind {
		return nil, nil
	}
	crt := new(cmapi.Certificate)
	if err := s.Cluster.Get(ctx, client.ObjectKey{Namespace: request.Namespace, Name: owner.Name}, crt); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return crt, nil
}

// awaitTrust holds back an answer that would replace another issuer's working
// certificate, until the Secret's targets trust this CA. cert-manager stores
// an answer as soon as it has one.
func (s requestSigner) awaitTrust(ctx context.Context, request *cmapi.CertificateRequest, crt *cmapi.Certificate, ca *CA, now time.Time) error {
	if crt == nil {
		return nil
	}
	secret, err := s.Cluster.Secrets.Get(ctx, client.ObjectKey{Namespace: crt.Namespace, Name: crt.Spec.SecretName})
	if err != nil || !kube.ChangesIssuer(secret, crt) {
		return err
	}
	held, _ := pki.ParseCertificates(secret.Data[corev1.TLSCertKey])
	if len(held) == 0 {
		return nil // there is nothing to break
	}
	handover := rotation.Handover{Next: ca.IssuingCA.Chain.Root(), Published: request.CreationTimestamp.Time, End: held.FirstToExpire().NotAfter}
	wait := s.surveyor.Timing().AwaitTrust(handover, s.surveyor.OfCertificate(ctx, crt, nil, false))
	if !wait.Over(now) {
		return signer.PendingError{Err: errors.New(wait.String()), RequeueAfter: wait.Recheck(now).Sub(now)}
	}
	if len(wait.Stragglers) > 0 {
		s.Cluster.Events.Warn(crt, wait.LeftBehind())
	}
	return nil
}

// eventAdapter sends issuer-lib's Events the way certlet's own go.
type eventAdapter struct{ events kube.Events }

func (e eventAdapter) Eventf(regarding, _ runtime.Object, kind, reason, _, note string, args ...any) {
	// issuer-lib passes finished messages, users' text included, as the format.
	if len(args) > 0 {
		note = fmt.Sprintf(note, args...)
	}
	e.events.Event(regarding, kind, reason, note)
}
