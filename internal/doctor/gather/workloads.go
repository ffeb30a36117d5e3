package gather

import (
	"context"
	"crypto/x509"
	"slices"
	"strings"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/doctor"
	"github.com/certlet/certlet/internal/inventory"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/tlssecret"
	"github.com/certlet/certlet/internal/workload"
)

// podGroup is a workload with all that it mounts, before it is known what of that is TLS material.
type podGroup struct {
	doctor.Workload
	// secrets are those that its pods name, whether they have started or not.
	secrets map[string]bool
	// ports holds, by pod, the TCP ports that Services send to.
	ports map[string][]int32
}

func (s *survey) listWorkloads(ctx context.Context) (groups []*podGroup) {
	services := map[string][]corev1.ServiceSpec{}
	s.kinds.try("Service", "services", func() error {
		return each(ctx, s.client, &corev1.ServiceList{}, func(service *corev1.Service) {
			services[service.Namespace] = append(services[service.Namespace], service.Spec)
			if service.Annotations[certletv1.ServingSecretAnnotation] != "" {
				s.found.AnnotatedServices = append(s.found.AnnotatedServices, client.ObjectKeyFromObject(service))
			}
		}, s.scope())
	})
	byOwner := map[doctor.Object]*podGroup{}
	s.kinds.try("Pod", "pods", func() error {
		return each(ctx, s.client, &corev1.PodList{}, func(pod *corev1.Pod) {
			if !alive(pod) {
				return
			}
			owner := doctor.Object(inventory.WorkloadOf(pod))
			if byOwner[owner] == nil {
				byOwner[owner] = &podGroup{Workload: doctor.Workload{Object: owner}, secrets: map[string]bool{}, ports: map[string][]int32{}}
				groups = append(groups, byOwner[owner])
			}
			group := byOwner[owner]
			group.Loads, group.ports[pod.Name] = append(group.Loads, loadsOf(pod)...), servedPorts(pod, services[pod.Namespace])
			for _, mount := range workload.Mounts(&pod.Spec) {
				if mount.Kind == workload.Secret {
					group.secrets[mount.Name] = true
				}
			}
		}, s.scope())
	})
	return groups
}

// loadsOf goes by each container's own start, since a container that restarts reads its files again.
func loadsOf(pod *corev1.Pod) (loads []doctor.Load) {
	started := map[string]time.Time{}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if running := status.State.Running; running != nil {
			started[status.Name] = running.StartedAt.Time
		} else if ended := status.State.Terminated; ended != nil && ended.ExitCode == 0 {
			started[status.Name] = ended.StartedAt.Time // an init container may have made a keystore of the files
		}
	}
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, mount := range workload.Mounts(&corev1.PodSpec{Volumes: pod.Spec.Volumes, Containers: []corev1.Container{container}}) {
			load := doctor.Load{Pod: pod.Name, Material: mount.Material, Started: started[container.Name], Frozen: mount.Frozen}
			switch mount.Kind {
			case workload.Secret:
				load.Presents, load.Trusts = mount.Sees(tlssecret.PresentedKeys...), mount.Sees(tlssecret.TrustedKeys...)
			case workload.ConfigMap:
				load.Trusts = mount.Sees(cmmeta.TLSCAKey, cmapi.PKCS12TruststoreKey)
			}
			if !load.Started.IsZero() && (load.Presents || load.Trusts) {
				loads = append(loads, load)
			}
		}
	}
	return loads
}

func servedPorts(pod *corev1.Pod, services []corev1.ServiceSpec) (ports []int32) {
	for _, service := range services {
		if len(service.Selector) == 0 || !labels.ValidatedSetSelector(service.Selector).Matches(labels.Set(pod.Labels)) {
			continue
		}
		for _, port := range service.Ports {
			if number := portNumber(pod, port.TargetPort); number > 0 && port.Protocol == corev1.ProtocolTCP {
				ports = append(ports, number)
			}
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

// portNumber is zero for a name that no container has.
func portNumber(pod *corev1.Pod, target intstr.IntOrString) int32 {
	for _, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		for _, port := range container.Ports {
			if target.Type == intstr.String && port.Name == target.StrVal {
				return port.ContainerPort
			}
		}
	}
	return target.IntVal
}

// probeWorkloads keeps the workloads that mount TLS material, and asks what they serve.
func (s *survey) probeWorkloads(ctx context.Context, groups []*podGroup) {
	secrets, configMaps := map[types.NamespacedName]*doctor.Secret{}, map[types.NamespacedName]bool{}
	for i, secret := range s.found.Secrets {
		secrets[secret.NamespacedName] = &s.found.Secrets[i].Secret
	}
	for _, configMap := range s.found.ConfigMaps {
		configMaps[configMap.NamespacedName] = true
	}
	groups = slices.DeleteFunc(slices.Clone(groups), func(g *podGroup) bool {
		g.Loads = slices.DeleteFunc(g.Loads, func(l doctor.Load) bool {
			key := types.NamespacedName{Namespace: g.Namespace, Name: l.Material.Name}
			return l.Material.Kind == workload.Secret && secrets[key] == nil || l.Material.Kind == workload.ConfigMap && !configMaps[key]
		})
		return len(g.Loads) == 0
	})
	s.found.Workloads = make([]doctor.Workload, len(groups))
	_ = inParallel(len(groups), func(i int) error {
		w := groups[i].Workload
		w.Served = map[string][]pki.Certificates{}
		// A pod that is not reached is reported as one that may not reload, so no gap is needed.
		for _, pod := range s.probeAll(ctx, groups[i].endpoints(secrets), new(gaps)) {
			if len(pod.Served) > 0 {
				w.Served[pod.Name] = append(w.Served[pod.Name], pod.Served)
			}
		}
		s.found.Workloads[i] = w
		return nil
	})
}

// endpoints lists the ports of the oldest pod that predates each certificate. The pods of a workload
// run one program, so if that pod has reloaded, all have.
func (g *podGroup) endpoints(secrets map[types.NamespacedName]*doctor.Secret) (endpoints []endpoint) {
	slices.SortStableFunc(g.Loads, func(a, b doctor.Load) int { return a.Started.Compare(b.Started) })
	asked := map[*doctor.Secret]bool{}
	for _, load := range g.Loads {
		secret := secrets[types.NamespacedName{Namespace: g.Namespace, Name: load.Material.Name}]
		if secret == nil || asked[secret] || !load.PredatesCertificate(secret) || len(g.ports[load.Pod]) == 0 {
			continue
		}
		asked[secret] = true
		for _, port := range g.ports[load.Pod] {
			endpoints = append(endpoints, endpoint{types.NamespacedName{Namespace: g.Namespace, Name: load.Pod}, port, serverNameFor(secret.Leaf())})
		}
	}
	return endpoints
}

// serverNameFor makes a server with several certificates pick this one.
func serverNameFor(leaf *x509.Certificate) string {
	if len(leaf.DNSNames) == 0 {
		return ""
	}
	return strings.Replace(leaf.DNSNames[0], "*", "any", 1)
}
