package podrecord

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	"k8s.io/utils/ptr"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/podcert"
	"github.com/certlet/certlet/internal/schedule"
)

// maxNamed keeps a record within a Secret's 1 MiB, even with the longest names.
const maxNamed = 1500

// record adds to a podcert.Record what only the controller reads. Its JSON form is a stored format.
type record struct {
	podcert.Record
	// Identities says when the last certificate of each ends. A new CA is tried against them.
	Identities map[identity]time.Time `json:"identities,omitempty"`
}

func idOf(keyID []byte) podcert.RootID { return podcert.RootID(hex.EncodeToString(keyID)) }

// rootOf passes over cross-certificates, which follow a supplied CA's chain and lead elsewhere. It is
// empty if the chain's top has no authority key identifier.
func rootOf(presented pki.Certificates) podcert.RootID {
	top := presented[0]
	for _, next := range presented[1:] {
		if bytes.Equal(top.RawIssuer, next.RawSubject) {
			top = next
		}
	}
	return idOf(top.AuthorityKeyId)
}

// recordOf returns a record of the request's certificate alone, and reports whether it has been issued.
func recordOf(request *certificatesv1.PodCertificateRequest) (record, bool) {
	chain, _ := pki.ParseCertificates([]byte(request.Status.CertificateChain)) // the API server has checked it
	if len(chain) == 0 {
		return record{}, false
	}
	spec, leaf := request.Spec, chain[0]
	asked := sha256.Sum256(fmt.Appendf(nil, "%s %d %s", leaf.PublicKeyAlgorithm, ptr.Deref(spec.MaxExpirationSeconds, 0), spec.UnverifiedUserAnnotations[certletv1.ServicesAnnotation]))
	r := record{Record: podcert.Record{Signer: spec.SignerName}}
	r.add(podcert.Slot(fmt.Sprintf("%s/%x", spec.PodUID, asked[:4])),
		podcert.Certificate{Pod: request.Namespace + "/" + spec.PodName, Root: rootOf(chain), From: leaf.NotBefore, Until: leaf.NotAfter})
	r.addIdentity(identityOf(podcert.Identity{Namespace: request.Namespace, Account: spec.ServiceAccountName, DNSNames: leaf.DNSNames}), leaf.NotAfter)
	return r, true
}

// decode reads a damaged record as empty. The roots do not depend on it, only the names in a distrust and the trial of a new CA.
func decode(data []byte) record {
	var r record
	if json.Unmarshal(data, &r) != nil {
		return record{}
	}
	return r
}

func (r *record) encode() []byte {
	data, _ := json.Marshal(r) // fails only for a year past 9999, which X.509 cannot hold
	return data
}

// add puts c into its slot, unless that holds a later one. So the order of calls does not matter.
func (r *record) add(at podcert.Slot, c podcert.Certificate) {
	if r.Named == nil {
		r.Named = map[podcert.Slot]podcert.Certificate{}
	}
	if !c.From.Before(r.Named[at].From) {
		r.Named[at] = c
	}
}

func (r *record) addUnnamed(root podcert.RootID, until time.Time) {
	if r.Unnamed == nil {
		r.Unnamed = map[podcert.RootID]time.Time{}
	}
	if until.After(r.Unnamed[root]) {
		r.Unnamed[root] = until
	}
}

func (r *record) merge(other record) {
	r.Signer = cmp.Or(r.Signer, other.Signer)
	for at, c := range other.Named {
		r.add(at, c)
	}
	for root, until := range other.Unnamed {
		r.addUnnamed(root, until)
	}
	for i, until := range other.Identities {
		r.addIdentity(i, until)
	}
}

// tidy drops what has ended. Past maxNamed, it keeps the names of the pods whose certificates end last.
func (r *record) tidy(now time.Time) {
	maps.DeleteFunc(r.Named, func(_ podcert.Slot, c podcert.Certificate) bool { return !now.Before(c.Until) })
	maps.DeleteFunc(r.Unnamed, func(_ podcert.RootID, until time.Time) bool { return !now.Before(until) })
	r.tidyIdentities(now)
	if len(r.Named) <= maxNamed {
		return
	}
	lastFirst := slices.SortedFunc(maps.Keys(r.Named), func(a, b podcert.Slot) int {
		return cmp.Or(r.Named[b].Until.Compare(r.Named[a].Until), cmp.Compare(a, b))
	})
	for _, at := range lastFirst[maxNamed:] {
		r.addUnnamed(r.Named[at].Root, r.Named[at].Until)
		delete(r.Named, at)
	}
}

// end is when the last certificate ends, or zero if there is none.
func (r *record) end() time.Time {
	ends := append(slices.Collect(maps.Values(r.Unnamed)), time.Time{})
	for _, c := range r.Named {
		ends = append(ends, c.Until)
	}
	return slices.MaxFunc(ends, time.Time.Compare)
}

// under names the pods that have a certificate under root at now. A certificate whose chain
// does not identify its root counts as being under every root.
func (r *record) under(root podcert.RootID, now time.Time) []string {
	var pods []string
	for _, c := range r.Named {
		if (c.Root == root || c.Root == "") && now.Before(c.Until) {
			pods = append(pods, "Pod/"+c.Pod)
		}
	}
	if until := schedule.Latest(r.Unnamed[root], r.Unnamed[""]); now.Before(until) {
		pods = append(pods, "further pods, whose certificates end by "+until.UTC().Format(time.RFC3339))
	}
	slices.Sort(pods)
	return slices.Compact(pods)
}
