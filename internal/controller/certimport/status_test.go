package certimport

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/certlet/certlet/internal/importsource"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/tlssecret"
)

func TestStatus(t *testing.T) {
	imp := newImport("1")
	secret := tlssecret.WithImport(nil, imp, "id", filesOf(leaf))
	down := problem.New(importsource.Unreachable, "Down.")
	first := leaf.Certificate.NotBefore
	at := func(hours int) time.Time { return first.Add(time.Duration(hours)*time.Hour + time.Millisecond) }

	for _, step := range []struct {
		what                 string
		fault                *problem.Problem
		wrote, now, lastSync time.Time
		changes              bool
		says                 string
	}{
		{"the first pass", nil, at(0), at(0), at(0), true, "holds"},
		{"a quiet poll", nil, at(0), at(1), at(0), false, "holds"},
		{"a restart", nil, time.Time{}, at(2), at(0), false, "holds"},
		{"a repair", nil, at(3), at(4), at(3), true, "holds"},
		{"an outage", down, at(3), at(5), at(3), true, `Down. Secret "tls" keeps a certificate that is valid until`},
		{"a retry", down, at(3), at(6), at(3), false, "keeps"},
		{"the recovery", nil, at(3), at(7), at(7), true, "holds"},
		{"an outage past the expiry", down, at(3), at(48), at(7), true, "expired at"},
	} {
		got := statusOf(imp, outcome{secret: secret, fault: step.fault, wrote: step.wrote}, step.now)
		if changes := !equality.Semantic.DeepEqual(got, imp.Status); changes != step.changes {
			t.Errorf("%s changes the status: %t, want %t", step.what, changes, step.changes)
		}
		if !got.LastSyncTime.Equal(seconds(step.lastSync)) || !strings.Contains(got.Conditions[0].Message, step.says) ||
			got.ARN != "id" || got.Serial != serial(leaf.Certificate) || !got.NotAfter.Time.Equal(leaf.Certificate.NotAfter) {
			t.Errorf("%s: got %+v", step.what, got)
		}
		imp.Status = got
	}
}
