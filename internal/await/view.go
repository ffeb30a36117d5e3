package await

import (
	"context"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/tlssecret"
)

const pageSize = 500

// view is the cluster as one look at all jobs reads it.
type view struct {
	client.Reader
	// crowded tells that one list is cheaper than a request for each job.
	crowded      bool
	certificates map[client.ObjectKey]*cmapi.Certificate
}

func newView(reader client.Reader, jobs int) *view {
	return &view{Reader: reader, crowded: jobs > manyJobs}
}

// certificate returns nil if the Certificate that was asked has gone, even if another has its name.
func (v *view) certificate(ctx context.Context, asked *cmapi.Certificate) (*cmapi.Certificate, error) {
	key := client.ObjectKeyFromObject(asked)
	if v.crowded && v.certificates == nil {
		if err := v.listCertificates(ctx, key.Namespace); err != nil {
			return nil, err
		}
	}
	crt := v.certificates[key]
	if crt == nil {
		crt = new(cmapi.Certificate)
		if err := v.Get(ctx, key, crt); err != nil {
			return nil, client.IgnoreNotFound(err)
		}
	}
	if crt.UID != asked.UID {
		return nil, nil
	}
	return crt, nil
}

// listCertificates lists those of every namespace or, for a user who may not, those of one.
func (v *view) listCertificates(ctx context.Context, namespace string) error {
	v.certificates = map[client.ObjectKey]*cmapi.Certificate{}
	keep := func(crt *cmapi.Certificate) { v.certificates[client.ObjectKeyFromObject(crt)] = crt }
	err := kube.Each(ctx, v, &cmapi.CertificateList{}, pageSize, keep)
	if apierrors.IsForbidden(err) {
		err = kube.Each(ctx, v, &cmapi.CertificateList{}, pageSize, keep, client.InNamespace(namespace))
	}
	return unlessForbidden(err)
}

// contentOf reads a Certificate's Secret. One that does not exist has no certificate and no roots.
func contentOf(ctx context.Context, reader client.Reader, crt *cmapi.Certificate) (tlssecret.Content, error) {
	secret := new(corev1.Secret)
	if err := reader.Get(ctx, client.ObjectKey{Namespace: crt.Namespace, Name: crt.Spec.SecretName}, secret); err != nil {
		return tlssecret.Read(nil), client.IgnoreNotFound(err)
	}
	return tlssecret.Read(secret), nil
}

func unlessForbidden(err error) error {
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}
