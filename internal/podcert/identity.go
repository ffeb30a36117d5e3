package podcert

import (
	"net/url"
	"path"
)

// Identity is who a pod certificate says that its pod is. Replicas share one.
type Identity struct {
	Namespace, Account string
	// DNSNames are those of the Services that the pod lists.
	DNSNames []string
}

// URI is the SPIFFE ID of the account.
func (i Identity) URI(clusterDomain string) *url.URL {
	return &url.URL{Scheme: "spiffe", Host: clusterDomain, Path: path.Join("/ns", i.Namespace, "sa", i.Account)}
}
