// Package certificate is the Certificate controller of a standalone certlet.
//
// A pass reads the Certificate's Secret and issuer, lets decide work out what
// the Secret should hold, and writes the Secret and then the status, each at
// most once. The Secret is the state: all else can be rebuilt from it.
package certificate

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"sync"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/certstatus"
	"github.com/certlet/certlet/internal/controller/issuer"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/schedule"
)

// Surveyor finds the readers of a Certificate's Secret.
type Surveyor interface {
	Timing() rotation.Timing
	OfCertificate(ctx context.Context, crt *cmapi.Certificate, lineage []client.ObjectKey, inCACrt bool) rotation.Survey
}

// Options are the controller's dependencies and settings.
type Options struct {
	Cluster  *kube.Cluster
	Mode     kube.Mode
	Resolver *issuer.Resolver
	Surveyor Surveyor
	// Direct reports whether an issuer that certlet serves may sign with no
	// CertificateRequest.
	Direct func(namespace string, ref cmmeta.IssuerReference) bool
	// OwnerReferences makes every Secret go with its Certificate.
	OwnerReferences bool
	Backoff         schedule.Backoff
}

type reconciler struct {
	Options
	tracker  kube.Tracker[client.ObjectKey]
	writes   kube.Writes[client.ObjectKey]
	damper   kube.Damper[types.UID]
	warnings kube.Warnings[client.ObjectKey]
	wordings kube.Wordings[types.UID]
	pacer    rotation.Pacer
	keys     *keyMaker

	mu       sync.Mutex
	memories map[client.ObjectKey]*memory
}

// memory is what one pass leaves for the next. Losing it loses only work.
type memory struct {
	uid        types.UID
	generation int64
	// secretVersion is the Secret's as it was last known to be right.
	secretVersion string
	// applied sums up the layout that was last written.
	applied [sha256.Size]byte

	key       *keyJob
	candidate *candidate
	turn      time.Time
	// requested names the key Secret of the last request that was created.
	requested string
}

func (m *memory) dropKey() {
	if m.key != nil {
		m.key.cancel()
	}
	m.key = nil
}

func (m *memory) dropIssuance() {
	m.dropKey()
	m.candidate, m.turn, m.requested = nil, time.Time{}, ""
}

// Setup registers the controller, which acts only while certlet is standalone.
func Setup(mgr manager.Manager, options Options) error {
	c := options.Cluster
	r := &reconciler{Options: options, keys: newKeyMaker(&c.Activity), memories: map[client.ObjectKey]*memory{}}
	c.Index(&cmapi.CertificateRequest{}, ownerField, func(obj client.Object) []string {
		if owner := metav1.GetControllerOfNoCopy(obj); owner != nil {
			return []string{string(owner.UID)}
		}
		return nil
	})
	return kube.Controller[client.ObjectKey]{
		Name:      "certificate",
		Workers:   16,
		Reconcile: r.reconcile,
		Sources: append(r.tracker.Sources(c, &corev1.Secret{}, &cmapi.Certificate{}, &cmapi.CertificateRequest{},
			&cmapi.Issuer{}, &cmapi.ClusterIssuer{},
			&certletv1.CertletIssuer{}, &certletv1.CertletClusterIssuer{}, &certletv1.CertificateImport{}),
			kube.Watch(c, &cmapi.Certificate{}, enqueue),
			kube.Feed(r.keys.feed),
			kube.OnModeChange(c, r.Mode, c.Keys(&cmapi.CertificateList{}))),
	}.Register(mgr, c)
}

// neverIssued marks the Certificates that go ahead of all others: something is
// waiting to start on them, while the others have certificates that work.
// A temporary certificate does not work.
func neverIssued(crt *cmapi.Certificate) bool {
	return crt.Status.NotAfter == nil || crt.Status.Revision == nil &&
		crt.Annotations[cmapi.IssueTemporaryCertificateAnnotation] == "true" &&
		certstatus.Condition(crt, cmapi.CertificateConditionReady).Status != cmmeta.ConditionTrue
}

func enqueue(crt *cmapi.Certificate, q kube.Queue[client.ObjectKey]) {
	if neverIssued(crt) && !q.Superseded() {
		q.AddAt(kube.Urgent, client.ObjectKeyFromObject(crt))
	} else {
		q.Add(client.ObjectKeyFromObject(crt))
	}
}

func (r *reconciler) reconcile(ctx context.Context, key client.ObjectKey) (reconcile.Result, error) {
	crt, now := new(cmapi.Certificate), time.Now()
	if err := r.Cluster.Get(ctx, key, crt); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	if r.writes.Stale(key, crt.ResourceVersion) {
		return reconcile.Result{}, nil
	}
	if crt.UID == "" || crt.DeletionTimestamp != nil || !r.Mode.Standalone() {
		r.forget(key)
		return reconcile.Result{}, nil
	}

	p := &pass{reconciler: r, crt: crt, memory: r.recall(crt), now: now}
	err := p.run(r.tracker.Begin(ctx, key))
	switch {
	case errors.Is(err, errSlowed):
		return kube.WakeAt(p.wake, now), nil
	case kube.IsRace(err) || err != nil && p.configErr == nil && p.transientErr == nil:
		return reconcile.Result{}, err // nothing is known that the status could show
	}

	if status := statusOf(crt, p.outcome, now); !equality.Semantic.DeepEqual(status, crt.Status) {
		crt.Status = status
		if err := r.Cluster.Status().Update(ctx, crt); err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
		r.writes.Wrote(key, crt.ResourceVersion)
	}
	var problems []*problem.Problem
	if fault := cmp.Or(p.configErr, p.failure, p.transientErr); fault != nil {
		problems = append(problems, fault)
	}
	return requeue(crt, schedule.Earliest(p.wake, r.warnings.Report(r.Cluster.Events, key, crt, problems, now)), now), err
}

// requeue keeps a Certificate that was never issued in the queue even with no
// timer of its own. The key or the answer that it waits for then wakes it at
// that entry's priority, and not behind all other changes.
func requeue(crt *cmapi.Certificate, wake, now time.Time) reconcile.Result {
	priority := kube.Normal
	if neverIssued(crt) {
		priority, wake = kube.Urgent, schedule.Earliest(wake, now.Add(time.Hour))
	}
	result := kube.WakeAt(wake, now)
	result.Priority = &priority
	return result
}

func (r *reconciler) recall(crt *cmapi.Certificate) *memory {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := client.ObjectKeyFromObject(crt)
	m := r.memories[key]
	if m == nil || m.uid != crt.UID {
		m = &memory{uid: crt.UID}
		r.memories[key] = m
	}
	if m.generation != crt.Generation {
		m.generation, m.candidate, m.secretVersion, m.requested = crt.Generation, nil, "", ""
	}
	return m
}

func (r *reconciler) forget(key client.ObjectKey) {
	r.tracker.Forget(key)
	r.warnings.Report(r.Cluster.Events, key, nil, nil, time.Time{})
	r.mu.Lock()
	defer r.mu.Unlock()
	if m := r.memories[key]; m != nil {
		m.dropKey()
	}
	delete(r.memories, key)
}
