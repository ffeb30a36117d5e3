// Package reissue takes cert-manager's Certificates through the rotations of certlet's
// issuers. cert-manager writes ca.crt only when it issues, so each step needs a reissue
// of every Certificate, which this controller asks for as `cmctl renew` does.
package reissue

import (
	"cmp"
	"context"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/certstatus"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/signer"
	"github.com/certlet/certlet/internal/tlssecret"
	"github.com/certlet/certlet/internal/trust"
)

// Options are the controller's dependencies.
type Options struct {
	Cluster  *kube.Cluster
	Mode     kube.Mode
	Resolver *signer.Resolver
	Surveyor *trust.Surveyor
	// Backlog is kept up to date for the Surveyor.
	Backlog *kube.Backlog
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
		Feeds: []kube.Feed{
			kube.Watch(c, &cmapi.Certificate{}, func(crt *cmapi.Certificate, q kube.Queue) {
				if !r.Mode.Standalone() {
					kube.Itself(crt, q)
				}
			}),
			kube.OnModeChange(c, r.Mode, c.Keys(&cmapi.CertificateList{})),
		},
		Reads:     []client.Object{&corev1.Secret{}, &certletv1.CertletIssuer{}, &certletv1.CertletClusterIssuer{}},
		Reconcile: r.reconcile,
		Backlog:   r.Backlog,
	}.Loop(c)
}

func secretKeyOf(crt *cmapi.Certificate) client.ObjectKey {
	return client.ObjectKey{Namespace: crt.Namespace, Name: crt.Spec.SecretName}
}

func (r *reconciler) read(ctx context.Context, crt *cmapi.Certificate, now time.Time) (f facts, err error) {
	f.crt = crt
	if f.told, err = r.Resolver.Announced(ctx, crt.Namespace); err != nil {
		return f, err
	}
	if issuerref.IsCertlet(crt.Spec.IssuerRef) {
		// The Certificate's request shows a Problem with the issuer.
		if f.signer, err = r.Resolver.Resolve(ctx, crt.Namespace, crt.Spec.IssuerRef, now); err != nil && problem.From(err) == nil {
			return f, err
		}
	}
	switch {
	case f.signer != nil:
		f.ca, f.told = f.signer.CA, f.told.Join(f.signer.CA.History.Distrusts())
	case f.told.Empty():
		f.current = tlssecret.Read(nil) // no Secret is parsed for a Certificate that is none of certlet's business
		return f, nil
	}
	secret, err := r.Cluster.Secrets.Get(ctx, secretKeyOf(crt))
	f.current = tlssecret.Read(secret)
	return f, err
}

func (r *reconciler) reconcile(ctx context.Context, pass *kube.Pass[reissueAttempts]) error {
	crt, now := new(cmapi.Certificate), pass.Now
	if found, err := pass.Load(ctx, crt); !found || crt.DeletionTimestamp != nil || !r.besideCertManager() {
		return err
	}
	if dropStandaloneConditions(&crt.Status) {
		return client.IgnoreNotFound(r.Cluster.Status().Update(ctx, crt)) // the write brings the next pass
	}
	f, err := r.read(ctx, crt, now)
	if err != nil {
		return err
	}
	pass.Warn(crt, f.warnings()...)
	due := f.dueStep()
	if due == nil && f.ca == nil {
		return nil
	}
	attempts := pass.Recall(crt.UID)
	if due == nil {
		attempts.caughtUp()
		return nil
	}
	attempts.lagging(f.wantedRoots(), now)
	if certstatus.Issuing(crt) {
		return nil
	}

	state := f.rotation(due, attempts.since)
	result := r.Surveyor.Advance(ctx, trust.OfCertificate(crt, nil, false), state, now)
	if !result.Switched {
		if !result.Waiting.Refused(now) {
			pass.StayInBacklog()
		}
		pass.Warn(crt, result.Waiting.Fault(crt.Namespace, now))
		pass.WakeAt(result.Wake)
		return nil
	}
	if attempts.requests == 0 && f.distrusting() {
		attempts.next = now
	} else if attempts.next.IsZero() {
		attempts.next = r.pacer.Turn(f.ca.Chain.Root(), f.current.Chain.End(), now)
	}
	if now.Before(attempts.next) {
		if attempts.requests == 0 {
			pass.StayInBacklog()
		}
		pass.WakeAt(attempts.next)
		return nil
	}

	// The cache can show a Certificate's issuance as over before it shows the new Secret.
	// So the lag is confirmed with the API server before another reissue is asked for.
	secret, err := r.Cluster.Secrets.Fetch(ctx, secretKeyOf(crt))
	if f.current = tlssecret.Read(secret); err != nil || f.dueStep() == nil {
		return err
	}
	if err := r.askForReissue(ctx, crt, due, attempts, now); err != nil {
		return client.IgnoreNotFound(err)
	}
	rotation.Report{Events: r.Cluster.Events, Object: crt}.MissedDeadlines(result.Ended...)
	log.FromContext(ctx).Info("rotation", "step", due.Step, "reason", "Reissue", "issuer", issuerref.String(crt.Spec.IssuerRef), "root", pki.Fingerprint(cmp.Or(state.Handover.Next, f.current.Root)))
	return nil
}

// dropStandaloneConditions removes what certlet showed while it issued the Certificate, and reports
// whether there was any. cert-manager would keep those conditions for ever, as a rotation that never ends.
func dropStandaloneConditions(status *cmapi.CertificateStatus) bool {
	before := len(status.Conditions)
	for _, kind := range []cmapi.CertificateConditionType{certletv1.ConditionRotating, certletv1.ConditionDeadlineMissed, certletv1.ConditionRenewable} {
		certstatus.Remove(status, kind)
	}
	return len(status.Conditions) < before
}

func (r *reconciler) askForReissue(ctx context.Context, crt *cmapi.Certificate, due *rotation.DueStep, attempts *reissueAttempts, now time.Time) error {
	reason, message := "Rotation"+string(due.Step), "Reissue asked for by certlet: "+due.Why
	certstatus.AskForIssuance(crt, reason, message, now)
	if err := r.Cluster.Status().Update(ctx, crt); err != nil {
		return err
	}
	attempts.asked(now)
	r.Cluster.Events.Normal(crt, reason, message)
	if attempts.contested() {
		r.Cluster.Events.Warn(crt, problem.New("Contested",
			"Another writer keeps changing the certificates in Secret %q, so certlet asks for reissues ever more slowly; "+
				"take the Secret out of that tool's hands, or annotate this Certificate with %s: \"false\"", crt.Spec.SecretName, certletv1.FollowCAAnnotation))
	}
	return nil
}

// besideCertManager reports whether the Certificates are cert-manager's to issue.
func (r *reconciler) besideCertManager() bool { return kube.Known(r.Mode) && !r.Mode.Standalone() }
