// Package inject keeps the CA bundles of webhook configurations, CRDs,
// APIServices and ConfigMaps in step with the Secrets that they follow.
package inject

import (
	"cmp"
	"context"
	"errors"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/signer"
	"github.com/certlet/certlet/internal/target"
	"github.com/certlet/certlet/internal/tlssecret"
)

var kinds = append([]target.Kind{target.ConfigMap}, target.Callers...)

// Options are the injector's dependencies and settings.
type Options struct {
	Cluster  *kube.Cluster
	Secrets  *tlssecret.Store
	Targets  *target.Store
	Resolver *signer.Resolver
	Mode     kube.Mode
	// APIServerCA is the PEM for cert-manager.io/inject-apiserver-ca.
	APIServerCA []byte
	// OpenShift turns on OpenShift's spellings of the annotations.
	OpenShift bool
}

type reconciler struct {
	Options
	index *Index
}

type pass = kube.Pass[kube.NoMemory]

// New returns the injector, and its record of the targets.
func New(options Options) (kube.Loop, *Index) {
	r, c := &reconciler{Options: options, index: newIndex(options)}, options.Cluster
	return kube.Controller[kube.NoMemory]{
		Name:    "inject",
		Workers: 4,
		Backlog: &r.index.backlog,
		Feeds:   append(r.Targets.Feeds(kinds), kube.OnModeChange(c, r.Mode, r.allKeys)),
		Reads: []client.Object{
			&corev1.Secret{}, kube.Metadata(&corev1.Service{}), &cmapi.Certificate{},
			&certletv1.CertletIssuer{}, &certletv1.CertletClusterIssuer{}, &certletv1.CertificateImport{},
		},
		Reconcile: r.reconcile,
	}.Loop(c), r.index
}

func (r *reconciler) allKeys(ctx context.Context) ([]kube.Key, error) {
	targets, err := r.Targets.Keys(ctx, kinds)
	keys := make([]kube.Key, len(targets))
	for i, key := range targets {
		keys[i] = key.QueueKey()
	}
	return keys, err
}

func (r *reconciler) reconcile(ctx context.Context, pass *pass) error {
	key := target.KeyFrom(pass.Key)
	t, err := r.Targets.Get(kube.Untracked(ctx), key)
	if err != nil {
		return err
	}
	if t == nil {
		r.index.forget(key)
		return nil
	}

	desired, problems, err := r.read(ctx, t)
	if err != nil {
		return err
	}
	p := decide(t, desired, pass.Now)
	pass.WakeAt(p.expiry)
	repair := r.index.record(t, p)
	if wantsCainjector(t) && !r.Mode.Injecting() {
		pass.Warn(t.Meta, r.deferToCainjector(t, p)...)
		return nil
	}

	pass.Warn(t.Meta, problems...)
	err = client.IgnoreNotFound(r.write(ctx, pass, t, p, repair))
	if err != nil {
		pass.Warn(t.Meta, problem.New("InjectionFailed", "The API server refuses the CA bundle: %v", err))
	}
	return err
}

// read gathers each entry's desiredBundle. An entry with a problem holds up no other.
func (r *reconciler) read(ctx context.Context, t *target.Target) ([]desiredBundle, []*problem.Problem, error) {
	cainjector, certlet := wantsCainjector(t), r.wantsCertlet(t)
	desired := make([]desiredBundle, len(t.Entries))
	if t.Insecure && (cainjector || certlet) {
		return desired, []*problem.Problem{problem.New("InsecureSkipTLSVerify",
			"spec.insecureSkipTLSVerify is true, and the API server allows no caBundle beside it; remove it")}, nil
	}
	var faults []error
	for i, entry := range t.Entries {
		if cainjector {
			faults = append(faults, r.fromCainjectorAnnotations(ctx, t, &desired[i]))
		}
		if certlet {
			faults = append(faults, r.fromCertletAnnotations(ctx, t, entry, &desired[i]))
		}
	}
	if cainjector || certlet {
		faults = append(faults, r.addAnnounced(ctx, t, desired))
	}
	var problems []*problem.Problem
	for _, err := range faults {
		if fault := problem.From(err); fault != nil {
			problems = append(problems, fault)
		} else if err != nil && !errors.Is(err, errNotOurs) {
			return nil, nil, err
		}
	}
	return desired, problems, nil
}

// write carries the plan out. repair tells that doing so undoes another writer's change.
func (r *reconciler) write(ctx context.Context, pass *pass, t *target.Target, p plan, repair bool) error {
	if !wantsCainjector(t) && !r.wantsCertlet(t) {
		return nil
	}
	patch, err := t.Patch(p.bundles())
	if err != nil || patch == nil {
		return err
	}
	contested := func() *problem.Problem {
		return problem.New("Contested",
			"Another writer (%s) keeps overwriting the CA bundle, so certlet repairs it only every %s; take the caBundle out of that tool's manifests",
			cmp.Or(kube.LastWriter(t.Meta, kube.FieldManager), "unknown"), kube.RepairInterval)
	}
	if repair && !pass.MayRepair(t.Name, t.Meta, contested) {
		return nil
	}
	patched, err := r.Targets.Patch(ctx, t.Key, patch)
	if err != nil {
		return err
	}
	r.index.record(patched, p.applied())
	log.FromContext(ctx).Info("injected", "repair", repair)
	rotation.Report{Events: r.Cluster.Events, Object: t.Meta}.Dropped(p.dropped)
	return nil
}

// deferToCainjector lists the Warnings for a target that certlet leaves to cainjector.
func (r *reconciler) deferToCainjector(t *target.Target, p plan) []*problem.Problem {
	var problems []*problem.Problem
	if r.wantsCertlet(t) {
		problems = append(problems, problem.New("TwoInjectors",
			"It has cert-manager's inject annotation as well as certlet's, so certlet leaves it to cainjector; remove one of them"))
	}
	if p.distrusted != "" {
		problems = append(problems, problem.New("DistrustedRoot",
			"Its caBundle still holds distrusted root %s, which cainjector never removes; set the caBundle to the Secret's ca.crt, or let certlet inject", p.distrusted))
	}
	return problems
}
