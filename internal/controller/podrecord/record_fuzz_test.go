package podrecord

import (
	"bytes"
	"reflect"
	"slices"
	"testing"
)

// A distrust waits for the pods in a record, so a pass that stores one again must lose none, and must come to rest.
func FuzzRecordSurvivesAPass(f *testing.F) {
	f.Add([]byte(`{"signer":"s","named":{"uid/0a":{"pod":"shop/web","root":"aa","from":"2041-03-07T10:00:00Z","until":"2041-03-07T12:00:00Z"}},` +
		`"unnamed":{"aa":"2041-03-07T13:30:00+01:00"},"identities":{"shop web web.shop.svc":"2041-03-07T12:00:00Z","shop":"2041-03-07T11:00:00Z"}}`))
	f.Add([]byte(`{"named":{"":null},"identities":{"  ":"9999-12-31T23:59:59.5Z"}}`))
	f.Add([]byte("null"))
	pass := func(stored record) []byte {
		var r record
		r.merge(stored)
		r.tidy(now)
		return r.encode()
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		before := decode(data)
		stored := pass(before)
		after := decode(stored)
		if !slices.Equal(after.under("aa", now), before.under("aa", now)) || !reflect.DeepEqual(after.identities(now), before.identities(now)) {
			t.Errorf("%q has other pods once it is stored as %q", data, stored)
		}
		if again := pass(after); !bytes.Equal(again, stored) {
			t.Errorf("%q is stored as %q, and then as %q", data, stored, again)
		}
	})
}
