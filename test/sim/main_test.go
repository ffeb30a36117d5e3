//go:debug cryptocustomrand=1

package sim_test

import (
	"crypto/rand"
	"errors"
	"io"
	"testing"
)

// TestMain makes RSA keys fail at once. Each start of certlet makes a spare one in
// the background, and with a thousand crashes that would take several times as
// long as all else. These tests use ECDSA.
func TestMain(m *testing.M) {
	rand.Reader = noRSA{rand.Reader}
	m.Run()
}

// rsaPrimeBytes is the size of a prime of an RSA-2048 key. Nothing else in these
// tests asks for as much randomness at once.
const rsaPrimeBytes = 128

type noRSA struct{ io.Reader }

func (r noRSA) Read(p []byte) (int, error) {
	if len(p) >= rsaPrimeBytes {
		return 0, errors.New("these tests make no RSA keys")
	}
	return r.Reader.Read(p)
}
