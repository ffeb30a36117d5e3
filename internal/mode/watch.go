package mode

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// watcher gathers evidence through watches of its own. The manager's cache would
// need every Lease in the cluster, and there is one for each node.
type watcher struct {
	informers      []cache.Controller
	configurations cache.Store
	changed        chan struct{}

	mu     sync.Mutex
	leases map[client.ObjectKey]term
}

func newWatcher(config *rest.Config, leaseNamespaces []string) (*watcher, error) {
	clients, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("making a client to look for cert-manager: %w", err)
	}
	w := &watcher{changed: make(chan struct{}, 1), leases: map[client.ObjectKey]term{}}

	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(clients.AdmissionregistrationV1().RESTClient(),
			"validatingwebhookconfigurations", metav1.NamespaceAll, fields.Everything()),
		ObjectType: &admissionv1.ValidatingWebhookConfiguration{},
		Transform:  slim,
		Handler:    onEvent(func(any) { w.notify() }),
	})
	w.configurations, w.informers = store, []cache.Controller{informer}

	for _, key := range leaseKeys(leaseNamespaces) {
		// RBAC takes a field selector on the name as a request for that name.
		_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
			ListerWatcher: cache.NewListWatchFromClient(clients.CoordinationV1().RESTClient(),
				"leases", key.Namespace, fields.OneTermEqualSelector("metadata.name", key.Name)),
			ObjectType: &coordinationv1.Lease{},
			Handler:    onEvent(func(object any) { w.sawLease(key, object) }),
		})
		w.informers = append(w.informers, informer)
	}
	return w, nil
}

// onEvent calls saw with the object as it now is, or with nil if it is gone.
func onEvent(saw func(object any)) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    saw,
		UpdateFunc: func(_, object any) { saw(object) },
		DeleteFunc: func(any) { saw(nil) },
	}
}

// slim drops all but names from a configuration; caBundles make up most of one.
func slim(object any) (any, error) {
	full, ok := object.(*admissionv1.ValidatingWebhookConfiguration)
	if !ok {
		return object, nil
	}
	kept := &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: full.Name, UID: full.UID, ResourceVersion: full.ResourceVersion},
	}
	if slices.ContainsFunc(full.Webhooks, isCertManagers) {
		kept.Webhooks = []admissionv1.ValidatingWebhook{{Name: WebhookName}}
	}
	return kept, nil
}

func (w *watcher) sawLease(key client.ObjectKey, object any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if lease, ok := object.(*coordinationv1.Lease); ok {
		w.leases[key] = w.leases[key].observe(lease, time.Now())
	} else {
		delete(w.leases, key)
	}
	w.notify()
}

func (w *watcher) notify() {
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

// start runs the watches until ctx ends, and reports whether they all got their
// first answer before that.
func (w *watcher) start(ctx context.Context) bool {
	var synced []cache.InformerSynced
	for _, informer := range w.informers {
		go informer.RunWithContext(ctx)
		synced = append(synced, informer.HasSynced)
	}
	return cache.WaitForCacheSync(ctx.Done(), synced...)
}

func (w *watcher) evidence() evidence {
	var seen evidence
	for _, object := range w.configurations.List() {
		if configuration, ok := object.(*admissionv1.ValidatingWebhookConfiguration); ok {
			seen.addConfiguration(configuration)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for key, lease := range w.leases {
		seen.addLease(key.Name, lease.end)
	}
	return seen
}

// reference points at a configuration, with the UID by which kubectl describe
// finds its Events.
func (w *watcher) reference(name string) *corev1.ObjectReference {
	reference := &corev1.ObjectReference{
		APIVersion: admissionv1.SchemeGroupVersion.String(),
		Kind:       "ValidatingWebhookConfiguration",
		Name:       name,
	}
	object, _, _ := w.configurations.GetByKey(name) // a store in memory has no errors
	if configuration, ok := object.(metav1.Object); ok {
		reference.UID = configuration.GetUID()
	}
	return reference
}
