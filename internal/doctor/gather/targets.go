package gather

import (
	"context"
	"slices"
	"strings"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/doctor"
	"github.com/certlet/certlet/internal/install"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/mode"
	"github.com/certlet/certlet/internal/objectref"
	"github.com/certlet/certlet/internal/target"
)

// listTargets lists the webhook configurations, conversion CRDs and aggregated APIServices that the survey covers.
func (s *survey) listTargets(ctx context.Context) (objects []client.Object) {
	for _, kind := range target.Callers {
		s.tryOutside(string(kind), strings.ToLower(string(kind))+"s", func() error {
			return each(ctx, s.client, kind.NewList(), func(object client.Object) {
				if slices.ContainsFunc(target.From(object).Entries, s.covers) {
					// A copy, so that the rest of the page can be freed.
					objects = append(objects, object.DeepCopyObject().(client.Object))
				}
			})
		})
	}
	return objects
}

func (s *survey) covers(entry target.Entry) bool {
	return s.namespace == "" || entry.Service != nil && entry.Service.Namespace == s.namespace
}

func (s *survey) readTargets(ctx context.Context, objects []client.Object, now time.Time) {
	s.found.Targets = make([]doctor.Target, len(objects))
	_ = inParallel(len(objects), func(i int) error {
		s.found.Targets[i] = s.target(ctx, objects[i], now)
		// A rotation writes the caBundle before the certificate, so a caBundle that was read
		// seconds before that certificate can lack its root, though no call has failed.
		if latest := s.newerVersion(ctx, objects[i]); latest != nil {
			s.found.Targets[i] = s.target(ctx, latest, now)
		}
		return nil
	})
}

// newerVersion returns nil unless a target has changed, and the survey still covers it. It lists, as
// that is the right that the first read took.
func (s *survey) newerVersion(ctx context.Context, known client.Object) (latest client.Object) {
	_ = each(ctx, s.client, target.From(known).Kind.NewList(), func(object client.Object) {
		if object.GetResourceVersion() != known.GetResourceVersion() && slices.ContainsFunc(target.From(object).Entries, s.covers) {
			latest = object
		}
	}, client.MatchingFields{metav1.ObjectNameField: known.GetName()}) // after a failure, the first read stands
	return latest
}

func (s *survey) target(ctx context.Context, object client.Object, now time.Time) doctor.Target {
	view := target.From(object)
	view.Entries = slices.DeleteFunc(view.Entries, func(e target.Entry) bool { return !s.covers(e) })
	t := doctor.Target{
		Kind: string(view.Kind), Name: view.Name, Created: object.GetCreationTimestamp().Time,
		Managers: managers(object), Unavailable: unavailable(object),
	}
	var missed gaps
	t.Injection = s.injection(ctx, view, &missed)
	if t.Injection != nil {
		t.Warnings = s.warnings(ctx, view, &missed)
	}
	t.Manifests = s.manifests(ctx, t.Kind, object, &missed)
	admissions := admissions(object)
	for _, entry := range view.Entries {
		t.Entries = append(t.Entries, doctor.Entry{
			Webhook: entry.Name, Bundle: entry.Bundle, SkipVerify: view.Insecure, Admission: admissions[entry.Name],
			Backend: s.backend(ctx, entry, object.GetAnnotations()[certletv1.ServingSecretAnnotation], t.Injection),
		})
	}
	if slices.ContainsFunc(view.Entries, func(e target.Entry) bool { return e.Name == mode.WebhookName }) {
		namespaces := s.found.Controller.Flags().LeaseNamespaces()
		if service := view.Entries[0].Service; service != nil && validKey(service.ObjectKey) {
			namespaces = append(namespaces, service.Namespace)
		}
		if presence, err := mode.Detect(ctx, s.client, namespaces, now); err != nil {
			missed.add(gap("read cert-manager's Leases", "get leases in "+strings.Join(namespaces, ", "), err))
		} else {
			t.CertManagerStopped = !presence.Controller
		}
	}
	t.Gaps = missed
	return t
}

