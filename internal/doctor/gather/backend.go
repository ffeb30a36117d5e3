package gather

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/doctor"
	"github.com/certlet/certlet/internal/target"
	"github.com/certlet/certlet/internal/workload"
)

// service is what all the entries that call one Service port have in common.
type service struct {
	doctor.Backend
	annotations map[string]string
	mounts      []workload.Mount
}

// backend reads what stands behind an entry. servingSecret is the target's annotation, if any.
func (r *clusterReader) backend(ctx context.Context, entry target.Entry, servingSecret string, injection *doctor.Injection) doctor.Backend {
	var s service
	if entry.Service != nil {
		s, _ = r.services.do(*entry.Service, func() (service, error) { return r.service(ctx, *entry.Service), nil })
	} else {
		s.Route = doctor.RouteURL
		if u, err := url.Parse(entry.URL); err == nil {
			s.Host = u.Hostname()
		}
	}

	missed := gaps(slices.Clone(s.Gaps))
	found := map[types.NamespacedName]*doctor.Secret{}
	if injection != nil && injection.Secret != nil {
		origin := *injection.Secret
		origin.Injected = true
		found[origin.NamespacedName] = &origin
	}
	// note adds a Secret and marks how it was found. An optional one is added only if it
	// exists.
	note := func(name string, optional bool, mark func(*doctor.Secret)) {
		key := types.NamespacedName{Namespace: s.Service.Namespace, Name: name}
		if name == "" || entry.Service == nil {
			return
		}
		if found[key] == nil {
			secret, ok := r.secret(ctx, key, &missed)
			if !ok || secret.Missing && optional {
				return
			}
			found[key] = &secret
		}
		mark(found[key])
	}
	declare := func(secret *doctor.Secret) { secret.Declared = true }
	note(servingSecret, false, declare)
	note(s.annotations[certletv1.ServingSecretAnnotation], false, declare)
	// Many charts carry OpenShift's annotation wherever they are installed.
	note(s.annotations[certletv1.OpenShiftServingSecretAnnotation], true, declare)
	for _, m := range s.mounts {
		if m.Kind != workload.Secret {
			continue
		}
		note(m.Name, m.Optional, func(secret *doctor.Secret) {
			secret.Mounted, secret.Frozen = true, secret.Frozen || m.Frozen
		})
	}

	b := s.Backend
	for _, key := range sortedKeys(found) {
		b.Secrets = append(b.Secrets, *found[key])
	}
	b.Gaps = missed
	return b
}

func (r *clusterReader) service(ctx context.Context, ref target.Service) service {
	s := service{Backend: doctor.Backend{Host: ref.DNSName(), Service: ref.ObjectKey, Port: ref.Port, Route: doctor.RouteNoService}}
	if ref.Namespace == metav1.NamespaceDefault && ref.Name == "kubernetes" {
		s.Route = doctor.RouteLoopback
		return s
	}
	if !validKey(ref.ObjectKey) {
		return s
	}
	var missed gaps
	s.NamespaceLabels = r.namespaceLabels(ctx, ref.Namespace, &missed)
	var object corev1.Service
	switch err := r.client.Get(ctx, ref.ObjectKey, &object); {
	case apierrors.IsNotFound(err):
	case err != nil:
		s.Route = doctor.RouteUnknown
		missed.add(gap("read Service "+ref.String(), "get services in "+ref.Namespace, err))
	default:
		s.annotations = object.Annotations
		r.readEndpoints(ctx, &object, &s, &missed)
		r.readPods(ctx, &object, &s, &missed)
	}
	s.PodCertificates = slices.ContainsFunc(s.mounts, func(m workload.Mount) bool { return m.Kind == workload.Signer })
	s.Gaps = missed
	return s
}

func (r *clusterReader) namespaceLabels(ctx context.Context, name string, missed *gaps) map[string]string {
	namespace, err := r.namespaces.do(name, func() (*corev1.Namespace, error) {
		namespace := &corev1.Namespace{}
		return namespace, client.IgnoreNotFound(r.client.Get(ctx, client.ObjectKey{Name: name}, namespace))
	})
	if err != nil {
		missed.add(gap("read Namespace "+name, "get namespaces", err))
	}
	return namespace.Labels
}

