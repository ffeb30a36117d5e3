package main

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"

	"github.com/certlet/certlet/docs/examples/tlsdir"
)

// credentials are the mounted files, as they were read.
type credentials struct {
	pair     tls.Certificate
	roots    *x509.CertPool
	rootsPEM []byte
}

// A source returns the credentials that are in use now.
type source func() (*credentials, error)

// A mount is a directory of TLS files.
type mount struct {
	dir       string
	withRoots bool
}

func (m mount) read() (*credentials, error) {
	pair, err := tlsdir.KeyPair(m.dir)
	if err != nil {
		return nil, err
	}
	held := &credentials{pair: *pair}
	if !m.withRoots {
		return held, nil
	}
	if held.rootsPEM, err = os.ReadFile(filepath.Join(m.dir, "ca.crt")); err != nil {
		return nil, err
	}
	if held.roots, err = tlsdir.Roots(m.dir); err != nil {
		return nil, err
	}
	return held, nil
}
