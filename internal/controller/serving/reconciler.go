// Package serving turns certlet.dev/serving-secret into Certificates, one for each
// Secret however many objects name it. certlet or cert-manager then issues them like any
// other Certificate.
package serving

import (
	"context"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/audit"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/servicename"
	"github.com/certlet/certlet/internal/target"
	"github.com/certlet/certlet/internal/tlssecret"
)

const (
	serviceKind = "Service"
	secretKind  = "Secret"
)

// Options are the controller's dependencies and settings.
type Options struct {
	Cluster       *kube.Cluster
	Secrets       *tlssecret.Store
	Targets       *target.Store
	ClusterDomain string
	// OpenShift turns on OpenShift's spelling of the annotation.
	OpenShift bool
}

// reconciler has two kinds of key in its queue. The pass of a Service or target
// checks its annotations and queues the Secrets that they name. The pass of a
// Secret does the work.
type reconciler struct {
	Options
	services *servicename.Lookup
}

type pass = kube.Pass[memory]

func keyOfSecret(namespace, name string) kube.Key {
	return kube.Key{Kind: secretKind, ObjectKey: client.ObjectKey{Namespace: namespace, Name: name}}
}

// New returns the controller, which acts in both modes, and its answer to what a Certificate was made for.
func New(options Options) (kube.Loop, audit.Witness) {
	r, c := &reconciler{Options: options, services: servicename.NewLookup(options.Cluster.Live)}, options.Cluster
	// An applicant that was refused a Secret can have it once the Certificate or import
	// that claimed it is gone, so changes to those kinds queue the Secret too.
	feeds := []kube.Feed{
		kube.Watch(c, &cmapi.Certificate{}, func(crt *cmapi.Certificate, q kube.Queue) {
			if tlssecret.MadeForAnnotation(crt) {
				q.Add(keyOfSecret(crt.Namespace, crt.Name))
			}
			q.AddIfRemembered(keyOfSecret(crt.Namespace, crt.Spec.SecretName))
		}),
		kube.Watch(c, &certletv1.CertificateImport{}, func(imp *certletv1.CertificateImport, q kube.Queue) {
			q.AddIfRemembered(keyOfSecret(imp.Namespace, imp.Spec.SecretName))
		}),
	}
	for _, kind := range applicantKinds() {
		c.Index(kind, secretField, func(obj client.Object) []string { return indexValues(obj, r.OpenShift) })
		name := kind.GetObjectKind().GroupVersionKind().Kind
		feeds = append(feeds, kube.Watch(c, kind, func(obj client.Object, q kube.Queue) {
			if secret, fault := secretNameOf(obj, r.OpenShift); secret != "" || fault != nil {
				q.Add(kube.Key{Kind: name, ObjectKey: client.ObjectKeyFromObject(obj)})
			}
		}))
	}
	return kube.Controller[memory]{
		Name:      "serving",
		Workers:   4,
		Feeds:     feeds,
		Reads:     append(applicantKinds(), &corev1.Secret{}, &cmapi.Certificate{}),
		Reconcile: r.reconcile,
	}.Loop(c), r.askFor
}

func (r *reconciler) reconcile(ctx context.Context, pass *pass) error {
	if pass.Key.Kind == secretKind {
		return r.reconcileSecret(ctx, pass)
	}
	return r.reconcileApplicant(ctx, pass)
}

// reconcileApplicant queues the Secrets that a Service or target asks for, and
// warns of what is wrong with that object itself.
func (r *reconciler) reconcileApplicant(ctx context.Context, pass *pass) error {
	meta, called, err := r.annotated(ctx, pass.Key)
	if err != nil {
		return err
	}
	if meta == nil {
		pass.Forget()
		return nil
	}
	name, fault := secretNameOf(meta, r.OpenShift)
	if name == "" {
		pass.Warn(meta, fault)
		return nil
	}
	_, fault = issuerOf(meta)
	pass.Warn(meta, fault)
	for _, key := range called {
		if fault := checkCalled(key); fault != nil {
			pass.Warn(meta, fault)
			continue
		}
		if !r.Cluster.Serves(key.Namespace) {
			continue // the injector warns of that
		}
		pass.Enqueue(keyOfSecret(key.Namespace, name))
		if meta.Kind != string(target.CRD) {
			continue
		}
		if service, err := r.liveService(ctx, key); err != nil {
			return err
		} else if service == nil {
			pass.Warn(meta, problem.New(reasonUnresolved, "It calls Service %s, which does not exist; create it, and Secret %s will follow", key, name))
		}
	}
	return nil
}
