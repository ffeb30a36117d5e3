//go:build clients

package clients

import (
	"errors"
	"slices"
	"testing"

	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
)

func TestRotation(t *testing.T) {
	lab, cluster := newLab(t), startCertlet(t)
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := stage{Cluster: cluster, t: t, namespace: cluster.Namespace(t)}
			p := scenario(s)
			checkPromises(t, judge{lab: lab, volume: volume(t.TempDir()), dnsName: s.dnsName(), selfSigned: p.selfSigned, published: p.published}, s.follow(p))
		})
	}
}

// A timeline is every moment of a rotation, by step. Only renewal can be empty.
type timeline struct {
	before                               moment
	renewal, trust, switched, retirement []moment
}

// follow carries a plan out. It distrusts only after the Switch, so that it is the test, and
// not the bundles that are being tested, that says until when the old certificate must work.
func (s stage) follow(p plan) timeline {
	s.t.Helper()
	line := timeline{before: s.settled()}
	recorder, old := record(s.t, s.Cluster, line.before), line.before.root(s.t)
	if p.renewChain != nil {
		p.renewChain()
		line.renewal = recorder.upTo(s.t, s.settled())
	}

	p.rotate()
	underNewRoot := func(m moment) bool { return !m.root(s.t).Equal(old) }
	moments := recorder.upTo(s.t, s.await("the Switch", func(now moment) error {
		if !underNewRoot(now) {
			return errors.New("the leaf is under the old root")
		}
		return nil
	}))
	switchAt := slices.IndexFunc(moments, underNewRoot)
	if switchAt == 0 {
		s.t.Fatal("the leaf moved to the new root with no Trust step")
	}
	line.trust, line.switched = moments[:switchAt], moments[switchAt:]

	p.distrust(old)
	line.retirement = recorder.upTo(s.t, s.await("the end of Retire", func(now moment) error {
		if holds(now.secret.Data[cmmeta.TLSCAKey], old) || holds([]byte(now.configMap.Data[cmmeta.TLSCAKey]), old) {
			return errors.New("the old root is still trusted")
		}
		return nil
	}))
	if len(line.retirement) == 0 {
		s.t.Fatal("the old root was gone before it was distrusted")
	}
	return line
}

// checkPromises has a subtest for each pairing of a certificate and roots that a rotation allows or rules out.
func checkPromises(t *testing.T, j judge, line timeline) {
	last := func(moments []moment) moment { return moments[len(moments)-1] }
	trusted, switched, retired := last(line.trust), last(line.switched), last(line.retirement)
	present := func(moments ...moment) func(*testing.T) {
		return func(t *testing.T) { j.wantOwnAccepted(t, moments) }
	}
	across := func(certificates, trusts []moment) func(*testing.T) {
		return func(t *testing.T) { j.wantAccepted(t, certificates, trusts) }
	}
	// A pod may have loaded its certificate at any time before the Switch.
	previous := slices.Concat([]moment{line.before}, line.renewal, line.trust)

	t.Run("before/present certificate", present(line.before))
	t.Run("before/rejects another name", func(t *testing.T) { j.wantNameChecked(t, line.before) })
	t.Run("before/rejects new certificate", func(t *testing.T) { j.wantRejected(t, switched, line.before) })
	if len(line.renewal) > 0 {
		t.Run("renewal/present certificate", present(line.renewal...))
		t.Run("renewal/previous certificate", across([]moment{line.before}, line.renewal))
		t.Run("renewal/previous trust", across(line.renewal, []moment{line.before}))
	}
	t.Run("Trust/present certificate", present(line.trust...))
	t.Run("Trust/previous certificate", across([]moment{line.before}, line.trust))
	t.Run("Trust/previous trust", across(line.trust, []moment{line.before}))
	t.Run("Switch/present certificate", present(line.switched...))
	t.Run("Switch/previous certificate", across(previous, line.switched))
	t.Run("Switch/previous trust", across(line.switched, []moment{trusted}))
	t.Run("Retire/present certificate", present(line.retirement...))
	t.Run("Retire/previous trust", across(line.retirement, []moment{trusted, switched}))
	t.Run("after/rejects old certificate", func(t *testing.T) {
		for _, old := range previous {
			j.wantRejected(t, old, retired)
		}
	})
}
