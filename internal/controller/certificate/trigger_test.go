package certificate

import (
	"math/big"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"

	"github.com/certlet/certlet/internal/certstatus"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/tlssecret"
)

func TestCAChangeThatTheStatusRemembersIsStillPaced(t *testing.T) {
	now := time.Date(2041, 3, 7, 11, 0, 0, 0, time.UTC)
	for reason, want := range map[string]triggerKind{reasonCAChanged: caChanged, "ManuallyTriggered": ordinary} {
		in := inputs{crt: new(cmapi.Certificate), current: tlssecret.Content{Chain: pki.Chain{{SerialNumber: big.NewInt(1)}}}, now: now}
		certstatus.AskForIssuance(in.crt, reason, "", now)
		if got := in.due(); got.kind != want || got.Reason != reason {
			t.Errorf("for %s the trigger is of kind %d, with the reason %s", reason, got.kind, got.Reason)
		}
	}
}