// injection resolves the first annotation that an injector would obey, or returns nil.
func (s *survey) injection(ctx context.Context, view target.Target, missed *gaps) *doctor.Injection {
	asked := view.Kind.Injections(view.Meta, s.found.Controller.Flags().On(install.OpenShiftFlag))
	if len(asked) == 0 {
		return nil
	}
	injection := &doctor.Injection{Injection: asked[0]}
	if kind := injection.Origin.Kind; kind == cmapi.CertificateKind || kind == objectref.SecretKind {
		s.findSecret(ctx, injection, missed)
	}
	return injection
}

// findSecret reads the Secret that an injection names, directly or through a Certificate.
func (r *clusterReader) findSecret(ctx context.Context, injection *doctor.Injection, missed *gaps) {
	key := injection.Origin.ObjectKey()
	if injection.Origin.Kind == cmapi.CertificateKind {
		certificates, err := r.certificatesIn(ctx, key.Namespace)
		if err != nil {
			missed.add(gap("read Certificate "+key.String(), "list certificates.cert-manager.io in "+key.Namespace, err))
			return
		}
		i := slices.IndexFunc(certificates, func(c doctor.Certificate) bool { return c.Name == key.Name })
		if injection.Dangling = i < 0; injection.Dangling {
			return
		}
		key.Name = certificates[i].Spec.SecretName
	}
	if origin, ok := r.secret(ctx, key, missed); ok {
		injection.Secret = &origin
	}
}

// warnings reads certlet's Events on a target. Those of cluster-scoped objects are kept in the
// default namespace.
func (r *clusterReader) warnings(ctx context.Context, view target.Target, missed *gaps) []doctor.Event {
	events, err := r.events.do(string(view.Kind), func() ([]corev1.Event, error) {
		return all[corev1.Event](ctx, r.client, &corev1.EventList{}, client.InNamespace(metav1.NamespaceDefault),
			client.MatchingFields{"involvedObject.kind": string(view.Kind), "type": corev1.EventTypeWarning, "source": kube.FieldManager})
	})
	if err != nil {
		missed.add(gap("read certlet's Events", "list events in "+metav1.NamespaceDefault, err))
	}
	var warnings []doctor.Event
	for _, e := range events {
		if e.InvolvedObject.UID == view.Meta.UID {
			warnings = append(warnings, doctor.Event{Reason: e.Reason, Message: e.Message, Last: e.LastTimestamp.Time})
		}
	}
	return warnings
}

// admissions gives, by webhook name, the part of an entry that target.From leaves out.
func admissions(object client.Object) map[string]*doctor.Admission {
	found := map[string]*doctor.Admission{}
	add := func(w admissionv1.ValidatingWebhook) {
		found[w.Name] = &doctor.Admission{
			Rules: w.Rules, NamespaceSelector: w.NamespaceSelector, ObjectSelector: w.ObjectSelector,
			FailsOpen: ptr.Deref(w.FailurePolicy, admissionv1.Fail) == admissionv1.Ignore, Conditional: len(w.MatchConditions) > 0,
		}
	}
	switch object := object.(type) {
	case *admissionv1.ValidatingWebhookConfiguration:
		for _, w := range object.Webhooks {
			add(w)
		}
	case *admissionv1.MutatingWebhookConfiguration:
		for _, w := range object.Webhooks {
			add(admissionv1.ValidatingWebhook{
				Name: w.Name, Rules: w.Rules, NamespaceSelector: w.NamespaceSelector, ObjectSelector: w.ObjectSelector,
				FailurePolicy: w.FailurePolicy, MatchConditions: w.MatchConditions,
			})
		}
	}
	return found
}

func unavailable(object client.Object) string {
	if api, ok := object.(*apiregistrationv1.APIService); ok {
		for _, c := range api.Status.Conditions {
			if c.Type == apiregistrationv1.Available && c.Status == apiregistrationv1.ConditionFalse {
				return c.Reason + ": " + c.Message
			}
		}
	}
	return ""
}
