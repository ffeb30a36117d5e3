//go:build stress

package stress

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/certlet/certlet/test/harness"
)

const (
	auditedFrontend = `annotations: {cert-manager.io/issuer: self}`
	auditedTarget   = `annotations: {certlet.dev/serving-secret: NAME}`
)

// auditedAskers each ask for the Secret NAME in the namespace shop. want is what the line names.
var auditedAskers = []struct{ name, kind, manifest, want string }{
	{"service", "Service", `{apiVersion: v1, kind: Service, metadata: {name: NAME, ` + auditedTarget + `}, spec: {ports: [{port: 443}]}}`,
		"cause Service shop/NAME; via Certificate shop/NAME"},
	{"webhook", "ValidatingWebhookConfiguration", `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: NAME, ` + auditedTarget + `},
 webhooks: [{name: a.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {namespace: shop, name: plain}}}]}`,
		"cause ValidatingWebhookConfiguration NAME; via Certificate shop/NAME"},
	{"widgets.example.com", "CustomResourceDefinition", `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: NAME, ` + auditedTarget + `},
 spec: {group: example.com, scope: Cluster, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}],
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: shop, name: plain}}}}}}`,
		"cause CustomResourceDefinition NAME; via Certificate shop/NAME"},
	{"ingress", "Ingress", `{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: NAME, ` + auditedFrontend + `},
 spec: {defaultBackend: {service: {name: plain, port: {number: 80}}}, tls: [{secretName: NAME, hosts: [a.example.com]}]}}`,
		"cause Ingress shop/NAME; via Certificate shop/NAME"},
	{"gateway", "Gateway", `{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: NAME, ` + auditedFrontend + `},
 spec: {gatewayClassName: any, listeners: [{name: a, port: 443, protocol: HTTPS, hostname: a.example.com, tls: {certificateRefs: [{name: NAME}]}}]}}`,
		"cause Gateway shop/NAME; via Certificate shop/NAME"},
	{"listeners", "ListenerSet", `{apiVersion: gateway.networking.k8s.io/v1, kind: ListenerSet, metadata: {name: NAME, ` + auditedFrontend + `},
 spec: {parentRef: {name: gateway}, listeners: [{name: b, port: 443, protocol: HTTPS, hostname: b.example.com, tls: {certificateRefs: [{name: NAME}]}}]}}`,
		"cause ListenerSet shop/NAME; via Certificate shop/NAME"},
	{"by-hand", "Certificate", `{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: NAME}, spec: {secretName: NAME, commonName: a, issuerRef: {name: self}}}`,
		"cause Certificate shop/NAME"},
	// Last, as discovery is incomplete from then on: nothing serves it.
	{"v1.api.example.com", "APIService", `{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: NAME, ` + auditedTarget + `},
 spec: {group: api.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 100, service: {namespace: shop, name: plain}}}`,
		"cause APIService NAME; via Certificate shop/NAME"},
}

func TestAuditPageLeadsFromASerialNumberToAPerson(t *testing.T) {
	t.Parallel()
	const namespace = "shop"
	files := t.TempDir()
	save := func(name string, content []byte) string {
		harness.Must(t, os.WriteFile(filepath.Join(files, name), content, 0o600))
		return filepath.Join(files, name)
	}
	policy, auditLog := documentedBlocks(t, "audit.md", "yaml fragment")["The API server's policy"][0], filepath.Join(files, "audit.log")
	c := harness.Start(t, harness.Options{
		NoControllers: true, APIServerArgs: []string{"--audit-policy-file=" + save("policy.yaml", []byte(policy)), "--audit-log-path=" + auditLog},
	})
	c.InstallGatewayAPI(t, "gateways", "listenersets")
	c.Create(t, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})
	c.Apply(t, namespace, `{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: self}, spec: {selfSigned: {}}}
---
{apiVersion: v1, kind: Service, metadata: {name: plain}, spec: {ports: [{port: 443}]}}`)

	steps := strings.Join(documentedBlocks(t, "audit.md", "sh")["From a serial number to a person"], "\n")
	harness.Tool(t, "jq")
	tools := filepath.Dir(harness.Tool(t, "openssl"))
	// wantPeople follows the page, and compares the writes that it finds, other than certlet's.
	wantPeople := func(secret *corev1.Secret, want ...string) {
		t.Helper()
		save("tls.crt", secret.Data[corev1.TLSCertKey])
		save("certlet.log", []byte(c.Certlet.Log()))
		harness.Eventually(t, "the page's steps to find "+strings.Join(want, ", "), func() error {
			command := c.Command("bash", "-e", "-o", "pipefail", "-c", fmt.Sprintf("PATH=%q:$PATH\n%s", tools, steps))
			command.Dir = files
			result := harness.Exec(t, command)
			var got []string
			for line := range strings.Lines(result.Stdout) {
				// The API server itself writes the status of CRDs and APIServices.
				if _, write, _ := strings.Cut(strings.TrimSpace(line), " "); !strings.Contains(write, " system:") {
					got = append(got, write)
				}
			}
			if result.Code != 0 || !slices.Equal(got, want) {
				return fmt.Errorf("got %s%s", result.Stdout, result.Stderr)
			}
			return nil
		})
	}
	as := func(user string, args ...string) {
		t.Helper()
		c.Kubectl(t, append([]string{"--as=" + user, "--as-group=system:masters", "--namespace=" + namespace}, args...)...).Must(t)
	}

	for _, asker := range auditedAskers {
		user := asker.name + "@example.com"
		as(user, "create", "-f", save("asker.yaml", []byte(strings.ReplaceAll(asker.manifest, "NAME", asker.name))))
		secret := c.WaitReady(t, namespace, asker.name)
		c.Certlet.WantCause(t, "issued", harness.Leaf(t, secret), strings.ReplaceAll(asker.want, "NAME", asker.name))
		wantPeople(secret, fmt.Sprintf("create %s/%s admin %s", asker.kind, asker.name, user))
	}

	// certlet leaves a Service's Certificate the fields that no annotation sets.
	as("bob", "patch", cmapi.CertificateKind, "service", "--type=merge", `--patch={"spec": {"commonName": "service.shop.svc"}}`)
	edited := c.WaitReady(t, namespace, "service")
	c.Certlet.WantCause(t, "issued", harness.Leaf(t, edited), "cause Certificate shop/service; unverified Service shop/service")
	wantPeople(edited, "patch Certificate/service admin bob")

	as("mallory", "patch", "service", "plain", "--subresource=status", "--type=merge", `--patch={"metadata": {"annotations": {"certlet.dev/serving-secret": "by-status"}}}`)
	wantPeople(c.WaitReady(t, namespace, "by-status"), "patch Service/plain admin", "patch Service/plain admin mallory")

	logged, err := os.ReadFile(auditLog)
	harness.Must(t, err)
	if !bytes.Contains(logged, []byte(`"resource":"secrets"`)) || bytes.Contains(logged, []byte(base64.StdEncoding.EncodeToString(edited.Data[corev1.TLSPrivateKeyKey]))) {
		t.Error("want the audit log to have the writes of Secrets, and not their keys")
	}
}
