package gather

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"slices"
	"strings"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/doctor"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/target"
)

const (
	validatingPolicy = "ValidatingAdmissionPolicy"
	mutatingPolicy   = "MutatingAdmissionPolicy"
)

var (
	trialMeta   = metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, GenerateName: "certlet-doctor-"}
	trialIssuer = cmmeta.IssuerReference{Name: "certlet-doctor"}
)

// trials makes dry runs against the policies that are installed.
type trials struct {
	dryRun client.Writer
	// installed holds the kind of each admission policy in the cluster, by its name.
	installed map[string]string
	found     doctor.Policies
}

// policies tries each of certlet's admission policies that fails open. injected are the
// targets that an annotation hands to an injector; the guard can be tried only on those.
func (r *clusterReader) policies(ctx context.Context, injected []client.Object) doctor.Policies {
	t := trials{dryRun: r.dryRun, installed: map[string]string{}}
	for _, kind := range []string{validatingPolicy, mutatingPolicy} {
		objects, err := r.metadata(ctx, schema.GroupKind{Group: admissionv1.GroupName, Kind: kind})
		if err != nil && !meta.IsNoMatchError(err) {
			t.found.Gaps = append(t.found.Gaps, *gap("look for certlet's admission policies", "list validatingadmissionpolicies and mutatingadmissionpolicies", err))
		}
		for _, object := range objects {
			t.installed[object.Name] = kind
		}
	}
	t.tryValidation(ctx)
	t.tryIdentity(ctx)
	t.tryGuard(ctx, injected)
	t.tryLeftover(ctx, injected)
	t.tryRestore(ctx)
	return t.found
}

func (t *trials) idle(policy, outcome string) {
	t.found.Failed = append(t.found.Failed, doctor.Trial{Kind: t.installed[policy], Name: policy, Outcome: outcome})
}

// missed records a trial that showed nothing. Without cert-manager's CRDs there is nothing to show.
func (t *trials) missed(right string, err error) {
	if !meta.IsNoMatchError(err) {
		t.found.Gaps = append(t.found.Gaps, *gap("try certlet's admission policies in a dry run", right, err))
	}
}

const (
	createRight = "create Secrets and cert-manager's kinds in the namespace default"
	patchRight  = "patch webhook configurations, CRDs and APIServices"
)

// tryValidation sends each policy an object that no other policy refuses.
func (t *trials) tryValidation(ctx context.Context) {
	certificate := func(spoil func(*cmapi.CertificateSpec)) client.Object {
		c := &cmapi.Certificate{ObjectMeta: trialMeta, Spec: cmapi.CertificateSpec{SecretName: "tls", DNSNames: []string{"doctor.invalid"}, IssuerRef: trialIssuer}}
		spoil(&c.Spec)
		return c
	}
	for _, trial := range []struct {
		policy, what string
		object       client.Object
	}{
		{"certlet-certificates", "a Certificate with no names", certificate(func(s *cmapi.CertificateSpec) { s.DNSNames = nil })},
		{"certlet-certificate-options", "a Certificate with a malformed IP address", certificate(func(s *cmapi.CertificateSpec) { s.IPAddresses = []string{"x"} })},
		{"certlet-issuer-refs", "a Certificate with an unknown kind of issuer", certificate(func(s *cmapi.CertificateSpec) { s.IssuerRef.Kind = "Unknown" })},
		{"certlet-issuers", "an Issuer of no type", &cmapi.Issuer{ObjectMeta: trialMeta}},
	} {
		if t.installed[trial.policy] == "" {
			continue
		}
		switch err := t.dryRun.Create(ctx, trial.object); {
		case err == nil:
			t.idle(trial.policy, trial.what+" was accepted")
		case !strings.Contains(err.Error(), "'"+trial.policy+"'"):
			t.missed(createRight, err)
		}
	}
}

