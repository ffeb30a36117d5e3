package harness

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// A Corpus is the cert-manager manifests of twelve public projects, from
// test/testdata/corpus, in a cluster. Its names are fixed and its APIServices
// have no server, so it needs a cluster of its own.
type Corpus struct {
	// Certificates are as the files give them.
	Certificates []cmapi.Certificate

	cluster *Cluster
	targets []*unstructured.Unstructured
}

// ApplyCorpus applies every project's file, unchanged, but for the projects in except.
func (c *Cluster) ApplyCorpus(t T, except ...string) *Corpus {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(Root(), "test", "testdata", "corpus", "*.yaml"))
	Must(t, err)
	if len(files) != 12 {
		t.Fatalf("the corpus has %d files, want 12", len(files))
	}
	corpus := &Corpus{cluster: c}
	for _, file := range files {
		if slices.Contains(except, strings.TrimSuffix(filepath.Base(file), ".yaml")) {
			continue
		}
		text, err := os.ReadFile(file)
		Must(t, err)
		objects := Decode(t, string(text))
		c.ApplyObjects(t, "", objects...)
		for _, object := range objects {
			if object.GetKind() == cmapi.CertificateKind {
				var certificate cmapi.Certificate
				Must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &certificate))
				corpus.Certificates = append(corpus.Certificates, certificate)
			} else if injectionSource(object) != "" {
				corpus.targets = append(corpus.targets, object)
			}
		}
	}
	return corpus
}

func injectionSource(target *unstructured.Unstructured) string {
	annotations := target.GetAnnotations()
	return cmp.Or(annotations[cmapi.WantInjectFromSecretAnnotation], annotations[cmapi.WantInjectAnnotation])
}

// Check returns nil if every Certificate is Ready with a Secret that verifies
// under its own ca.crt, and every caBundle verifies both the certificate that
// its annotation names and the one that its Service would serve.
func (c *Corpus) Check() error {
	for _, certificate := range c.Certificates {
		if err := c.checkCertificate(certificate.Namespace, certificate.Name); err != nil {
			return fmt.Errorf("the Certificate %s/%s: %w", certificate.Namespace, certificate.Name, err)
		}
	}
	for _, target := range c.targets {
		if err := c.checkTarget(target.DeepCopy()); err != nil {
			return fmt.Errorf("the %s %s: %w", target.GetKind(), target.GetName(), err)
		}
	}
	return nil
}

// Wait waits for [Corpus.Check] to pass, and returns the serial number in each
// Certificate's Secret by NAMESPACE/NAME, so that a reissue shows.
func (c *Corpus) Wait(t T) map[string]string {
	t.Helper()
	Within(t, 2*Patience, "the corpus to work", c.Check) // it needs some twenty RSA keys
	serials := map[string]string{}
	for _, certificate := range c.Certificates {
		secret := Get[corev1.Secret](t, c.cluster, certificate.Namespace, certificate.Spec.SecretName)
		serials[certificate.Namespace+"/"+certificate.Name] = Leaf(t, secret).SerialNumber.Text(16)
	}
	return serials
}

func (c *Corpus) checkCertificate(namespace, name string) error {
	var certificate cmapi.Certificate
	var secret corev1.Secret
	if err := c.cluster.Lookup(namespace, name, &certificate); err != nil {
		return err
	}
	if err := errors.Join(Ready(&certificate), c.cluster.Lookup(namespace, certificate.Spec.SecretName, &secret)); err != nil {
		return err
	}
	return Verify(secret.Data[corev1.TLSCertKey], secret.Data["ca.crt"], "")
}

// endpoint is the shape that a webhook's clientConfig and an APIService's spec share.
type endpoint struct {
	CABundle []byte `json:"caBundle"`
	Service  struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
	} `json:"service"`
}

func endpoints(target *unstructured.Unstructured) ([]endpoint, error) {
	type webhook struct {
		ClientConfig endpoint `json:"clientConfig"`
	}
	var fields struct {
		Webhooks []webhook `json:"webhooks"`
		Spec     struct {
			endpoint
			Conversion struct {
				Webhook webhook `json:"webhook"`
			} `json:"conversion"`
		} `json:"spec"`
	}
	text, err := target.MarshalJSON()
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(text, &fields)
	all := []endpoint{fields.Spec.endpoint}
	for _, webhook := range append(fields.Webhooks, fields.Spec.Conversion.Webhook) {
		all = append(all, webhook.ClientConfig)
	}
	return slices.DeleteFunc(all, func(e endpoint) bool { return e.Service.Name == "" }), err
}

func (c *Corpus) checkTarget(target *unstructured.Unstructured) error {
	if err := c.cluster.Lookup("", target.GetName(), target); err != nil {
		return err
	}
	called, err := endpoints(target)
	if err != nil || len(called) == 0 {
		return cmp.Or(err, errors.New("it calls no Service"))
	}
	namespace, source, _ := strings.Cut(injectionSource(target), "/")
	if target.GetAnnotations()[cmapi.WantInjectFromSecretAnnotation] == "" {
		source = c.secretOf(func(certificate cmapi.Certificate) bool {
			return certificate.Namespace == namespace && certificate.Name == source
		})
	}
	for _, entry := range called {
		name := entry.Service.Name + "." + entry.Service.Namespace + ".svc"
		serving := c.secretOf(func(certificate cmapi.Certificate) bool { return slices.Contains(certificate.Spec.DNSNames, name) })
		if err := errors.Join(c.verify(namespace, source, entry.CABundle, ""), c.verify(entry.Service.Namespace, serving, entry.CABundle, name)); err != nil {
			return err
		}
	}
	return nil
}

func (c *Corpus) secretOf(match func(cmapi.Certificate) bool) string {
	if i := slices.IndexFunc(c.Certificates, match); i >= 0 {
		return c.Certificates[i].Spec.SecretName
	}
	return ""
}

func (c *Corpus) verify(namespace, secretName string, bundle []byte, dnsName string) error {
	var secret corev1.Secret
	if err := c.cluster.Lookup(namespace, secretName, &secret); err != nil {
		return err
	}
	if err := Verify(secret.Data[corev1.TLSCertKey], bundle, dnsName); err != nil {
		return fmt.Errorf("its caBundle does not verify the Secret %s/%s: %w", namespace, secretName, err)
	}
	return nil
}
