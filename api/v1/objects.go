package v1

// The label on objects that certlet creates on its own account.
const (
	ManagedByLabel = "app.kubernetes.io/managed-by"
	ManagedBy      = "certlet"
)

// RestartRecordPrefix begins the name of the ConfigMap in which certlet records what
// the pods of a workload have loaded. The workload's kind and name follow.
const RestartRecordPrefix = "certlet-restart-"

// AuthoritySecretType is the type of the Secret that holds a certlet issuer's
// roots.
const AuthoritySecretType = "certlet.dev/authority"

// TieSecretType is the type of the empty Secret that a CertletIssuer owns in
// place of its CA Secret.
const TieSecretType = "certlet.dev/tie"

// PodRecordSecretType is the type of the Secret that records which pods have
// a certificate from a certlet issuer. It holds no key.
const PodRecordSecretType = "certlet.dev/pod-record"