func (t *trials) tryIdentity(ctx context.Context) {
	if t.installed["certlet-requests"] == "" { // cert-manager's webhook answers for requests
		return
	}
	// A real CSR, since that webhook may be there as well.
	csr, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{DNSNames: []string{"doctor.invalid"}}, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	request := &cmapi.CertificateRequest{ObjectMeta: trialMeta, Spec: cmapi.CertificateRequestSpec{
		Request: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: csr}), IssuerRef: trialIssuer,
	}}
	if err == nil {
		err = t.dryRun.Create(ctx, request)
	}
	switch {
	case err != nil:
		t.missed(createRight, err)
	case t.installed["certlet-identity"] != "" && len(request.Spec.Groups) == 0: // every requester is in some group
		t.idle("certlet-identity", "a CertificateRequest did not get its requester's identity")
	default:
		t.found.NamelessRequests = request.Spec.Username == ""
	}
}

// firstWithBundle returns a copy of the first target of the kinds whose first entry holds a certificate, or nil.
func firstWithBundle(objects []client.Object, kinds ...target.Kind) client.Object {
	for _, object := range objects {
		view := target.From(object)
		if roots, _ := pki.ParseCertificates(view.Entries[0].Bundle); len(roots) > 0 && slices.Contains(kinds, view.Kind) {
			return object.DeepCopyObject().(client.Object)
		}
	}
	return nil
}

func (t *trials) tryGuard(ctx context.Context, injected []client.Object) {
	const policy = "certlet-ca-bundle-guard"
	object := firstWithBundle(injected, target.Callers...)
	if t.installed[policy] == "" || object == nil {
		return
	}
	view, placeholder := target.From(object), []byte("\n")
	patch, err := view.Patch([][]byte{placeholder})
	if err == nil {
		err = t.dryRun.Patch(ctx, object, client.RawPatch(types.JSONPatchType, patch))
	}
	// A CRD refuses a placeholder that the guard has let by.
	if refusedBundle(err) || err == nil && bytes.Equal(target.From(object).Entries[0].Bundle, placeholder) {
		t.idle(policy, "it did not keep the caBundle of "+string(view.Kind)+" "+view.Name)
	} else if err != nil {
		t.missed(patchRight, err)
	}
}

func (t *trials) tryLeftover(ctx context.Context, injected []client.Object) {
	const (
		policy         = "certlet-ca-bundle-leftover"
		dropConversion = `{"spec": {"conversion": {"strategy": null, "webhook": {"clientConfig": {"service": null, "url": null}}}}}`
	)
	crd := firstWithBundle(injected, target.CRD)
	if t.installed[policy] == "" || crd == nil {
		return
	}
	if err := t.dryRun.Patch(ctx, crd, client.RawPatch(types.MergePatchType, []byte(dropConversion))); refusedBundle(err) {
		t.idle(policy, "the CRD "+crd.GetName()+" could not drop its conversion webhook")
	} else if err != nil {
		t.missed(patchRight, err)
	}
}

func (t *trials) tryRestore(ctx context.Context) {
	const policy = "certlet-ca-restore"
	if t.installed[policy] == "" {
		return
	}
	secret := &corev1.Secret{ObjectMeta: trialMeta, Type: certletv1.AuthoritySecretType}
	secret.Labels = map[string]string{certletv1.ManagedByLabel: certletv1.ManagedBy}
	secret.OwnerReferences = []metav1.OwnerReference{{APIVersion: certletv1.GroupVersion.String(), Kind: certletv1.IssuerKind, Name: trialIssuer.Name, UID: "gone"}}
	if err := t.dryRun.Create(ctx, secret); err != nil {
		t.missed(createRight, err)
	} else if len(secret.OwnerReferences) > 0 {
		t.idle(policy, "a restored CA Secret kept its stale owner reference")
	}
}

// refusedBundle recognises the API server's own objection to a CRD's conversion.
func refusedBundle(err error) bool {
	return apierrors.IsInvalid(err) && strings.Contains(err.Error(), "spec.conversion.")
}
