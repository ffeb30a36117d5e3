package sim_test

import (
	"bytes"
	"crypto/x509"
	"slices"
	"strings"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
)

// servedByDefault has a Service whose serving Secret the default issuer filled an hour ago.
func servedByDefault(t *testing.T) (*world, *corev1.Service) {
	w, service := newWorld(t, directPath), &corev1.Service{ObjectMeta: named(leaf)}
	service.Annotations = map[string]string{certletv1.ServingSecretAnnotation: leaf}
	w.Create(service)
	w.Run(time.Hour)
	w.Log = nil
	return w, service
}

func TestKeyEncodingAppliesWithoutAReissue(t *testing.T) {
	w, service := servedByDefault(t)
	first := w.chain(leaf).Leaf()
	for _, step := range [][2]string{{"PKCS8", "-----BEGIN PRIVATE KEY"}, {"PKCS1", "-----BEGIN EC PRIVATE KEY"}} {
		w.annotate(service, cmapi.PrivateKeyEncodingAnnotationKey, step[0])
		w.Run(time.Second)
		if !bytes.HasPrefix(w.secret(leaf).Data[corev1.TLSPrivateKeyKey], []byte(step[1])) || !w.chain(leaf).Leaf().Equal(first) {
			t.Errorf("want the same certificate with its key as %s; the issuances are %q", step[0], w.issuances())
		}
		w.wantRest()
	}
}

func TestCompanionComesAndGoes(t *testing.T) {
	w, service := servedByDefault(t)
	isClient := func() bool { return slices.Contains(w.chain(leaf).Leaf().ExtKeyUsage, x509.ExtKeyUsageClientAuth) }
	w.annotate(service, cmapi.UsagesAnnotationKey, "digital signature, server auth, client auth")
	if w.Run(time.Second); !isClient() {
		t.Fatal("the certificate is not for clients")
	}
	w.wantRest()

	w.annotate(service, cmapi.UsagesAnnotationKey, "clientauth")
	w.Run(time.Minute)
	w.Delete(w.certificate(leaf))
	w.Run(time.Minute)
	if !strings.Contains(w.warning("InvalidAnnotation"), `"clientauth"`) || !isClient() || w.condition(leaf, cmapi.CertificateConditionReady).Status != cmmeta.ConditionTrue {
		t.Errorf("a typo should be reported and change nothing, even if the Certificate is lost; the Events are %+v", w.Events)
	}

	w.Edit(service, func() { delete(service.Annotations, cmapi.UsagesAnnotationKey) })
	if w.Run(time.Minute); isClient() || len(w.issuances()) != 2 {
		t.Errorf("want the default usages again, after two issuances in all; got %q", w.issuances())
	}
	w.wantRest()
}

func TestCompanionThatThePolicyRefusesShowsOnTheService(t *testing.T) {
	w, service := servedByDefault(t)
	first := w.chain(leaf).Leaf()
	w.annotate(service, cmapi.AltNamesAnnotationKey, "shop.example.com")
	w.Run(time.Minute)
	if warning := w.warning("CertificateNotIssued"); !strings.Contains(warning, `"shop.example.com" is not allowed`) || !strings.Contains(warning, cmapi.AltNamesAnnotationKey) {
		t.Errorf("the Events are %+v", w.Events)
	}
	w.Edit(service, func() { delete(service.Annotations, cmapi.AltNamesAnnotationKey) })
	w.Run(time.Minute)
	if ready := w.condition(leaf, cmapi.CertificateConditionReady); ready.Status != cmmeta.ConditionTrue || !w.chain(leaf).Leaf().Equal(first) {
		t.Errorf("it shows %+v, after the issuances %q", ready, w.issuances())
	}
}
