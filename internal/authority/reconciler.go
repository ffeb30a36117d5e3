package authority

import (
	"bytes"
	"context"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/rotation"
)

// Surveyor finds the readers of a CA's roots.
type Surveyor interface {
	Timing() rotation.Timing
	OfAuthority(ctx context.Context, secret client.ObjectKey) rotation.Survey
	OfCertificate(ctx context.Context, crt *cmapi.Certificate, lineage []client.ObjectKey, inCACrt bool) rotation.Survey
}

// reconciler keeps the CA Secrets and statuses of both issuer kinds. It stands
// in for issuer-lib's, which has no timer and writes on every pass.
type reconciler struct {
	*Store
	surveyor Surveyor
}

type pass = kube.Pass[kube.NoMemory]

// New returns the controller, which acts in both modes.
func New(store *Store, surveyor Surveyor) kube.Loop {
	r, c := &reconciler{Store: store, surveyor: surveyor}, store.Cluster
	return kube.Controller[kube.NoMemory]{
		Name:    "authority",
		Workers: 4,
		Triggers: []kube.Trigger{
			kube.Watch(c, &certletv1.CertletIssuer{}, kube.Itself),
			kube.Watch(c, &certletv1.CertletClusterIssuer{}, kube.Itself),
		},
		Reads:     []client.Object{&corev1.Secret{}},
		Reconcile: r.reconcile,
	}.Loop(c)
}

func (r *reconciler) reconcile(ctx context.Context, pass *pass) error {
	issuer, now := newIssuer(pass.Key.ObjectKey), pass.Now
	if found, err := pass.Load(ctx, issuer); !found || issuer.GetDeletionTimestamp() != nil {
		return err
	}

	a, err := r.keep(ctx, pass, issuer)
	if kube.IsRace(err) {
		return err
	}
	fault := problem.From(err)
	if fault != nil {
		err = nil
	} else if err != nil {
		fault = pass.StableMessage(problem.New("CASecretFailed", "CA Secret %s cannot be read or written: %v", r.secretKey(issuer), err))
	}
	if err != nil && a.state.signing.Chain != nil && a.state.signing.Chain.CheckDates(now) == nil {
		// Only a step could not be stored. The root that is there still signs.
		r.Cluster.Events.Warn(issuer, fault)
		fault = nil
	}

	before := *issuer.GetStatus()
	after := statusOf(issuer, a, fault, now)
	if !equality.Semantic.DeepEqual(before, after) {
		*issuer.GetStatus() = after
		if err := r.Cluster.Status().Update(ctx, issuer); err != nil {
			return client.IgnoreNotFound(err)
		}
		r.reportStatus(issuer, before, a, fault)
	}
	pass.WakeAt(a.wake)
	return err
}

// keep brings the CA Secret up to date. A Secret that cannot be read is never
// overwritten: it may hold the only copy of a key.
func (r *reconciler) keep(ctx context.Context, pass *pass, issuer Issuer) (advance, error) {
	key, now := r.secretKey(issuer), pass.Now
	secret, err := r.Cluster.Secrets.Get(ctx, key)
	if err != nil {
		return advance{}, err
	}
	var before state
	if secret != nil {
		before, err = r.read(secret)
	} else if pass.RepairDelay(key.Name) > 0 {
		return advance{}, problem.New("Contested", "Something keeps deleting CA Secret %s; find it and exempt the Secret", key)
	} else {
		before.signing, err = newRoot(issuer, now)
	}
	if err != nil {
		return advance{}, err
	}

	a, err := step(issuer, before, r.surveyor.Timing(), r.surveyor.OfAuthority(kube.Untracked(ctx), key), now)
	if err != nil {
		return advance{}, err
	}
	data, err := a.state.encode()
	if err != nil {
		return advance{}, err
	}
	if secret != nil && bytes.Equal(secret.Data[stateKey], data) && ownedBy(secret, issuer) {
		return a, nil
	}
	if issuer.GetNamespace() != "" {
		err = r.Cluster.Secrets.ConfirmOwner(ctx, secret, issuer)
	}
	if err == nil {
		_, err = r.Cluster.Secrets.Apply(ctx, kube.FieldManager, caSecret(key, issuer, data), secret)
	}
	if err != nil {
		if secret == nil {
			return advance{}, err
		}
		return advance{state: before}, err
	}
	r.reportSteps(ctx, issuer, secret == nil, before, a, now)
	return a, nil
}

// ownedBy holds for any cluster issuer: its Secret has no owner, so that the CA
// outlives the issuer and its CRD.
func ownedBy(secret *corev1.Secret, issuer Issuer) bool {
	return issuer.GetNamespace() == "" || kube.HasOwner(secret.OwnerReferences, issuer.GetUID())
}

func caSecret(key client.ObjectKey, issuer Issuer, data []byte) *corev1ac.SecretApplyConfiguration {
	secret := corev1ac.Secret(key.Name, key.Namespace).
		WithType(certletv1.AuthoritySecretType).
		WithLabels(map[string]string{certletv1.ManagedByLabel: certletv1.ManagedBy}).
		WithData(map[string][]byte{stateKey: data})
	if issuer.GetNamespace() != "" {
		secret.WithOwnerReferences(metav1ac.OwnerReference().
			WithAPIVersion(certletv1.GroupVersion.String()).WithKind(certletv1.IssuerKind).
			WithName(issuer.GetName()).WithUID(issuer.GetUID()))
	}
	return secret
}

// reportSteps gives each stored step its log line and Event.
func (r *reconciler) reportSteps(ctx context.Context, issuer Issuer, created bool, before state, a advance, now time.Time) {
	events := r.Cluster.Events
	if created {
		signing := a.state.signing.cert()
		log.FromContext(ctx).Info("created root", "issuer", describe(issuer), "serial", pki.Serial(signing), "root", pki.Fingerprint(signing))
		if len(issuer.GetStatus().Roots) > 0 {
			events.Warn(issuer, problem.New("CASecretLost", "CA Secret %s was gone, so a new CA was made and certificates will move to it. To go back, restore the Secret", r.secretKey(issuer)))
		}
	}
	report := rotation.Report{Events: events, Log: log.FromContext(ctx).WithValues("issuer", describe(issuer)), Object: issuer}
	if next := a.state.next; next != nil && (before.next == nil || !before.next.cert().Equal(next.cert())) {
		report.Published(next.cert(), rotationCause(issuer, a.state.signing, now))
	}
	for _, wait := range a.ended {
		if wait.Step != rotation.Switch {
			report.Ended(wait)
		}
	}
	report.Dropped(a.dropped)
}
