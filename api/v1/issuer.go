package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// IssuerKind is the kind of the namespaced issuer.
	IssuerKind = "CertletIssuer"
	// ClusterIssuerKind is the kind of the cluster-wide issuer.
	ClusterIssuerKind = "CertletClusterIssuer"
	// DefaultIssuerName names the CertletClusterIssuer that is created on first use.
	DefaultIssuerName = "default"
)

// IssuerSpec describes a CA. With an empty spec, it creates and rotates itself.
type IssuerSpec struct {
	// Root describes the root certificates. An edit starts a rotation. Beside CA
	// it only describes the key that `certlet ca request` makes.
	// +optional
	Root RootSpec `json:"root,omitzero"`

	// CA names a CA to sign with, in place of roots of the issuer's own. To set,
	// change or remove it is a rotation.
	// +optional
	CA *SuppliedCA `json:"ca,omitempty"`

	// Overlap is the time from publishing the next root to signing with it.
	// If unset it is 24h, or the controller's --trust-settle for a rotation
	// that was asked for. It shrinks when the old root is near its end.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('0s')",message="overlap must be a duration such as 24h"
	// +optional
	Overlap *metav1.Duration `json:"overlap,omitempty"`

	// Allow limits what is signed. Without it a CertletIssuer signs anything,
	// and a CertletClusterIssuer only non-CA certificates for the Service
	// names of the requester's namespace.
	// +optional
	Allow *Allow `json:"allow,omitempty"`

	// Publish keeps the roots in a ConfigMap in each selected namespace. Only a
	// CertletClusterIssuer can have it.
	// +optional
	Publish *Publish `json:"publish,omitempty"`
}

