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
	pacer rotation.Pacer
}

// New returns the controller, which acts only while certlet is not standalone.
func New(options Options) kube.Loop {
	r, c := &reconciler{Options: options}, options.Cluster
	return kube.Controller[reissueAttempts]{
		Name:    "follow",
		Workers: 4,
		Triggers: []kube.Trigger{
			kube.Watch(c, &cmapi.Certificate{}, func(crt *cmapi.Certificate, q kube.Queue) {
				if issuerref.IsCertlet(crt.Spec.IssuerRef) {
					kube.Itself(crt, q)
				}
			}),
			kube.OnModeChange(c, r.Mode, c.Keys(&cmapi.CertificateList{})),
		},
		Reads:     []client.Object{&corev1.Secret{}, &certletv1.CertletIssuer{}, &certletv1.CertletClusterIssuer{}},
		Reconcile: r.reconcile,
	}.Loop(c)
}

func (r *reconciler) reconcile(ctx context.Context, pass *kube.Pass[reissueAttempts]) error {
	crt, key, now := new(cmapi.Certificate), pass.Key, pass.Now
	if found, err := pass.Load(ctx, crt); !found {
		return err
	}
	if !issuerref.IsCertlet(crt.Spec.IssuerRef) || crt.DeletionTimestamp != nil || !r.beside() {
		return nil
	}

	p := pass.Recall(crt.UID)
	ca, err := r.Authorities.Open(ctx, key.Namespace, crt.Spec.IssuerRef)
	if problem.From(err) != nil {
		return nil // the Certificate's request says so
	} else if err != nil {
		return err
	}
	secretKey := client.ObjectKey{Namespace: key.Namespace, Name: crt.Spec.SecretName}
	secret, err := r.Cluster.Secrets.Get(ctx, secretKey)
	if err != nil {
		return err
	}
	lag := lagOf(crt, secret, &ca.IssuingCA)
	if lag == nil {
		p.caughtUp()
		return nil
	}
	p.lagging(ca.IssuingCA.Roots(), now)
	if certstatus.Issuing(crt) {
		return nil
	}

	var trust rotation.Wait
	if lag.step == rotation.Switch {
		// The issuer has seen to this, unless its CA is a new one altogether.
		trust = r.Surveyor.Timing().AwaitTrust(rotation.Handover{Next: ca.IssuingCA.Chain.Root(), Published: p.since, End: lag.end},
			r.Surveyor.OfCertificate(kube.Untracked(ctx), crt, nil, false))
		if !trust.Over(now) {
			pass.WakeAt(trust.Recheck(now))
			return nil
		}
	}
	if p.next.IsZero() {
		p.next = r.pacer.Turn(lag.end, now)
	}
	if now.Before(p.next) {
		pass.WakeAt(p.next)
		return nil
	}

	// The cache can show an issuance as over before it shows the Secret.
	if secret, err = r.Cluster.Secrets.Fetch(ctx, secretKey); err != nil || lagOf(crt, secret, &ca.IssuingCA) == nil {
		return err
	}
	reason := "Rotation" + string(lag.step)
	message := fmt.Sprintf("Reissue asked for by certlet: %s", lag.why)
	certstatus.AskForIssuance(crt, reason, message, now)
	if err := r.Cluster.Status().Update(ctx, crt); err != nil {
		return client.IgnoreNotFound(err)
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
	return nil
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
