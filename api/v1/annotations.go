package v1

// Annotations that users write.
const (
	// ServingSecretAnnotation, on a Service, names the Secret that is to hold
	// its serving certificate. On a webhook configuration, CRD or APIService it
	// does so for every Service called, and injects their CA.
	ServingSecretAnnotation = "certlet.dev/serving-secret"

	// InjectAnnotation set to "true" gives each entry of a webhook
	// configuration, CRD or APIService the CA of the Service that it calls. On
	// a ConfigMap it is "true", for the default issuer's roots, or the name of
	// a Certificate in the same namespace. On any of them, KIND/NAME asks for
	// the roots of a certlet issuer; only a ConfigMap can name a CertletIssuer.
	InjectAnnotation = "certlet.dev/inject"

	// IssuerAnnotation, beside ServingSecretAnnotation, picks the issuer as
	// KIND/NAME.
	IssuerAnnotation = "certlet.dev/issuer"

	// AdoptAnnotation set to "true" allows taking over a populated Secret that
	// certlet did not make.
	AdoptAnnotation = "certlet.dev/adopt"

	// DeleteSecretAnnotation set to "true" makes the Secret of a Certificate or
	// CertificateImport go when its owner goes.
	DeleteSecretAnnotation = "certlet.dev/delete-secret"

	// FollowCAAnnotation set to "false" keeps a Certificate from being reissued
	// when its CA changes.
	FollowCAAnnotation = "certlet.dev/follow-ca"

	// RotateAnnotation, on a certlet issuer, is the fingerprint of a root to
	// rotate away from now. Naming the root makes the request safe to repeat.
	RotateAnnotation = "certlet.dev/rotate"

	// DistrustAnnotation, on a certlet issuer or a Certificate, lists the
	// SHA-256 fingerprints of roots to drop, with commas between. The first 12
	// digits are enough. A root goes once nothing needs it, or at a deadline.
	DistrustAnnotation = "certlet.dev/distrust"

	// CARequestAnnotation, on a certlet issuer, asks for a new key and its CSR whenever its
	// value changes. `certlet ca request` sets it.
	CARequestAnnotation = "certlet.dev/ca-request"

	// RestartAnnotation set to "true", on a Deployment, StatefulSet or DaemonSet,
	// rolls its pods when the TLS material that they mount has changed. It needs
	// --restarts.
	RestartAnnotation = "certlet.dev/restart"

	// ServicesAnnotation, among the userAnnotations of a podCertificate volume,
	// lists Services of the pod's namespace for its certificate to name, with
	// commas between.
	ServicesAnnotation = "certlet.dev/services"
)

// OpenShift's spellings, honoured under --openshift-annotations.
const (
	OpenShiftServingSecretAnnotation = "service.beta.openshift.io/serving-cert-secret-name"
	OpenShiftInjectAnnotation        = "service.beta.openshift.io/inject-cabundle"
)

// Annotations that certlet writes.
const (
	// IssuanceAnnotation, on a leaf Secret, records what its certificate was
	// issued for.
	IssuanceAnnotation = "certlet.dev/issuance"

	// RootsAnnotation, on a leaf Secret, records previous, pending and
	// distrusted roots.
	RootsAnnotation = "certlet.dev/roots"

	// AnnouncementAnnotation, on the Secret of a root CA, lists the roots of its
	// own that it has distrusted or is about to.
	AnnouncementAnnotation = "certlet.dev/announcement"

	// TiedToAnnotation, on a CertletIssuer's CA Secret, is the issuer's name and
	// the Secret's own UID, as NAME/UID. While both are right, the Secret is
	// deleted with that issuer.
	TiedToAnnotation = "certlet.dev/tied-to"

	// CompanionsAnnotation, on a serving Secret and in its Certificate's
	// secretTemplate, records cert-manager's annotations that have shaped it.
	CompanionsAnnotation = "certlet.dev/companions"

	// HeirsAnnotation, on the Certificate of an Ingress, Gateway or ListenerSet,
	// tells that its other owners of those kinds are to take it over. Without it,
	// such an owner is someone else's doing and gives certlet no right to it.
	HeirsAnnotation = "certlet.dev/has-heirs"

	// ImportNameAnnotation, on a Secret, names the CertificateImport that
	// writes it.
	ImportNameAnnotation = "certlet.dev/import-name"

	// ImportSourceAnnotation, on an import's Secret, is the source's name for
	// the certificate in it: for ACM, the ARN.
	ImportSourceAnnotation = "certlet.dev/import-source"

	// AttemptAnnotation, on a CertificateRequest, counts the failed requests
	// that came before it.
	AttemptAnnotation = "certlet.dev/attempt"

	// AskedAnnotation, on a CertificateRequest, sums up the Certificate's spec
	// that it was made from. It does the same on the Secret that keeps a
	// self-signed certificate during Trust.
	AskedAnnotation = "certlet.dev/asked"

	// PublishedAnnotation, on a ConfigMap that a cluster issuer publishes, is
	// ISSUER/NAMESPACE/NAME. The last two are the ConfigMap's own, so that a copy
	// is not taken for certlet's.
	PublishedAnnotation = "certlet.dev/published"

	// TLSChangedAnnotation, on a workload's pod template, is the time of the
	// change for which certlet last rolled its pods.
	TLSChangedAnnotation = "certlet.dev/tls-changed-at"
)
