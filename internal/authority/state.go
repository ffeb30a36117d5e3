// Package authority is the CA of a certlet issuer: its roots, how they are
// stored in the CA Secret, and when they are replaced. Package signer signs with it.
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
	// stateKey is the CA Secret's only data key. With no tls.crt, tls.key or ca.crt, no
	// other controller mistakes the Secret for a TLS Secret.
	stateKey      = "authority.json"
	formatVersion = 1
)

// State is the whole of a certlet issuer's CA, as its CA Secret stores it.
type State struct {
	Signing Root
	// Next is nil unless a rotation is in its Trust step.
	Next *Root
	// keyless holds all of the root history but the pending root, which is Next.
	keyless rotation.RootHistory
}

// NewState makes a CA with a new signing root and an empty root history.
func NewState(issuer Issuer, now time.Time) (State, error) {
	signing, err := newRoot(issuer, now)
	return State{Signing: signing}, err
}

// Root is a root with its key.
type Root struct {
	pki.KeyPair
	// since is when it became the next or the signing root. It is zero for a next
	// root that is not stored yet.
	since time.Time
}

// Cert is the root's certificate.
func (r Root) Cert() *x509.Certificate { return r.Chain.Leaf() }

// History lists the roots other than the signing one.
func (s State) History() rotation.RootHistory {
	history := s.keyless
	if s.Next != nil {
		history.Pending = []rotation.DatedRoot{{Root: s.Next.Cert(), Since: s.Next.since}}
	}
	return history
}

func (s State) withHistory(history rotation.RootHistory) State {
	history.Pending = nil
	s.keyless = history
	return s
}

// storedState is the stored format.
type storedState struct {
	Version    int                      `json:"version"`
	Signing    *storedRoot              `json:"signing"`
	Next       *storedRoot              `json:"next,omitempty"`
	Retiring   []rotation.DatedRoot     `json:"retiring,omitempty"`
	Orphaned   []rotation.DatedRoot     `json:"orphaned,omitempty"`
	Requested  rotation.DistrustedRoots `json:"requested,omitempty"`
	Distrusted rotation.DistrustedRoots `json:"distrusted,omitempty"`
}

type storedRoot struct {
	Root  []byte    `json:"root"` // DER
	Key   []byte    `json:"key"`  // PKCS#8 DER
	Since time.Time `json:"since"`
}

func (s State) encode() ([]byte, error) {
	signing, err := s.Signing.stored()
	if err != nil {
		return nil, err
	}
	stored := storedState{
		Version: formatVersion, Signing: signing,
		Retiring: s.keyless.Previous, Orphaned: s.keyless.Orphaned, Requested: s.keyless.Requested, Distrusted: s.keyless.Distrusted,
	}
	if s.Next != nil {
		if stored.Next, err = s.Next.stored(); err != nil {
			return nil, err
		}
	}
	return json.Marshal(stored)
}

func (r Root) stored() (*storedRoot, error) {
	key, err := x509.MarshalPKCS8PrivateKey(r.Key)
	return &storedRoot{Root: r.Cert().Raw, Key: key, Since: r.since.UTC().Truncate(time.Millisecond)}, err
}

func decodeState(data []byte) (State, error) {
	var stored storedState
	err := json.Unmarshal(data, &stored)
	switch {
	case stored.Version > formatVersion:
		return State{}, fmt.Errorf("it has format %d, from a newer certlet, and this one reads format %d", stored.Version, formatVersion)
	case err != nil || stored.Version != formatVersion || stored.Signing == nil:
		// The decoder's own error can quote the input.
		return State{}, fmt.Errorf("its %s is missing or damaged", stateKey)
	}
	s := State{keyless: rotation.RootHistory{Previous: stored.Retiring, Orphaned: stored.Orphaned, Requested: stored.Requested, Distrusted: stored.Distrusted}}
	if s.Signing, err = stored.Signing.open(); err != nil {
		return State{}, fmt.Errorf("its signing root is damaged: %w", err)
	}
	if stored.Next != nil {
		next, err := stored.Next.open()
		if err != nil {
			return State{}, fmt.Errorf("its next root is damaged: %w", err)
		}
		s.Next = &next
	}
	return s, nil
}

func (s storedRoot) open() (Root, error) {
	cert, err := x509.ParseCertificate(s.Root)
	if err != nil {
		return Root{}, err
	}
	key, err := pki.ParseKeyDER(s.Key)
	if err != nil {
		return Root{}, err
	}
	if !pki.KeyMatches(key, cert.PublicKey) || !cert.IsCA {
		return Root{}, errors.New("it is not a CA certificate with its key")
	}
	return Root{pki.KeyPair{Key: key, Chain: pki.Chain{cert}}, s.Since}, nil
}