func (r *clusterReader) readEndpoints(ctx context.Context, object *corev1.Service, s *service, missed *gaps) {
	port := slices.IndexFunc(object.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == s.Port })
	switch {
	case object.Spec.Type == corev1.ServiceTypeExternalName:
		s.Route = doctor.RouteExternalName
		return
	case port < 0:
		s.Route = doctor.RouteNoPort
		return
	}
	endpointSlices, err := all[discoveryv1.EndpointSlice](ctx, r.client, &discoveryv1.EndpointSliceList{},
		client.InNamespace(object.Namespace), client.MatchingLabels{discoveryv1.LabelServiceName: object.Name})
	if err != nil {
		s.Route = doctor.RouteUnknown
		missed.add(gap("read the endpoints of Service "+s.Service.String(), "list endpointslices in "+object.Namespace, err))
		return
	}
	var endpoints []endpoint
	s.Route = doctor.RouteEndpoints
	endpoints, s.Addresses = readyEndpoints(endpointSlices, object.Spec.Ports[port].Name, s.Host)
	s.Pods = r.probeAll(ctx, endpoints, missed)
}

func (r *clusterReader) probeAll(ctx context.Context, endpoints []endpoint, missed *gaps) []doctor.Pod {
	pods, errs := make([]doctor.Pod, len(endpoints)), make([]error, len(endpoints))
	var probes sync.WaitGroup
	for i, e := range endpoints {
		r.forwards <- struct{}{}
		probes.Go(func() {
			defer func() { <-r.forwards }()
			answer, err := probe(ctx, r.config, e)
			pods[i], errs[i] = doctor.Pod{Name: e.pod.Name, Served: answer.chain, HandshakeError: answer.refusal}, err
		})
	}
	probes.Wait()
	for i, err := range errs {
		if err != nil {
			missed.add(forwardGap(endpoints[i], err))
		}
	}
	return pods
}

// forwardGap goes by the error's text, which is all that client-go keeps of the answer.
func forwardGap(e endpoint, err error) *doctor.Gap {
	g := &doctor.Gap{Action: fmt.Sprintf("port-forward to pod %s, port %d", e.pod, e.port), Error: err.Error()}
	switch {
	case strings.Contains(g.Error, `resource "pods/portforward"`):
		g = &doctor.Gap{Action: "port-forward to pods in " + e.pod.Namespace, Error: "forbidden.", Right: "create pods/portforward in " + e.pod.Namespace}
	case strings.Contains(g.Error, "connection refused") && strings.Contains(g.Error, fmt.Sprintf(":%d", e.port)):
		g.Error = "nothing listens there on the pod's loopback. Either the Service's targetPort is wrong, or the server binds the pod's IP alone, where a port-forward cannot go."
	}
	return g
}

func (r *clusterReader) readPods(ctx context.Context, object *corev1.Service, s *service, missed *gaps) {
	if len(object.Spec.Selector) == 0 || s.Route == doctor.RouteExternalName {
		return
	}
	s.PodLabels = object.Spec.Selector
	err := each(ctx, r.client, &corev1.PodList{}, func(pod *corev1.Pod) {
		if !alive(pod) {
			return
		}
		s.PodLabels = pod.Labels
		s.mounts = append(s.mounts, workload.Mounts(&pod.Spec)...)
		if !doctor.PodIsReady(pod) {
			s.Unready = append(s.Unready, describeUnready(pod))
		}
	}, client.InNamespace(object.Namespace), client.MatchingLabels(object.Spec.Selector))
	if err != nil {
		// The selector's labels alone could make an exempt pod look blocked.
		s.PodLabels = nil
		missed.add(gap("read the pods of Service "+s.Service.String(), "list pods in "+object.Namespace, err))
	}
}
