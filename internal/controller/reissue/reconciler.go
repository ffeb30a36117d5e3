// Package reissue takes cert-manager's Certificates through the rotations of
// certlet's issuers. cert-manager writes ca.crt only when it issues, so each
// step is a pass of reissues, asked for as `cmctl renew` does.
package reissue

import (
	"context"
	"fmt"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/certstatus"
	"github.com/certlet/certlet/internal/controller/certificate"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/rotation"
)

// Options are the controller's dependencies.
type Options struct {
	Cluster     *kube.Cluster
	Mode        kube.Mode
	Authorities *authority.Store
	Surveyor    certificate.Surveyor
}

type reconciler struct {
	Options
	tracker  kube.Tracker[client.ObjectKey]
	pacer    rotation.Pacer
	pursuits pursuits
}

// Setup registers the controller, which acts only while certlet is not standalone.
func Setup(mgr manager.Manager, options Options) error {
	r, c := &reconciler{Options: options}, options.Cluster
	ours := func(crt *cmapi.Certificate, q kube.Queue[client.ObjectKey]) {
		if issuerref.IsCertlet(crt.Spec.IssuerRef) {
			q.Add(client.ObjectKeyFromObject(crt))
		}
	}
	return kube.Controller[client.ObjectKey]{
		Name:      "follow",
		Workers:   4,
		Reconcile: r.reconcile,
		Sources: append(r.tracker.Sources(c, &corev1.Secret{}, &certletv1.CertletIssuer{}, &certletv1.CertletClusterIssuer{}),
			kube.Watch(c, &cmapi.Certificate{}, ours),
			kube.OnModeChange(c, r.Mode, c.Keys(&cmapi.CertificateList{}))),
	}.Register(mgr, c)
}

func (r *reconciler) reconcile(ctx context.Context, key client.ObjectKey) (reconcile.Result, error) {
	crt := new(cmapi.Certificate)
	if err := r.Cluster.Get(ctx, key, crt); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	if !issuerref.IsCertlet(crt.Spec.IssuerRef) || crt.DeletionTimestamp != nil || !r.beside() {
		r.tracker.Forget(key)
		r.pursuits.forget(key)
		return reconcile.Result{}, nil
	}

	ctx = r.tracker.Begin(ctx, key)
	ca, err := r.Authorities.Open(ctx, key.Namespace, crt.Spec.IssuerRef)
	if problem.From(err) != nil {
		return reconcile.Result{}, nil // the Certificate's request says so
	} else if err != nil {
		return reconcile.Result{}, err
	}
	secretKey := client.ObjectKey{Namespace: key.Namespace, Name: crt.Spec.SecretName}
	secret, err := r.Cluster.Secrets.Get(ctx, secretKey)
	if err != nil {
		return reconcile.Result{}, err
	}
	now := time.Now()
	lag := lagOf(crt, secret, &ca.IssuingCA)
	if lag == nil {
		r.pursuits.rest(key)
		return reconcile.Result{}, nil
	}
	p := r.pursuits.pursue(key, ca.IssuingCA.Roots(), now)
	if certstatus.Issuing(crt) {
		return reconcile.Result{}, nil
	}

	var trust rotation.Wait
	if lag.step == rotation.Switch {
		// The issuer has seen to this, unless its CA is a new one altogether.
		trust = r.Surveyor.Timing().AwaitTrust(rotation.Handover{Next: ca.IssuingCA.Chain.Root(), Published: p.since, End: lag.end},
			r.Surveyor.OfCertificate(kube.Untracked(ctx), crt, nil, false))
		if !trust.Over(now) {
			return kube.WakeAt(trust.Recheck(now), now), nil
		}
	}
	if p.next.IsZero() {
		p.next = r.pacer.Turn(lag.end, now)
	}
	if now.Before(p.next) {
		return kube.WakeAt(p.next, now), nil
	}

	// The cache can show an issuance as over before it shows the Secret.
	if secret, err = r.Cluster.Secrets.Fetch(ctx, secretKey); err != nil || lagOf(crt, secret, &ca.IssuingCA) == nil {
		return reconcile.Result{}, err
	}
	reason := "Rotation" + string(lag.step)
	message := fmt.Sprintf("Reissue asked for by certlet: %s", lag.why)
	certstatus.AskForIssuance(crt, reason, message, now)
	if err := r.Cluster.Status().Update(ctx, crt); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	p.asked(now)
	r.Cluster.Events.Normal(crt, reason, message)
	if p.contested() {
		r.Cluster.Events.Warn(crt, problem.New("Contested",
			"Another writer keeps changing the certificates in Secret %q, so certlet asks for reissues ever more slowly; "+
				"take the Secret out of that tool's hands, or annotate this Certificate with %s: \"false\"", secretKey.Name, certletv1.FollowCAAnnotation))
	}
	if len(trust.Stragglers) > 0 {
		r.Cluster.Events.Warn(crt, trust.LeftBehind())
	}
	log.FromContext(ctx).Info("rotation", "step", lag.step, "reason", "Reissue", "issuer", crt.Spec.IssuerRef.Name, "root", pki.Fingerprint(ca.IssuingCA.Chain.Root()))
	return reconcile.Result{}, nil
}

// beside reports whether the Certificates are cert-manager's to issue.
func (r *reconciler) beside() bool {
	select {
	case <-r.Mode.Ready():
		return !r.Mode.Standalone()
	default:
		return false
	}
}

// lag is how a Secret is behind its issuer.
type lag struct {
	step rotation.Step
	why  string
	// end is when the Secret's chain stops working.
	end time.Time
}

// lagOf is nil if a reissue would bring nothing, or if cert-manager has a
// reason of its own for one.
func lagOf(crt *cmapi.Certificate, secret *corev1.Secret, ca *rotation.IssuingCA) *lag {
	if secret == nil || secret.Annotations[cmapi.CertificateNameKey] != crt.Name || kube.IssuerOf(secret) != crt.Spec.IssuerRef {
		return nil
	}
	pair, err := pki.ParseKeyPair(secret.Data[corev1.TLSPrivateKeyKey], secret.Data[corev1.TLSCertKey], secret.Data[cmmeta.TLSCAKey])
	if err != nil {
		return nil
	}
	own := pair.Chain.Root()
	if crt.Annotations[certletv1.FollowCAAnnotation] == "false" && !ca.History.Distrusted.Has(own) &&
		(!ca.Distrust.Has(own) || own.Equal(ca.Chain.Root())) {
		return nil
	}
	held, _ := pki.ParseCertificates(secret.Data[cmmeta.TLSCAKey])
	wanted, end := ca.Roots(), pair.Chain.End()
	if !pki.SignedBy(pair.Chain.Leaf(), ca.Chain.Leaf()) {
		return &lag{rotation.Switch, "the issuer signs with root " + pki.ShortFingerprint(ca.Chain.Root()) + " now", end}
	}
	if missing := wanted.Without(held.Contains); len(missing) > 0 {
		return &lag{rotation.Trust, "ca.crt lacks root " + pki.ShortFingerprint(missing[0]), end}
	}
	if surplus := held.Without(wanted.Contains); len(surplus) > 0 {
		return &lag{rotation.Retire, "ca.crt still holds root " + pki.ShortFingerprint(surplus[0]), end}
	}
	return nil
}