// Publish describes the ConfigMaps that hold a cluster issuer's roots.
type Publish struct {
	// ConfigMap is their name. The roots are in the key ca.crt. A ConfigMap of that
	// name that someone else has made is left alone.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	// +kubebuilder:validation:XValidation:rule="self != 'kube-root-ca.crt' && !self.startsWith('certlet-restart-')",message="kube-root-ca.crt and certlet-restart-* are taken; choose another name"
	ConfigMap string `json:"configMap"`

	// NamespaceSelector picks namespaces by their labels. If it is absent or empty,
	// all that certlet serves are picked.
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`

	// PKCS12 adds the key truststore.p12, for Java. It has no password.
	// +optional
	PKCS12 bool `json:"pkcs12,omitempty"`
}

// SuppliedCA is a CA that certlet did not make, such as an intermediate under a company's root.
type SuppliedCA struct {
	// SecretName names the Secret with its key in tls.key, its certificate in tls.crt
	// and its root in ca.crt. That is in certlet's namespace for a CertletClusterIssuer,
	// and otherwise in the issuer's. certlet keeps a copy, and never writes the Secret.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	SecretName string `json:"secretName"`
}

// RootSpec describes an issuer's root certificates.
type RootSpec struct {
	// CommonName defaults to one made from the issuer's name.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	CommonName string `json:"commonName,omitempty"`

	// Duration is a root's lifetime, 17520h if unset. It rotates at half of it.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1h') && duration(self) <= duration('876000h')",message="duration must be between 1h and 876000h"
	// +optional
	Duration *metav1.Duration `json:"duration,omitempty"`

	// KeyAlgorithm is ECDSA (P-256, the default), RSA (3072 bits) or Ed25519.
	// +optional
	KeyAlgorithm KeyAlgorithm `json:"keyAlgorithm,omitempty"`
}

// KeyAlgorithm is the type of a root's key.
// +kubebuilder:validation:Enum=ECDSA;RSA;Ed25519
type KeyAlgorithm string

// The key algorithms.
const (
	ECDSA   KeyAlgorithm = "ECDSA"
	RSA     KeyAlgorithm = "RSA"
	Ed25519 KeyAlgorithm = "Ed25519"
)

// Allow lists what an issuer signs; everything else is refused. In a pattern,
// {namespace} stands for the requester's namespace.
type Allow struct {
	// DNSNames are patterns in which * stands for one or more whole labels.
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=253
	// +kubebuilder:validation:items:XValidation:rule="self.matches('^([*]|([A-Za-z0-9_-]|[{]namespace[}])+)([.]([*]|([A-Za-z0-9_-]|[{]namespace[}])+))*$')",message="must be a DNS name in which a whole label may be *, such as *.{namespace}.svc"
	// +listType=atomic
	// +optional
	DNSNames []string `json:"dnsNames,omitempty"`

	// IPRanges are in CIDR notation.
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=49
	// +kubebuilder:validation:items:Format=cidr
	// +listType=atomic
	// +optional
	IPRanges []string `json:"ipRanges,omitempty"`

	// URIs are patterns in which * stands for one or more characters. In the
	// host it does not reach into the path.
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=1024
	// +listType=atomic
	// +optional
	URIs []string `json:"uris,omitempty"`

	// EmailAddresses are patterns in which * stands for one or more characters
	// other than @.
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=320
	// +kubebuilder:validation:items:XValidation:rule="self.contains('@')",message="must contain @, such as *@example.com"
	// +listType=atomic
	// +optional
	EmailAddresses []string `json:"emailAddresses,omitempty"`

	// IsCA allows CA certificates, whose holders can sign any name.
	// +optional
	IsCA bool `json:"isCA,omitempty"`

	// Subject lists what a subject may hold beside its common name.
	// +optional
	Subject AllowedSubject `json:"subject,omitzero"`
}

// AllowedSubject lists the values that each attribute of a subject may have.
type AllowedSubject struct {
	// Organizations are the values of O.
	// +optional
	Organizations SubjectValues `json:"organizations,omitempty"`

	// OrganizationalUnits are the values of OU.
	// +optional
	OrganizationalUnits SubjectValues `json:"organizationalUnits,omitempty"`

	// Countries are the values of C.
	// +optional
	Countries SubjectValues `json:"countries,omitempty"`

	// Provinces are the values of ST.
	// +optional
	Provinces SubjectValues `json:"provinces,omitempty"`

	// Localities are the values of L.
	// +optional
	Localities SubjectValues `json:"localities,omitempty"`
}

// SubjectValues must match exactly, once {namespace} is replaced: * is no wildcard.
// +kubebuilder:validation:MaxItems=100
// +kubebuilder:validation:items:MinLength=1
// +kubebuilder:validation:items:MaxLength=128
// +listType=atomic
type SubjectValues []string

// IssuerStatus shows an issuer's roots. It is rebuilt from the CA Secret.
type IssuerStatus struct {
	// ObservedGeneration is the generation that the status describes. It is -1
	// until the controller has seen the issuer.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Conditions are Ready and, while they apply, Rotating, DeadlineMissed, CAUsable and CAExpiring.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// CABundle holds every trusted root as PEM, the signing one first.
	// +optional
	CABundle []byte `json:"caBundle,omitempty"`

	// Roots describes the roots of CABundle, in its order, and then the orphaned ones.
	// +listType=atomic
	// +optional
	Roots []RootStatus `json:"roots,omitempty"`

	// CA describes the supplied CA that signs now, if one does.
	// +optional
	CA *SuppliedCAStatus `json:"ca,omitempty"`

	// Request is that of `certlet ca request`, until its answer signs.
	// +optional
	Request *CARequestStatus `json:"request,omitempty"`

	// SecretNamespace is where the Secret of spec.ca must be. It is set beside CA and Request.
	// +optional
	SecretNamespace string `json:"secretNamespace,omitempty"`
}

// SuppliedCAStatus describes a supplied CA.
type SuppliedCAStatus struct {
	Subject string `json:"subject"`
	// NotAfter is when the first certificate of its chain expires.
	NotAfter metav1.Time `json:"notAfter"`
	// Chain holds its certificate and those above it, as PEM.
	Chain []byte `json:"chain"`
}

// CARequestStatus is a key that waits for a CA certificate.
type CARequestStatus struct {
	// ID is the value of the annotation certlet.dev/ca-request that the key was made for.
	ID string `json:"id"`
	// CSR asks for the certificate, as PEM.
	CSR []byte `json:"csr"`
}

// RootStatus describes one root.
type RootStatus struct {
	// Fingerprint is the SHA-256 of the certificate, in lower-case hex.
	Fingerprint string      `json:"fingerprint"`
	NotAfter    metav1.Time `json:"notAfter"`
	State       RootState   `json:"state"`
	// Supplied marks a root that came with a supplied CA.
	// +optional
	Supplied bool `json:"supplied,omitempty"`
}

// RootState is a root's place in a rotation.
// +kubebuilder:validation:Enum=Next;Signing;Retiring;Orphaned
type RootState string

// The states of a root, in order.
const (
	RootNext     RootState = "Next"
	RootSigning  RootState = "Signing"
	RootRetiring RootState = "Retiring"
	// RootOrphaned is a root that the issuer once published and that its CA Secret has lost,
	// as in a restore. It is not in CABundle, but stays in other bundles until it expires or
	// is distrusted.
	RootOrphaned RootState = "Orphaned"
)

// Condition types of certlet's kinds. Certificates get ConditionRotating and ConditionDeadlineMissed too.
const (
	ConditionReady    = "Ready"
	ConditionRotating = "Rotating"
	// ConditionDeadlineMissed is present only while it is True: a step of the latest rotation
	// went on without some of those that it waited for. The next root or certificate removes it.
	ConditionDeadlineMissed = "DeadlineMissed"
	// ConditionRenewable is on a Certificate only while it is False: its issuer's policy
	// would refuse the next renewal.
	ConditionRenewable = "Renewable"
	// ConditionCAUsable is on an issuer only while it is False: the CA in spec.ca cannot be put to use.
	ConditionCAUsable = "CAUsable"
	// ConditionCAExpiring is on an issuer only while it is True: the supplied CA that signs is
	// in the last third of its life.
	ConditionCAExpiring = "CAExpiring"
)

// CertletIssuer is a self-rotating CA for one namespace.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=certlet
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Rotating",type=string,JSONPath=`.status.conditions[?(@.type=="Rotating")].reason`
// +kubebuilder:printcolumn:name="Root expires",type=string,JSONPath=`.status.roots[?(@.state=="Signing")].notAfter`
// +kubebuilder:printcolumn:name="Status",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type CertletIssuer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:validation:XValidation:rule="!has(self.publish)",message="only a CertletClusterIssuer can publish; for one namespace, annotate a ConfigMap with certlet.dev/inject",fieldPath=".publish",reason=FieldValueForbidden
	// Spec may be null, as a server-side apply leaves it when its last field goes.
	// +nullable
	// +optional
	Spec IssuerSpec `json:"spec,omitzero"`
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status IssuerStatus `json:"status,omitzero"`
}

// CertletClusterIssuer is a self-rotating CA for every namespace.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=certlet
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Rotating",type=string,JSONPath=`.status.conditions[?(@.type=="Rotating")].reason`
// +kubebuilder:printcolumn:name="Root expires",type=string,JSONPath=`.status.roots[?(@.state=="Signing")].notAfter`
// +kubebuilder:printcolumn:name="Status",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type CertletClusterIssuer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec may be null, as a server-side apply leaves it when its last field goes.
	// +nullable
	// +optional
	Spec IssuerSpec `json:"spec,omitzero"`
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status IssuerStatus `json:"status,omitzero"`
}

// CertletIssuerList is a list of CertletIssuers.
// +kubebuilder:object:root=true
type CertletIssuerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []CertletIssuer `json:"items"`
}

// CertletClusterIssuerList is a list of CertletClusterIssuers.
// +kubebuilder:object:root=true
type CertletClusterIssuerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []CertletClusterIssuer `json:"items"`
}

// GetSpec returns the spec.
func (i *CertletIssuer) GetSpec() *IssuerSpec { return &i.Spec }

// GetStatus returns the status.
func (i *CertletIssuer) GetStatus() *IssuerStatus { return &i.Status }

// GetConditions returns the status conditions, as issuer-lib requires.
func (i *CertletIssuer) GetConditions() []metav1.Condition { return i.Status.Conditions }

// GetIssuerTypeIdentifier names the kind in signer names, as issuer-lib requires.
func (*CertletIssuer) GetIssuerTypeIdentifier() string { return "certletissuers." + Group }

// GetSpec returns the spec.
func (i *CertletClusterIssuer) GetSpec() *IssuerSpec { return &i.Spec }

// GetStatus returns the status.
func (i *CertletClusterIssuer) GetStatus() *IssuerStatus { return &i.Status }

// GetConditions returns the status conditions, as issuer-lib requires.
func (i *CertletClusterIssuer) GetConditions() []metav1.Condition { return i.Status.Conditions }

// GetIssuerTypeIdentifier names the kind in signer names, as issuer-lib requires.
func (*CertletClusterIssuer) GetIssuerTypeIdentifier() string {
	return "certletclusterissuers." + Group
}
