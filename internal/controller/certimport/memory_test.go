package certimport

import (
	"errors"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/tlssecret"
)

var start = time.Date(2031, 3, 7, 12, 0, 0, 0, time.UTC)

func TestPolls(t *testing.T) {
	const s, never = time.Second, 1000 * time.Hour
	failure := errors.New("down")
	waits := func(interval, validFor time.Duration, outcomes ...error) (waits []time.Duration) {
		var m memory
		for _, outcome := range outcomes {
			m.finishPoll(outcome, interval, start.Add(validFor), start)
			waits = append(waits, m.due.Sub(start))
		}
		return waits
	}
	outage := slices.Repeat([]error{failure}, 100)
	for name, tc := range map[string]struct{ got, want []time.Duration }{
		"backs off, and starts over":  {waits(time.Hour, never, failure, failure, failure, nil, failure), []time.Duration{2 * s, 4 * s, 8 * s, time.Hour, 2 * s}},
		"looks when the chain ends":   {waits(time.Hour, time.Minute, nil), []time.Duration{time.Minute}},
		"a long interval, an outage":  {waits(24*time.Hour, never, outage...)[99:], []time.Duration{10 * time.Minute}},
		"a short interval, an outage": {waits(s, never, outage...)[99:], []time.Duration{30 * s}},
	} {
		if !slices.Equal(tc.got, tc.want) {
			t.Errorf("%s: got %v, want %v", name, tc.got, tc.want)
		}
	}
}

func TestDisturbed(t *testing.T) {
	imp := newImport("1", certletv1.DeleteSecretAnnotation)
	written := tlssecret.WithImport(nil, imp, "id", filesOf(leaf))
	var m memory
	if m.changedByOthers(imp, written) {
		t.Error("the first look counts as a disturbance")
	}
	m.saw(written)
	if m.changedByOthers(newImport("1"), written) || !m.changedByOthers(imp, nil) {
		t.Error("want a deletion to count, and an edit of the import not to")
	}
	for name, tc := range map[string]struct {
		change func(*corev1.Secret)
		want   bool
	}{
		"another key":        {func(s *corev1.Secret) { s.Data["other"] = []byte("x") }, false},
		"another annotation": {func(s *corev1.Secret) { s.Annotations["team"] = "x" }, false},
		"ca.crt":             {func(s *corev1.Secret) { delete(s.Data, "ca.crt") }, true},
		"the annotations":    {func(s *corev1.Secret) { s.Annotations = nil }, true},
		"the owner":          {func(s *corev1.Secret) { s.OwnerReferences = nil }, true},
	} {
		changed := written.DeepCopy()
		changed.ResourceVersion = "2"
		tc.change(changed)
		if got := m.changedByOthers(imp, changed); got != tc.want {
			t.Errorf("a change of %s: got %t, want %t", name, got, tc.want)
		}
	}
}

func TestAFightStaysCheap(t *testing.T) {
	var l repairLimiter
	now, repairs := start, 0
	for ; now.Before(start.AddDate(0, 0, 30)); now = now.Add(time.Second) {
		if l.Delay(now) == 0 {
			repairs++
		} else if repairs < freeRepairs {
			t.Fatalf("repair %d has to wait", repairs+1)
		}
	}
	if repairs < 2800 || repairs > 2900 {
		t.Errorf("%d repairs in a month, want just under 2,900", repairs)
	}
	now = now.Add(quietPeriod)
	for range freeRepairs {
		if delay := l.Delay(now); delay != 0 {
			t.Fatalf("after a truce a repair waits for %s", delay)
		}
	}
}

func TestABadExportIsRarelyRepeated(t *testing.T) {
	var r rejectedExport
	bad := errors.New("bad")
	now, exports := start, 0
	for ; now.Before(start.AddDate(0, 0, 30)); now = now.Add(time.Minute) {
		if r.pendingFault(leaf.Certificate, now) == nil {
			exports++
			r.record(leaf.Certificate, bad, now)
		}
	}
	if exports < 120 || exports > 135 {
		t.Errorf("%d exports in a month, want about four a day", exports)
	}
	if err := r.pendingFault(ca.Issue(shop, time.Hour).Certificate, r.until.Add(-time.Second)); err != nil {
		t.Error("a renewed certificate has to wait")
	}
}
