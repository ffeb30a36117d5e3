package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/lease"
	"github.com/certlet/certlet/internal/pki"
)

// This file finds the issuer that a command names, and says what to run where that is one of cert-manager's kinds.

const issuerNamespaceUsage = "the namespace of a CertletIssuer (default: the context's)"

// purpose is what a command wants done with an issuer's CA.
type purpose int

const (
	toRotate purpose = iota
	toDistrust
	toSupply
)

// replacing is the purpose of a command that has --distrust.
func replacing(distrust bool) purpose {
	if distrust {
		return toDistrust
	}
	return toRotate
}

// flag is what `certlet renew` and `certlet rotate` need for the purpose.
func (p purpose) flag() string {
	if p == toDistrust {
		return " --distrust"
	}
	return ""
}

// objectName is an argument of the form [KIND/]NAME, and the namespace that goes with it.
type objectName struct{ namespace, kind, name string }

func parseObjectName(namespace, arg string) objectName {
	if kind, name, explicit := strings.Cut(arg, "/"); explicit {
		return objectName{namespace, kind, name}
	}
	return objectName{namespace, "", arg}
}

// get reads the issuer of one kind, if the name allows that kind.
func (n objectName) get(ctx context.Context, c client.Reader, kind, namespace string, into client.Object) (found bool, _ error) {
	if n.name == "" || n.kind != "" && !strings.EqualFold(n.kind, kind) {
		return false, nil
	}
	err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: n.name}, into)
	return err == nil, client.IgnoreNotFound(err)
}

// certletIssuer returns nil if there is none of that name.
func (n objectName) certletIssuer(ctx context.Context, c client.Reader) (authority.Issuer, error) {
	namespaced, clusterWide := new(certletv1.CertletIssuer), new(certletv1.CertletClusterIssuer)
	if found, err := n.get(ctx, c, certletv1.IssuerKind, n.namespace, namespaced); err != nil {
		return nil, err
	} else if found {
		return namespaced, nil
	}
	if found, err := n.get(ctx, c, certletv1.ClusterIssuerKind, "", clusterWide); !found {
		return nil, err
	}
	return clusterWide, nil
}

// certManagerIssuer returns nil if there is none of that name, or if it cannot be read: it is only sought for advice.
func (n objectName) certManagerIssuer(ctx context.Context, c client.Reader) cmapi.GenericIssuer {
	namespaced, clusterWide := new(cmapi.Issuer), new(cmapi.ClusterIssuer)
	if found, _ := n.get(ctx, c, cmapi.IssuerKind, n.namespace, namespaced); found {
		return namespaced
	}
	if found, _ := n.get(ctx, c, cmapi.ClusterIssuerKind, "", clusterWide); found {
		return clusterWide
	}
	return nil
}

func findIssuer(ctx context.Context, c client.Reader, namespace, arg string, wanted purpose) (authority.Issuer, error) {
	name := parseObjectName(namespace, arg)
	issuer, err := name.certletIssuer(ctx, c)
	// A namespace's own users may not read CertletClusterIssuers, and mostly mean their Issuer.
	if issuer != nil || err != nil && !apierrors.IsForbidden(err) {
		return issuer, err
	}
	if other := name.certManagerIssuer(ctx, c); other != nil {
		return nil, errors.New(adviceFor(ctx, c, other, wanted))
	}
	return nil, cmp.Or(err, fmt.Errorf("there is no issuer %q for namespace %q: name a %s or %s, as `kubectl get certlet -A` lists them",
		arg, namespace, certletv1.IssuerKind, certletv1.ClusterIssuerKind))
}

// adviceFor says how to get what is wanted from an Issuer or ClusterIssuer.
func adviceFor(ctx context.Context, c client.Reader, issuer cmapi.GenericIssuer, wanted purpose) string {
	kind, flag := cmapi.IssuerKind, wanted.flag()
	if issuer.GetNamespace() == "" {
		kind = cmapi.ClusterIssuerKind
	}
	subject, ca := fmt.Sprintf("%s %q", kind, issuer.GetName()), issuer.GetSpec().CA
	switch {
	case wanted == toSupply:
		return fmt.Sprintf("%s is cert-manager's kind, and certlet makes no key for it: create a %s or %s, and run `certlet ca request` for that",
			subject, certletv1.IssuerKind, certletv1.ClusterIssuerKind)
	case ca == nil:
		return fmt.Sprintf("%s has no CA in the cluster: run `certlet renew NAME%s` for each of its Certificates", subject, flag)
	}

	secret := client.ObjectKey{Namespace: issuer.GetNamespace(), Name: ca.SecretName}
	if secret.Namespace == "" {
		controller, _ := lease.FindController(ctx, c) // without one, the flag has its default
		secret.Namespace = controller.Flags().ClusterResourceNamespace()
	}
	var writer string
	err := kube.Each(ctx, c, &cmapi.CertificateList{}, pageSize, func(crt *cmapi.Certificate) {
		if crt.Spec.SecretName == secret.Name {
			writer = cmp.Or(writer, crt.Name)
		}
	}, client.InNamespace(secret.Namespace))
	subject += " is a `ca` issuer"
	switch {
	case writer != "":
		return fmt.Sprintf("%s, whose CA is a Certificate: run `certlet renew %s -n %s%s`", subject, writer, secret.Namespace, flag)
	case err != nil:
		return fmt.Sprintf("%s: run `certlet renew NAME -n %s%s` for the Certificate that writes Secret %s", subject, secret.Namespace, flag, secret)
	case wanted == toDistrust:
		return fmt.Sprintf("%s, and no Certificate writes its CA: put a new CA in Secret %s, and then run `certlet renew NAME --distrust` for each of its Certificates", subject, secret)
	default:
		return fmt.Sprintf("%s, and no Certificate writes its CA: put a new CA in Secret %s, which starts the rotation", subject, secret)
	}
}

func watchCommand(issuer authority.Issuer) string {
	if issuer.GetNamespace() == "" {
		return "kubectl get --watch certletclusterissuer " + issuer.GetName()
	}
	return fmt.Sprintf("kubectl get --watch certletissuer -n %s %s", issuer.GetNamespace(), issuer.GetName())
}

// argumentFor names issuer as a command's ISSUER.
func argumentFor(issuer authority.Issuer) string {
	if issuer.GetNamespace() == "" {
		return certletv1.ClusterIssuerKind + "/" + issuer.GetName()
	}
	return fmt.Sprintf("-n %s %s/%s", issuer.GetNamespace(), certletv1.IssuerKind, issuer.GetName())
}

// presentChain is the chain of the supplied CA that signs now, and empty for an issuer with its own root.
func presentChain(status *certletv1.IssuerStatus) (chain pki.Certificates) {
	if status.CA != nil {
		chain, _ = pki.ParseCertificates(status.CA.Chain)
	}
	return chain
}
