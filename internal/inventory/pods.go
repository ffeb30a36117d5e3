package inventory

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/certlet/certlet/internal/issuerref"
	"github.com/certlet/certlet/internal/objectref"
	"github.com/certlet/certlet/internal/podcert"
	"github.com/certlet/certlet/internal/progress"
)

// keyNames turns a podCertificate volume's keyType into the form of X509.Key.
var keyNames = strings.NewReplacer("ECDSAP", "ECDSA P-", "RSA", "RSA ", "ED25519", "Ed25519")

// podCertificates gives one entry for each workload, signer and type of key. The certificates
// themselves are only on the nodes, so the dates come from certlet's record: those of the one that ends first.
func (b builder) podCertificates() []Entry {
	type podSigner struct {
		pod    types.UID
		signer string
	}
	recorded := map[podSigner][]podcert.Certificate{}
	for _, record := range b.PodRecords {
		for slot, c := range record.Named {
			key := podSigner{slot.PodUID(), record.Signer}
			recorded[key] = append(recorded[key], c)
		}
	}
	var groups []PodCertificate
	pods := map[PodCertificate]sets.Set[types.UID]{}
	for _, asked := range b.PodCertificates {
		group := asked
		if group.Pod = ""; pods[group] == nil {
			groups, pods[group] = append(groups, group), sets.New[types.UID]()
		}
		pods[group].Insert(asked.Pod)
	}

	var entries []Entry
	for _, group := range groups {
		e := Entry{
			Ref: objectref.New(PodCertificateKind, group.Workload.Namespace, group.Workload.Name), Issuer: group.Signer,
			X509: X509{Key: keyNames.Replace(group.KeyType)}, Readers: []objectref.Ref{group.Workload},
		}
		if issuer, ok := podcert.IssuerOf(group.Signer); ok {
			e.Issuer = issuerName(issuerref.ToCertlet(issuer))
		}
		known := 0
		for pod := range pods[group] {
			certificates := recorded[podSigner{pod, group.Signer}]
			known += min(len(certificates), 1)
			for _, c := range certificates {
				if e.NotAfter.IsZero() || c.Until.Before(e.NotAfter) {
					e.NotBefore, e.NotAfter, e.ChainEnds, e.Renews = c.From.UTC(), c.Until.UTC(), c.Until.UTC(), podcert.RefreshAt(c.From, c.Until).UTC()
				}
			}
		}
		found := finding{OK, fmt.Sprintf("The kubelet renews each pod's certificate. Pods with one on record: %d of %d", known, len(pods[group]))}
		if known == 0 {
			found.state = Unknown
		}
		entries = append(entries, b.judge(e, progress.Status{}, []finding{found}))
	}
	return entries
}
