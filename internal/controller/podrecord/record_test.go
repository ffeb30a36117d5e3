package podrecord

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/certlet/certlet/internal/podcert"
)

var now = time.Date(2041, 3, 7, 11, 0, 0, 0, time.UTC)

func TestStoredRecordOpens(t *testing.T) {
	r := decode([]byte(`{"signer": "certletclusterissuers.certlet.dev/default",
		"named": {"uid/0a1b2c3d": {"pod": "shop/web", "root": "aa", "from": "2041-03-07T10:00:00Z", "until": "2041-03-07T12:00:00Z"}},
		"unnamed": {"aa": "2041-03-07T11:30:00Z"},
		"identities": {"shop web web.shop.svc": "2041-03-07T12:00:00Z", "shop job": "2041-03-07T11:00:00Z"}}`))
	if got, want := r.identities(now), []podcert.Identity{{Namespace: "shop", Account: "web", DNSNames: []string{"web.shop.svc"}}}; !reflect.DeepEqual(got, want) {
		t.Errorf("its identities are %v, want %v", got, want)
	}
	for after, want := range map[time.Duration][]string{
		0:                {"Pod/shop/web", "further pods, whose certificates end by 2041-03-07T11:30:00Z"},
		30 * time.Minute: {"Pod/shop/web"},
		time.Hour:        nil,
	} {
		if got := r.under("aa", now.Add(after)); !slices.Equal(got, want) {
			t.Errorf("after %s: %q, want %q", after, got, want)
		}
	}
}

func TestRefreshWinsInEitherOrder(t *testing.T) {
	first := podcert.Certificate{Pod: "shop/web", Root: "old", From: now.Add(-time.Hour), Until: now.Add(2 * time.Hour)}
	refreshed := podcert.Certificate{Pod: "shop/web", Root: "new", From: now, Until: now.Add(time.Hour)}
	for _, order := range [][]podcert.Certificate{{first, refreshed}, {refreshed, first}} {
		var r record
		for _, c := range order {
			r.add("uid/0", c)
		}
		if old, next := r.under("old", now), r.under("new", now); len(old) != 0 || len(next) != 1 {
			t.Errorf("under the old root: %q; under the new one: %q", old, next)
		}
	}
}

func TestFullRecordFitsASecretAndLosesNoEnd(t *testing.T) {
	var r record
	pod, root := strings.Repeat("n", 63)+"/"+strings.Repeat("p", 253), idOf(make([]byte, 20))
	for i := range maxNamed {
		r.add(podcert.Slot(fmt.Sprintf("%036d/00000000", i)), podcert.Certificate{Pod: pod, Root: root, From: now, Until: now.Add(2 * time.Hour)})
		r.addIdentity(identity(fmt.Sprintf("crowd %0253d", i)), now.Add(2*time.Hour))
	}
	r.addIdentity("shop web", now.Add(time.Hour))
	r.add("uid/0", podcert.Certificate{Pod: "shop/web", Root: "old", From: now, Until: now.Add(time.Hour)})
	r.tidy(now)
	if size := len(r.encode()); len(r.Named) != maxNamed || size > corev1.MaxSecretSize {
		t.Errorf("it names %d certificates in %d bytes", len(r.Named), size)
	}
	if r.Identities["shop web"].IsZero() {
		t.Error("long identities have crowded out a short one")
	}
	if got := r.under("old", now); len(got) != 1 || !strings.Contains(got[0], "end by 2041-03-07T12:00:00Z") {
		t.Errorf("under the old root: %q", got)
	}
}

func TestAnUnidentifiedRootCountsWhetherItsPodIsNamedOrNot(t *testing.T) {
	var r record
	r.add("uid/0", podcert.Certificate{Pod: "shop/web", From: now, Until: now.Add(time.Hour)})
	r.addUnnamed("", now.Add(2*time.Hour))
	want := []string{"Pod/shop/web", "further pods, whose certificates end by 2041-03-07T13:00:00Z"}
	if got := r.under("aa", now); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
