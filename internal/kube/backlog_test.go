package kube

import (
	"errors"
	"testing"
	"time"
)

func TestBacklog(t *testing.T) {
	now := time.Date(2041, 3, 7, 11, 0, 0, 0, time.UTC)
	key, neighbour, stranger := NewKey("shop", "a"), NewKey("shop", "b"), NewKey("bank", "a")
	refused := errors.New("refused")
	for name, test := range map[string]struct {
		pass           passEnd
		queuedAgain    bool
		has, neighbour bool
	}{
		"done":                    {neighbour: true},
		"changed during the pass": {queuedAgain: true, has: true, neighbour: true},
		"unfinished":              {pass: passEnd{unfinished: true}, has: true, neighbour: true},
		"lost a race":             {pass: passEnd{err: errStale}, has: true, neighbour: true},
		"failed":                  {pass: passEnd{err: refused, began: now, ended: now}, queuedAgain: true, neighbour: true},
		"hung":                    {pass: passEnd{err: refused, began: now.Add(-10 * time.Second), ended: now}},
	} {
		var b Backlog
		for _, k := range []Key{key, neighbour, stranger} {
			b.add(k)
		}
		b.begin(key)
		if !b.Has(key, now) {
			t.Errorf("%s: a key in its pass has left the backlog", name)
		}
		if test.queuedAgain {
			b.add(key)
		}
		b.end(key, test.pass)
		if b.Has(key, now) != test.has || b.Has(neighbour, now) != test.neighbour || !b.Has(stranger, now) || !b.Has(neighbour, now.Add(stallMemory)) {
			t.Errorf("%s: the backlog is %+v, with %v stalled", name, b.keys, b.stalled)
		}
	}
}
