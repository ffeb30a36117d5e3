package certimport

// Synced is the reason of a Ready import.
const Synced = "Synced"

// Reasons why the Secret is not written, beside those of kube.Cluster.CheckOwner.
const (
	SecretInUse       = "SecretInUse"
	SecretNotWritable = "SecretNotWritable"
	SecretContested   = "SecretContested"
)
