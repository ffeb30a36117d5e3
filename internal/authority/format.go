package authority

import (
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/rotation"
)

const (
	// stateKey is the CA Secret's only data key. With no tls.crt, tls.key or ca.crt, no
	// other controller mistakes the Secret for a TLS Secret.
	stateKey = "authority.json"

	// formatOwnRoots is written while it is enough, so that an issuer which uses neither spec.ca
	// nor `certlet ca request` still opens in the releases that know only this format.
	formatOwnRoots = 1
	formatSupplied = 2
)

// storedState is the stored format.
type storedState struct {
	Version    int                      `json:"version"`
	Signing    *storedCA                `json:"signing"`
	Next       *storedCA                `json:"next,omitempty"`
	Retiring   []rotation.DatedRoot     `json:"retiring,omitempty"`
	Orphaned   []rotation.DatedRoot     `json:"orphaned,omitempty"`
	Requested  rotation.DistrustedRoots `json:"requested,omitempty"`
	Distrusted rotation.DistrustedRoots `json:"distrusted,omitempty"`

	Pending []rotation.DatedRoot `json:"pending,omitempty"`
	Foreign []string             `json:"foreign,omitempty"`
	Request storedRequest        `json:"request,omitzero"`
}

// storedCA has its certificates as DER, and its key as PKCS#8 DER.
type storedCA struct {
	Root  []byte    `json:"root"`
	Key   []byte    `json:"key"`
	Since time.Time `json:"since"`

	Supplied bool `json:"supplied,omitempty"`
	// Intermediates lead up to Root. The key is that of the first.
	Intermediates [][]byte `json:"intermediates,omitempty"`
	Cross         [][]byte `json:"cross,omitempty"`
}

type storedRequest struct {
	ID  string `json:"id"`
	Key []byte `json:"key,omitempty"`
	CSR []byte `json:"csr,omitempty"`
}

func (s State) encode() (_ []byte, err error) {
	h := s.keyless
	stored := storedState{
		Version: formatOwnRoots, Retiring: h.Previous, Orphaned: h.Orphaned, Requested: h.Requested, Distrusted: h.Distrusted,
		Pending: h.Pending, Foreign: s.foreign, Request: storedRequest{ID: s.Request.ID, CSR: s.Request.CSR},
	}
	if stored.Signing, err = s.Signing.stored(); err != nil {
		return nil, err
	}
	if s.Next != nil {
		if stored.Next, err = s.Next.stored(); err != nil {
			return nil, err
		}
	}
	if s.Request.key != nil {
		if stored.Request.Key, err = x509.MarshalPKCS8PrivateKey(s.Request.key); err != nil {
			return nil, err
		}
	}
	if s.Signing.Supplied || s.Next != nil && s.Next.Supplied || len(h.Pending)+len(s.foreign) > 0 || s.Request.ID != "" {
		stored.Version = formatSupplied
	}
	return json.Marshal(stored)
}

func (c CA) stored() (*storedCA, error) {
	key, err := x509.MarshalPKCS8PrivateKey(c.Key)
	return &storedCA{
		Root: c.Root().Raw, Key: key, Since: c.since.UTC().Truncate(time.Millisecond),
		Supplied: c.Supplied, Intermediates: derOf(c.Chain[:len(c.Chain)-1]), Cross: derOf(c.Cross),
	}, err
}

func derOf(certs []*x509.Certificate) (der [][]byte) {
	for _, cert := range certs {
		der = append(der, cert.Raw)
	}
	return der
}

func decodeState(data []byte) (State, error) {
	var stored storedState
	err := json.Unmarshal(data, &stored)
	switch {
	case stored.Version > formatSupplied:
		return State{}, fmt.Errorf("it has format %d, from a newer certlet, and this one reads up to format %d", stored.Version, formatSupplied)
	case err != nil || stored.Version < formatOwnRoots || stored.Signing == nil:
		// The decoder's own error can quote the input.
		return State{}, fmt.Errorf("its %s is missing or damaged", stateKey)
	}
	s := State{
		keyless: rotation.RootHistory{Previous: stored.Retiring, Pending: stored.Pending, Orphaned: stored.Orphaned, Requested: stored.Requested, Distrusted: stored.Distrusted},
		foreign: stored.Foreign, Request: Request{ID: stored.Request.ID, CSR: stored.Request.CSR},
	}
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
	if stored.Request.Key != nil {
		if s.Request.key, err = pki.ParseKeyDER(stored.Request.Key); err != nil {
			return State{}, fmt.Errorf("the key of its request is damaged: %w", err)
		}
	}
	return s, nil
}

func (s storedCA) open() (CA, error) {
	chain, err := x509.ParseCertificates(append(slices.Concat(s.Intermediates...), s.Root...))
	if err != nil {
		return CA{}, err
	}
	cross, err := x509.ParseCertificates(slices.Concat(s.Cross...))
	if err != nil {
		return CA{}, err
	}
	key, err := pki.ParseKeyDER(s.Key)
	if err != nil {
		return CA{}, err
	}
	if len(chain) != 1+len(s.Intermediates) || !pki.KeyMatches(key, chain[0].PublicKey) || !chain[0].IsCA {
		return CA{}, errors.New("it is not a CA certificate with its key")
	}
	return CA{KeyPair: pki.KeyPair{Key: key, Chain: chain}, Cross: cross, Supplied: s.Supplied, since: s.Since}, nil
}
