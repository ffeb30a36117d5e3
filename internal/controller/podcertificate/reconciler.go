// Package podcertificate answers the PodCertificateRequests that kubelets address to
// certlet's issuers.
package podcertificate

import (
	"context"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/audit"
	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/podcert"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/servicename"
	"github.com/certlet/certlet/internal/signer"
)

type reconciler struct {
	cluster  *kube.Cluster
	resolver *signer.Resolver
	services *servicename.Lookup
}

type pass = kube.Pass[kube.NoMemory]

// New returns the controller, which acts in both modes once the Gate of PodCertificateRequests is open.
func New(c *kube.Cluster, requests *kube.Gate, resolver *signer.Resolver) kube.Loop {
	r := &reconciler{cluster: c, resolver: resolver, services: servicename.NewLookup(c.Live)}
	return kube.Controller[kube.NoMemory]{
		Name:    "pod-certificate",
		Workers: 8,
		Optional: []kube.Optional{{
			Gate: requests,
			Feeds: []kube.Feed{kube.Watch(c, &certificatesv1.PodCertificateRequest{}, func(request *certificatesv1.PodCertificateRequest, q kube.Queue) {
				if unanswered(request) {
					q.AddAt(kube.Urgent, kube.KeyOf(request))
				}
			})},
			Reads: []client.Object{&corev1.Secret{}, &certletv1.CertletIssuer{}, &certletv1.CertletClusterIssuer{}},
		}},
		Reconcile: r.reconcile,
	}.Loop(c)
}

func (r *reconciler) reconcile(ctx context.Context, pass *pass) error {
	request := new(certificatesv1.PodCertificateRequest)
	if found, err := pass.Load(ctx, request); !found || !unanswered(request) {
		return err
	}
	err := r.answer(ctx, pass, request)
	if err == nil || kube.IsRace(err) {
		return err
	}
	// A denial would be final for the pod, so the request waits. Its owner looks at the pod, and may have no right to requests.
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: request.Namespace, Name: request.Spec.PodName, UID: request.Spec.PodUID}}
	pass.Warn(pod, problem.New("PodCertificatePending", "The certificate from signer %s has to wait: %v", request.Spec.SignerName, err))
	if signer.Classify(err) == signer.Pending {
		pass.WakeAt(pass.Now.Add(signer.Recheck))
		return nil
	}
	return err
}

// answer issues or denies the request. It returns a fault that may pass.
func (r *reconciler) answer(ctx context.Context, pass *pass, request *certificatesv1.PodCertificateRequest) error {
	logger := log.FromContext(ctx).WithValues("pod", request.Spec.PodName, "account", request.Spec.ServiceAccountName, "node", request.Spec.NodeName)
	switch s, chain, err := r.sign(ctx, pass, request); {
	case err == nil:
		// The audit line comes first, since a write that returns an error may still have stored the certificate.
		logger.WithValues(causeOf(request).LogValues()...).
			Info("signed", "serial", pki.Serial(chain.Leaf()), "names", pki.Names(chain.Leaf()), "issuer", s.Issuer, "reason", "PodRequested")
		request.Status = issued(s, chain, pass.Now)
	case signer.Classify(err) == signer.Permanent:
		logger.Info("denied", "reason", problem.From(err).Reason, "message", err.Error())
		request.Status = denied(problem.From(err), pass.Now)
	default:
		return err
	}
	return client.IgnoreNotFound(r.cluster.Status().Update(ctx, request))
}

// causeOf needs no check, as only the pod's kubelet may ask in its name.
func causeOf(request *certificatesv1.PodCertificateRequest) audit.Cause {
	cause := audit.By(audit.Object{Kind: "Pod", Namespace: request.Namespace, Name: request.Spec.PodName, UID: request.Spec.PodUID})
	cause.Via = []audit.Object{audit.ObjectOf(request)}
	return cause
}

func (r *reconciler) sign(ctx context.Context, pass *pass, request *certificatesv1.PodCertificateRequest) (*signer.Signer, pki.Chain, error) {
	a, err := askOf(request)
	if err != nil {
		return nil, nil, err
	}
	s, err := r.resolver.Resolve(ctx, a.namespace, issuerref.ToCertlet(a.issuer), pass.Now)
	if err != nil {
		return nil, nil, err
	}
	hosts, err := r.hostsOf(kube.Untracked(ctx), a)
	if err != nil {
		return nil, nil, err
	}
	identity := podcert.Identity{Namespace: a.namespace, Account: a.account, DNSNames: servicename.DNSNames(hosts, a.namespace, r.resolver.ClusterDomain)}
	chain, err := s.Sign(ctx, signer.ForPod(identity, r.resolver.ClusterDomain, a.key, a.lifetime), pass.Now)
	return s, chain, err
}

// hostsOf names a Service that does not exist yet too, since the pod may be created first.
func (r *reconciler) hostsOf(ctx context.Context, a ask) ([]servicename.Host, error) {
	var all []servicename.Host
	for _, name := range a.services {
		hosts, service := servicename.Hosts(name, false), kube.Metadata(&corev1.Service{})
		err := r.cluster.Get(ctx, client.ObjectKey{Namespace: a.namespace, Name: name}, service)
		if err == nil {
			hosts, err = r.services.Hosts(ctx, service)
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
		all = append(all, hosts...)
	}
	return all, nil
}
