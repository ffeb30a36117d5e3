// Package serving turns certlet.dev/serving-secret into Certificates, one for
// each Secret however many objects name it. From there the usual path takes
// over, be it certlet's or cert-manager's.
package serving

import (
	"context"
	"slices"
	"sync"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/target"
)

const (
	serviceKind = "Service"
	secretKind  = "Secret"

	rememberedServices = 4096
)

// Options are the controllers' dependencies and settings.
type Options struct {
	Cluster       *kube.Cluster
	Targets       *target.Store
	Mode          kube.Mode
	ClusterDomain string
	// OpenShift turns on OpenShift's spelling of the annotation.
	OpenShift bool
}

// subject is a key of the queue. The pass of an annotated object checks it and
// queues the Secrets that it names, and the pass of a Secret does the work.
type subject struct {
	kind string
	client.ObjectKey
}

func (s subject) String() string {
	return target.Key{Kind: target.Kind(s.kind), Namespace: s.Namespace, Name: s.Name}.String()
}

// MarshalLog keeps the embedded key from hiding the kind in a log line.
func (s subject) MarshalLog() any { return s.String() }

type reconciler struct {
	Options
	queue    kube.Queue[subject]
	tracker  kube.Tracker[subject]
	warnings kube.Warnings[subject]
	damper   kube.Damper[client.ObjectKey]
	writes   kube.Writes[client.ObjectKey]
	headless *lru.Cache

	mu       sync.Mutex
	memories map[client.ObjectKey]*memory
}

// Setup registers the controllers, which act in both modes.
func Setup(mgr manager.Manager, options Options) error {
	r := &reconciler{Options: options, headless: lru.New(rememberedServices), memories: map[client.ObjectKey]*memory{}}
	c := r.Cluster
	applicants := append(r.tracker.Sources(c, append(applicantKinds(), &corev1.Secret{}, &cmapi.Certificate{})...),
		kube.Feed(func(_ context.Context, q kube.Queue[subject]) { r.queue = q }),
		kube.Watch(c, &cmapi.Certificate{}, func(crt *cmapi.Certificate, q kube.Queue[subject]) {
			if generated(crt) {
				q.Add(subject{secretKind, client.ObjectKeyFromObject(crt)})
			}
			r.claimChanged(crt.Namespace, crt.Spec.SecretName, q)
		}),
		kube.Watch(c, &certletv1.CertificateImport{}, func(imp *certletv1.CertificateImport, q kube.Queue[subject]) {
			r.claimChanged(imp.Namespace, imp.Spec.SecretName, q)
		}))
	for _, kind := range applicantKinds() {
		c.Index(kind, secretField, func(obj client.Object) []string { return indexValues(obj, r.OpenShift) })
		name := kind.GetObjectKind().GroupVersionKind().Kind
		applicants = append(applicants, kube.Watch(c, kind, func(obj client.Object, q kube.Queue[subject]) {
			if secret, fault := secretNameOf(obj, r.OpenShift); secret != "" || fault != nil {
				q.Add(subject{name, client.ObjectKeyFromObject(obj)})
			}
		}))
	}
	if err := (kube.Controller[subject]{Name: "serving", Workers: 4, Reconcile: r.reconcile, Sources: applicants}).Register(mgr, c); err != nil {
		return err
	}
	return setupSecretOwners(mgr, c, r.Mode)
}

// claimChanged lets an annotation have a Secret once its other writer is gone.
func (r *reconciler) claimChanged(namespace, secretName string, q kube.Queue[subject]) {
	key := client.ObjectKey{Namespace: namespace, Name: secretName}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.memories[key] != nil {
		q.Add(subject{secretKind, key})
	}
}

func (r *reconciler) reconcile(ctx context.Context, key subject) (reconcile.Result, error) {
	ctx, now := r.tracker.Begin(ctx, key), time.Now()
	pass := r.reconcileApplicant
	if key.kind == secretKind {
		pass = r.reconcileSecret
	}
	wake, err := pass(ctx, key, now)
	return kube.WakeAt(wake, now), err
}

func (r *reconciler) reconcileApplicant(ctx context.Context, key subject, now time.Time) (time.Time, error) {
	meta, called, err := r.annotated(ctx, key)
	if err != nil {
		return time.Time{}, err
	}
	var problems []*problem.Problem
	if meta == nil {
		r.tracker.Forget(key)
	} else if problems, err = r.dispatch(ctx, meta, called); err != nil {
		return time.Time{}, err
	}
	return r.warnings.Report(r.Cluster.Events, key, meta, problems, now), nil
}

// dispatch queues the Secrets that an object asks for, and returns what is
// wrong with the object itself.
func (r *reconciler) dispatch(ctx context.Context, meta *metav1.PartialObjectMetadata, called []client.ObjectKey) ([]*problem.Problem, error) {
	name, fault := secretNameOf(meta, r.OpenShift)
	if name == "" {
		return present(fault), nil
	}
	_, fault = issuerOf(meta)
	problems := present(fault)
	for _, key := range called {
		if fault := checkCalled(key); fault != nil {
			problems = append(problems, fault)
			continue
		}
		if !r.Cluster.Serves(key.Namespace) {
			continue // the injector says so
		}
		r.queue.Add(subject{secretKind, client.ObjectKey{Namespace: key.Namespace, Name: name}})
		if meta.Kind != string(target.CRD) {
			continue
		}
		if service, err := r.liveService(ctx, key); err != nil {
			return nil, err
		} else if service == nil {
			problems = append(problems, problem.New(reasonUnresolved, "It calls Service %s, which does not exist; create it, and Secret %s will follow", key, name))
		}
	}
	return problems, nil
}

// present drops the problems that are nil.
func present(problems ...*problem.Problem) []*problem.Problem {
	return slices.DeleteFunc(problems, func(p *problem.Problem) bool { return p == nil })
}
