package certimport

import (
	"time"

	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/tlssecret"
)

// handover is the replacement of what a Secret holds by the source's certificate.
type handover struct {
	current tlssecret.Content
	// overwritten tells that another writer put the current chain in the Secret.
	overwritten bool
	next        certificate
	// keyed tells that the next certificate's key is at hand. It is exported only after
	// Trust, so that neither the wait nor a restart during it costs an export.
	keyed bool
}

// state is the input to rotation.Advance.
func (h handover) state(now time.Time) rotation.State {
	history := h.current.History.Expecting(h.current.Root, h.next.root(), nil, now)
	move := h.current.HandoverTo(h.next.root(), h.next.chain, history.Distrusted, now)
	move.Signed, move.ForgetOld = h.keyed, move.ForgetOld || h.overwritten
	return rotation.State{History: history, Handover: move}
}
