// Package servicename says which DNS names a certificate has for a Service.
package servicename

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/recent"
)

// Host is what comes before the namespace in a Service's DNS names: its name
// or, for the pods behind a headless one, "*." and its name.
type Host string

// Hosts lists those of one Service.
func Hosts(service string, headless bool) []Host {
	if headless {
		return []Host{Host(service), Host("*." + service)}
	}
	return []Host{Host(service)}
}

// DNSNames leaves out the short forms, which the default policy refuses: NAME is the
// same in every namespace, and NAME.NAMESPACE can be a public domain.
func DNSNames(hosts []Host, namespace, clusterDomain string) []string {
	var names []string
	for _, h := range hosts {
		name := string(h) + "." + namespace + ".svc"
		names = append(names, name, name+"."+clusterDomain)
	}
	return names
}

// HostsIn is the reverse of DNSNames, and skips any other name.
func HostsIn(names []string, namespace string) []Host {
	var hosts []Host
	for _, name := range names {
		if prefix, ok := strings.CutSuffix(name, "."+namespace+".svc"); ok {
			hosts = append(hosts, Host(prefix))
		}
	}
	return hosts
}

// rememberedServices bounds a Lookup's memory.
const rememberedServices = 4096

// Lookup finds the hosts of Services that exist. The cache holds only their metadata,
// so it reads each from the API server, once for each resourceVersion.
type Lookup struct {
	live     client.Reader
	headless recent.Cache[string, bool]
}

// NewLookup takes a reader of the API server.
func NewLookup(live client.Reader) *Lookup {
	return &Lookup{live: live, headless: recent.New[string, bool](rememberedServices)}
}

// Hosts lists those of a Service that the cache holds.
func (l *Lookup) Hosts(ctx context.Context, cached *metav1.PartialObjectMetadata) ([]Host, error) {
	version := string(cached.UID) + "/" + cached.ResourceVersion
	if headless, ok := l.headless.Get(version); ok {
		return Hosts(cached.Name, headless), nil
	}
	var service corev1.Service
	if err := l.live.Get(ctx, client.ObjectKeyFromObject(cached), &service); err != nil {
		return Hosts(cached.Name, false), client.IgnoreNotFound(err)
	}
	headless := service.Spec.ClusterIP == corev1.ClusterIPNone
	l.headless.Add(version, headless)
	return Hosts(cached.Name, headless), nil
}
