package harness

import (
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// WantCause waits for the line that certlet logs with msg about leaf, and fails t unless it names these
// objects, as in "cause Service shop/web; via Certificate shop/web-tls". Each must have a UID.
func (r *Certlet) WantCause(t T, msg string, leaf *x509.Certificate, want string) {
	t.Helper()
	type object struct{ Kind, Namespace, Name, UID string }
	var line struct{ Cause, Via, Unverified []object }
	serial := leaf.SerialNumber.Text(16)
	Eventually(t, fmt.Sprintf("the line %q for serial %s", msg, serial), func() error {
		for text := range strings.Lines(r.Log()) {
			if strings.Contains(text, `"msg":"`+msg+`"`) && strings.Contains(text, `"serial":"`+serial+`"`) {
				return json.Unmarshal([]byte(text), &line)
			}
		}
		return errors.New("there is none")
	})
	var got []string
	for i, objects := range [][]object{line.Cause, line.Via, line.Unverified} {
		for _, o := range objects {
			got = append(got, fmt.Sprintf("%s %s %s", []string{"cause", "via", "unverified"}[i], o.Kind, strings.TrimPrefix(o.Namespace+"/"+o.Name, "/")))
			if o.UID == "" {
				t.Errorf("%s has no UID", got[len(got)-1])
			}
		}
	}
	if text := strings.Join(got, "; "); text != want {
		t.Errorf("the line %q names\n%s\nwant\n%s", msg, text, want)
	}
}
