package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// CertificateImportKind is the kind of a CertificateImport.
const CertificateImportKind = "CertificateImport"

// CertificateImport is a read-only mirror, in a TLS Secret, of a certificate whose life is managed elsewhere.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=certlet
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Secret",type=string,JSONPath=`.spec.secretName`
// +kubebuilder:printcolumn:name="Expires",type=string,JSONPath=`.status.notAfter`
// +kubebuilder:printcolumn:name="ARN",type=string,JSONPath=`.status.arn`,priority=1
// +kubebuilder:printcolumn:name="Serial",type=string,JSONPath=`.status.serial`,priority=1
// +kubebuilder:printcolumn:name="Last sync",type=date,JSONPath=`.status.lastSyncTime`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type CertificateImport struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec CertificateImportSpec `json:"spec"`
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status CertificateImportStatus `json:"status,omitzero"`
}

// CertificateImportSpec says which certificate to mirror, and into which Secret.
//
// +kubebuilder:validation:XValidation:rule="!has(self.acm.credentialsSecretRef) || self.acm.credentialsSecretRef.name != self.secretName",message="secretName must differ from acm.credentialsSecretRef.name"
type CertificateImportSpec struct {
	// SecretName is the Secret, in this namespace, that receives tls.crt, tls.key and, if the chain has a root, ca.crt.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')",message="must be a Secret's name: lower-case letters, digits, '-' and '.'"
	// +required
	SecretName string `json:"secretName"`

	// ACM names a certificate in AWS Certificate Manager.
	// +required
	ACM *ACMSource `json:"acm"`

	// RefreshInterval is how often the source is asked whether the certificate has changed. The default is 1h.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of at least 1s, such as 30m or 24h"
	// +optional
	RefreshInterval *metav1.Duration `json:"refreshInterval,omitempty"`
}

// ACMSource names a certificate in AWS Certificate Manager, by ARN or by domain name and region.
//
// +kubebuilder:validation:XValidation:rule="has(self.arn) != has(self.domainName)",message="set either arn, or domainName and region"
// +kubebuilder:validation:XValidation:rule="has(self.domainName) == has(self.region)",message="domainName and region go together; an ARN names its own region"
type ACMSource struct {
	// ARN is the certificate's Amazon Resource Name.
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:XValidation:rule="self.matches('^arn:aws(-[a-z]+)*:acm:([a-z]{2}|eusc)(-[a-z]+){1,2}-[0-9]{1,2}:[0-9]{12}:certificate/[-0-9A-Za-z]+$')",message="must have the form arn:aws:acm:REGION:ACCOUNT:certificate/ID"
	// +optional
	ARN string `json:"arn,omitempty"`

	// DomainName selects the one issued, exportable certificate in Region that lists exactly this name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^([*][.])?[-_0-9A-Za-z]+([.][-_0-9A-Za-z]+)*$')",message="must be a domain name as the certificate lists it, such as shop.example.com or *.example.com"
	// +optional
	DomainName string `json:"domainName,omitempty"`

	// Region is where to look for DomainName.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([a-z]{2}|eusc)(-[a-z]+){1,2}-[0-9]{1,2}$')",message="must be an AWS region, such as eu-west-1"
	// +optional
	Region string `json:"region,omitempty"`

	// CredentialsSecretRef names a Secret in this namespace with the keys AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and,
	// optionally, AWS_SESSION_TOKEN. Without it the controller uses its own identity, which serves only the namespaces
	// in --ambient-credentials-namespaces.
	// +optional
	CredentialsSecretRef *CredentialsSecretRef `json:"credentialsSecretRef,omitempty"`

	// RoleARN is an IAM role to assume first, with the external ID "certlet:NAMESPACE".
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^arn:aws(-[a-z]+)*:iam::[0-9]{12}:role/[!-~]+$')",message="must have the form arn:aws:iam::ACCOUNT:role/NAME"
	// +optional
	RoleARN string `json:"roleARN,omitempty"`
}

// CredentialsSecretRef names a Secret in the namespace of the object that holds the reference.
type CredentialsSecretRef struct {
	// Name is the Secret's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$')",message="must be a Secret's name: lower-case letters, digits, '-' and '.'"
	// +required
	Name string `json:"name"`
}

// CertificateImportStatus describes the certificate that the Secret holds, even while its source fails.
type CertificateImportStatus struct {
	// ObservedGeneration is the generation that this status describes. It is -1 until certlet has reported on the
	// import, since Helm and Flux take an object without the field for ready.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions holds Ready, which is True if the latest poll that was not throttled found the Secret equal to
	// the source, Rotating while a new root is on its way to the Secret's readers, and DeadlineMissed if the
	// latest root was put to use before all of them had it.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// ARN is where the certificate came from.
	// +optional
	ARN string `json:"arn,omitempty"`

	// Serial is the certificate's serial number, in hexadecimal with colons as ACM shows it.
	// +optional
	Serial string `json:"serial,omitempty"`

	// NotAfter is when the certificate expires.
	// +optional
	NotAfter *metav1.Time `json:"notAfter,omitempty"`

	// LastSyncTime is when the Secret last came into line with the source: it was written, or was found equal after a
	// failure. A poll that finds nothing new writes nothing, so it does not move this time.
	// +optional
	LastSyncTime *metav1.Time `json:"lastSyncTime,omitempty"`
}

// CertificateImportList is a list of CertificateImports.
//
// +kubebuilder:object:root=true
type CertificateImportList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []CertificateImport `json:"items"`
}

// CredentialsSecretName is the Secret that holds the source's credentials, or "" for the controller's own identity.
func (s *CertificateImportSpec) CredentialsSecretName() string {
	if s.ACM == nil || s.ACM.CredentialsSecretRef == nil {
		return ""
	}
	return s.ACM.CredentialsSecretRef.Name
}
