// Package inventory lists a cluster's issuers and certificates for `certlet status`.
//
// Package gather reads the facts, [Build] turns them into an [Inventory] with no client and no
// clock, and package render prints that. The JSON form of an Inventory is a public interface.
package inventory

import (
	"slices"
	"time"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/lease"
	"github.com/certlet/certlet/internal/objectref"
	"github.com/certlet/certlet/internal/rotation"
)

// Inventory is every issuer and certificate that could be read, each list by kind, namespace and name.
type Inventory struct {
	Time time.Time `json:"time"`
	// Namespace is empty for the whole cluster.
	Namespace    string     `json:"namespace,omitempty"`
	Controller   Controller `json:"controller"`
	Unread       []Gap      `json:"unread"`
	Issuers      []Entry    `json:"issuers"`
	Certificates []Entry    `json:"certificates"`
}

// Controller says whether certlet is running.
type Controller struct {
	State    lease.State `json:"state"`
	Evidence string      `json:"evidence"`
}

// Gap is a read that failed, and so something that the inventory may lack.
type Gap struct {
	// Resource is as kubectl takes it, such as "certificates.cert-manager.io".
	Resource string `json:"resource"`
	// Namespace is empty for a read across the cluster.
	Namespace string `json:"namespace,omitempty"`
	Forbidden bool   `json:"forbidden"`
	Error     string `json:"error"`
}

// PodCertificateKind is the kind of an entry that stands for all that one workload's pods have from one signer.
const PodCertificateKind = "PodCertificate"

// Entry is an issuer or a certificate. For an issuer, X509 is the CA that signs now. A Secret is an
// entry of its own only if it has a tls.crt, and no Certificate or import names it.
type Entry struct {
	objectref.Ref
	// Type is how an issuer signs, or "serving" for the Certificate of a serving Secret.
	Type  string `json:"type,omitempty"`
	State State  `json:"state"`
	// Message explains State.
	Message string `json:"message,omitempty"`
	// Secret is NAMESPACE/NAME.
	Secret string `json:"secret,omitempty"`
	// Issuer is KIND/NAME, an import's ARN, or the name of a signer that is not certlet's.
	Issuer string `json:"issuer,omitempty"`
	X509
	// Renews is zero if no renewal is known to be scheduled.
	Renews  time.Time       `json:"renews,omitzero"`
	Readers []objectref.Ref `json:"readers,omitempty"`
	// Roots are a certlet issuer's.
	Roots          []certletv1.RootStatus `json:"roots,omitempty"`
	Rotation       *Rotation              `json:"rotation,omitempty"`
	MissedDeadline *MissedDeadline        `json:"missedDeadline,omitempty"`
}

// Rotation is a step in progress.
type Rotation struct {
	Step rotation.Step `json:"step"`
	Root string        `json:"root,omitempty"`
	// Deadline is when the step ends if nothing changes, and Limit is why then.
	Deadline time.Time      `json:"deadline,omitzero"`
	Limit    rotation.Limit `json:"limit,omitempty"`
	WaitsFor Stragglers     `json:"waitsFor,omitzero"`
	Stuck    bool           `json:"stuck"`
}

// MissedDeadline is a step of the latest rotation that went on without some of those that it waited for.
type MissedDeadline struct {
	Step       rotation.Step `json:"step"`
	Root       string        `json:"root,omitempty"`
	At         time.Time     `json:"at,omitzero"`
	LeftBehind Stragglers    `json:"leftBehind,omitzero"`
}

// Stragglers is rotation.Stragglers in the inventory's JSON form.
type Stragglers struct {
	Names []string `json:"names"`
	More  int      `json:"more"`
}

// State is an entry's condition in one word.
type State string

// The states. docs/reference/status.md defines each.
const (
	Expired  State = "expired"
	Unready  State = "unready"
	Stuck    State = "stuck"
	Failing  State = "failing"
	Overdue  State = "overdue"
	Expiring State = "expiring"
	Rotating State = "rotating"
	Renewing State = "renewing"
	OK       State = "ok"
	Unknown  State = "unknown"
)

// States lists them all, the most urgent first.
var States = []State{Expired, Unready, Stuck, Failing, Overdue, Expiring, Rotating, Renewing, OK, Unknown}

// Rank is the state's place in States.
func (s State) Rank() int { return slices.Index(States, s) }

// NeedsAttention reports whether the state will last, or get worse, unless a person acts.
func (s State) NeedsAttention() bool { return slices.Contains(States[:Rotating.Rank()], s) }
