package ingress

import (
	"strconv"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/certlet/certlet/internal/kube"
)

// fromIngress has one entry for each of spec.tls.
func fromIngress(ingress *networkingv1.Ingress) frontend {
	f := newFrontend(ingress)
	f.owner.BlockOwnerDeletion = new(true) // as cert-manager does; kube.OwnerReference says why a CRD's kind does not
	if byDefault, _ := strconv.ParseBool(ingress.Annotations[kube.DefaultIssuerAnnotation]); byDefault {
		f.asks = true
	}

	uses := map[string]int{}
	for _, tls := range ingress.Spec.TLS {
		f.named = append(f.named, tls.SecretName)
		uses[tls.SecretName]++
	}
	for i, tls := range ingress.Spec.TLS {
		switch {
		case tls.SecretName == "" || len(tls.Hosts) == 0:
			f.skipped = append(f.skipped, badConfig("spec.tls[%d] gets no Certificate; give it both hosts and a secretName", i))
		case uses[tls.SecretName] > 1:
			f.skipped = append(f.skipped,
				badConfig("Secret %q is in %d entries of spec.tls, and gets no Certificate; list all its hosts in one", tls.SecretName, uses[tls.SecretName]))
		default:
			f.entries = append(f.entries, entry{tls.SecretName, tls.Hosts})
		}
	}
	return f
}
