package rotation

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/certlet/certlet/internal/pki"
)

// A distrust is final, so it must survive being read and written, and the short cuts into a
// root history must find what the whole of it holds.
func FuzzParseDistrusts(f *testing.F) {
	f.Add(fmt.Sprintf(`{"requested":[{"fingerprint":%q,"until":"2041-03-08T11:00:00Z","since":"2041-03-07T12:00:00.5+01:00","announced":true}],`+
		`"distrusted":[{"fingerprint":"ab","until":"2041-03-08T11:00:00Z","deferred":true}],"own":"AAEC"}`, pki.Fingerprint(pki.NoRoot())))
	f.Add(storedHistory(newRoots(f, 3)))
	f.Add(`{"requested":[null,{}],"DISTRUSTED":null}`)
	f.Fuzz(func(t *testing.T, text string) {
		read := ParseDistrusts(text)
		written := read.Annotation()
		again := ParseDistrusts(written)
		if again.Annotation() != written || len(again.Requested) != len(read.Requested) || len(again.Distrusted) != len(read.Distrusted) ||
			again.Rejects(pki.NoRoot()) != read.Rejects(pki.NoRoot()) {
			t.Errorf("%q is written as %q, and then as %q", text, written, again.Annotation())
		}
		history := ParseHistory(text)
		if history.Annotation() != "" && (history.Distrusts().Annotation() != written || !bytes.Equal(history.Own, OwnRootIn(text))) {
			t.Errorf("the short cuts read %q otherwise than ParseHistory", text)
		}
	})
}
