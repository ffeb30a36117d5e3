package restart

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/workload"
)

var (
	t0        = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	tls       = workload.Material{Kind: workload.Secret, Name: "tls"}
	second    = workload.Material{Kind: workload.Secret, Name: "second"}
	bundle    = workload.Material{Kind: workload.ConfigMap, Name: "roots"}
	podIssuer = workload.Material{Kind: workload.Signer, Name: "signer"}
)

func after(seconds int) time.Time { return t0.Add(time.Duration(seconds) * time.Second) }

// holding is material that the pods see whole. A leaf is under the first of its roots, and
// the root "ended" has just expired.
func holding(material workload.Material, chain string, roots ...string) mounted {
	m := mounted{content: content{Material: material, Chain: chain}, presents: material != bundle, trusts: material != podIssuer}
	for _, name := range roots {
		end := t0.AddDate(1, 0, 0)
		if name == "ended" {
			end = t0
		}
		m.Roots = append(m.Roots, root{name, end})
	}
	if chain != "" {
		m.Under = roots[0]
	}
	return m
}

func TestOnlyANeededChangeCounts(t *testing.T) {
	keyPairOnly := holding(tls, "leaf", "A", "B")
	keyPairOnly.trusts = false
	rootsOnly := holding(tls, "renewed", "A")
	rootsOnly.presents = false
	ending := func(hours int) mounted {
		m := holding(podIssuer, "", "A")
		m.Ends, m.signer = after(hours*3600), &podSigner{lifetime: 24 * time.Hour}
		return m
	}
	absent := mounted{content: content{Material: tls}, blocksStart: true}
	for name, c := range map[string]struct {
		versions []mounted
		want     []change
	}{
		"first sight":             {versions: []mounted{holding(tls, "leaf", "A")}},
		"the pods waited for it":  {versions: []mounted{absent, holding(tls, "leaf", "A")}},
		"an expired root leaves":  {versions: []mounted{holding(tls, "leaf", "A", "ended"), holding(tls, "leaf", "A")}},
		"roots in another order":  {versions: []mounted{holding(bundle, "", "A", "B"), holding(bundle, "", "B", "A")}},
		"a root that is not seen": {versions: []mounted{holding(tls, "leaf", "A"), keyPairOnly}},
		"a leaf that is not seen": {versions: []mounted{holding(tls, "leaf", "A"), rootsOnly}},
		"wiped and repaired":      {versions: []mounted{holding(bundle, "", "A"), holding(bundle, ""), holding(bundle, "", "A")}},
		"a signer's next root":    {versions: []mounted{holding(podIssuer, "", "A"), holding(podIssuer, "", "B", "A")}},
		"a signer's timely CA":    {versions: []mounted{ending(25), ending(1000)}},
		"a signer's late CA":      {[]mounted{ending(2), ending(1000)}, []change{{Material: podIssuer, What: newCertificate}}},
		"a renewal": {
			[]mounted{holding(tls, "leaf", "A"), holding(tls, "renewed", "A")}, []change{{Material: tls, What: newCertificate, Root: "A"}},
		},
		"deleted and reissued": {
			[]mounted{holding(tls, "leaf", "A"), absent, holding(tls, "renewed", "A")}, []change{{Material: tls, What: newCertificate, Root: "A"}},
		},
		"filled after the pods started": {
			[]mounted{holding(bundle, ""), holding(bundle, "", "A")}, []change{{Material: bundle, What: newRoot, Root: "A"}},
		},
		"a distrust": {
			[]mounted{holding(tls, "leaf", "B", "A"), holding(tls, "leaf", "B")}, []change{{Material: tls, What: rootGone, Root: "A"}},
		},
		"a signer's root is distrusted": {
			[]mounted{holding(podIssuer, "", "B", "A"), holding(podIssuer, "", "B")}, []change{{Material: podIssuer, What: newCertificate, Root: "A"}},
		},
	} {
		var rec record
		var got []change
		for _, version := range c.versions {
			var changes []change
			rec, changes = rec.compare([]mounted{version}, t0)
			got = append(got, changes...)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestAChangeIsDatedAfterTheLastStamp(t *testing.T) {
	if got := (record{}).owing(change{}, t0, t0, t0).latest(); !got.Equal(after(1)) {
		t.Errorf("a change in the second of the stamp is dated %s, so the template would stay the same", got)
	}
}

func TestStoredFormat(t *testing.T) {
	const text = `{"seen":[{"kind":"Secret","name":"tls","chain":"leaf","under":"A","roots":[{"fingerprint":"A","notAfter":"2031-01-01T00:00:00Z"}]}],` +
		`"owed":[{"kind":"Secret","name":"tls","what":"NewRoot","root":"A","at":"2030-01-01T00:00:00Z","noticed":"2030-01-01T00:00:01Z"}]}`
	want := record{Seen: []content{holding(tls, "leaf", "A").content}, Owed: []change{{tls, newRoot, "A", t0, after(1)}}}
	stored := &corev1.ConfigMap{Data: map[string]string{"record.json": text}}
	stored.Labels = map[string]string{certletv1.ManagedByLabel: certletv1.ManagedBy}
	if diff := cmp.Diff(want, recordIn(stored)); diff != "" {
		t.Error(diff)
	}
	if got, _ := json.Marshal(want); string(got) != text {
		t.Errorf("got %s", got)
	}
}
