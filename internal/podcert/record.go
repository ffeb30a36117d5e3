package podcert

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// RecordKey is the key of a record's Secret that holds the record, as JSON.
const RecordKey = "pods.json"

// Record is one signer's pod certificates that have yet to end. Its JSON form is a stored format.
type Record struct {
	Signer string               `json:"signer"`
	Named  map[Slot]Certificate `json:"named,omitempty"`
	// Unnamed says when the last certificate ends, under each root, that Named had no room for.
	Unnamed map[RootID]time.Time `json:"unnamed,omitempty"`
}

// RootID is a root's key identifier in hex, which is how a chain names the root that it leaves out.
type RootID string

// Slot is a place for one certificate in a pod, which a refresh fills again. A request does not say
// which volume it is for, so a Slot is the pod's UID and a hash of what the volume asks for.
type Slot string

// PodUID is the UID of the pod that has the slot.
func (s Slot) PodUID() types.UID {
	uid, _, _ := strings.Cut(string(s), "/")
	return types.UID(uid)
}

// Certificate is what a Record keeps of one certificate.
type Certificate struct {
	// Pod is NAMESPACE/NAME.
	Pod   string    `json:"pod"`
	Root  RootID    `json:"root"`
	From  time.Time `json:"from"`
	Until time.Time `json:"until"`
}

// Namespace is the pod's namespace.
func (c Certificate) Namespace() string {
	namespace, _, _ := strings.Cut(c.Pod, "/")
	return namespace
}
