// Package authority is certlet's own issuer: a CA that creates and rotates
// itself, and signs what its policy allows.
package authority

import (
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
)

const (
	// stateKey is the CA Secret's only data key. With none of the usual names
	// in it, no other controller takes the Secret for its own.
	stateKey      = "authority.json"
	formatVersion = 1
)

// state is all that a CA is.
type state struct {
	signing root
	next    *root
	// retired holds the retiring and distrusted roots, which have no keys.
	retired rotation.RootHistory
}

// root is a root with its key, and when it took its present place.
type root struct {
	pki.KeyPair
	since time.Time
}

func (r root) cert() *x509.Certificate { return r.Chain.Leaf() }

// root history lists the roots other than the signing one.
func (s state) history() rotation.RootHistory {
	history := s.retired
	if s.next != nil {
		history.Pending = []rotation.DatedRoot{{Root: s.next.cert(), Since: s.next.since}}
	}
	return history
}

// storedState is the stored format.
type storedState struct {
	Version    int                      `json:"version"`
	Signing    *storedRoot              `json:"signing"`
	Next       *storedRoot              `json:"next,omitempty"`
	Retiring   []rotation.DatedRoot     `json:"retiring,omitempty"`
	Distrusted rotation.DistrustedRoots `json:"distrusted,omitempty"`
}

type storedRoot struct {
	Root  []byte    `json:"root"` // DER
	Key   []byte    `json:"key"`  // PKCS#8 DER
	Since time.Time `json:"since"`
}

func (s state) encode() ([]byte, error) {
	signing, err := s.signing.stored()
	if err != nil {
		return nil, err
	}
	stored := storedState{Version: formatVersion, Signing: signing, Retiring: s.retired.Previous, Distrusted: s.retired.Distrusted}
	if s.next != nil {
		if stored.Next, err = s.next.stored(); err != nil {
			return nil, err
		}
	}
	return json.Marshal(stored)
}

func (r root) stored() (*storedRoot, error) {
	key, err := x509.MarshalPKCS8PrivateKey(r.Key)
	return &storedRoot{Root: r.cert().Raw, Key: key, Since: r.since.UTC().Truncate(time.Millisecond)}, err
}

func decodeState(data []byte) (state, error) {
	var stored storedState
	err := json.Unmarshal(data, &stored)
	switch {
	case stored.Version > formatVersion:
		return state{}, fmt.Errorf("it has format %d, from a newer certlet, and this one reads format %d", stored.Version, formatVersion)
	case err != nil || stored.Version != formatVersion || stored.Signing == nil:
		// The decoder's own error can quote the input.
		return state{}, fmt.Errorf("its %s is missing or damaged", stateKey)
	}
	s := state{retired: rotation.RootHistory{Previous: stored.Retiring, Distrusted: stored.Distrusted}}
	if s.signing, err = stored.Signing.open(); err != nil {
		return state{}, fmt.Errorf("its signing root is damaged: %w", err)
	}
	if stored.Next != nil {
		next, err := stored.Next.open()
		if err != nil {
			return state{}, fmt.Errorf("its next root is damaged: %w", err)
		}
		s.next = &next
	}
	return s, nil
}

func (s storedRoot) open() (root, error) {
	cert, err := x509.ParseCertificate(s.Root)
	if err != nil {
		return root{}, err
	}
	key, err := pki.ParseKeyDER(s.Key)
	if err != nil {
		return root{}, err
	}
	if !pki.KeyMatches(key, cert.PublicKey) || !cert.IsCA {
		return root{}, errors.New("it is not a CA certificate with its key")
	}
	return root{pki.KeyPair{Key: key, Chain: pki.Chain{cert}}, s.Since}, nil
}
