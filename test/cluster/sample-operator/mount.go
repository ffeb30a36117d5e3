package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
)

// credentials are one version of the mounted files.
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
	if held, err := m.readVersion(); err == nil {
		return held, nil
	}
	return m.readVersion() // the version that was being read has just been removed
}

func (m mount) readVersion() (*credentials, error) {
	// The kubelet swaps this link, so what is read through it is one version of the volume.
	dir, err := filepath.EvalSymlinks(filepath.Join(m.dir, "..data"))
	if err != nil {
		dir = m.dir // files that are mounted by subPath have no link, and never change
	}
	var held credentials
	if held.pair, err = tls.LoadX509KeyPair(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")); err != nil {
		return nil, err
	}
	if !m.withRoots {
		return &held, nil
	}
	if held.rootsPEM, err = os.ReadFile(filepath.Join(dir, "ca.crt")); err != nil {
		return nil, err
	}
	held.roots = x509.NewCertPool()
	if !held.roots.AppendCertsFromPEM(held.rootsPEM) {
		return nil, fmt.Errorf("ca.crt in %s holds no certificate", m.dir)
	}
	return &held, nil
}
