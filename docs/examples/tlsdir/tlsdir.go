// Package tlsdir reads the TLS files of a mounted Secret or pod certificate.
//
// The kubelet replaces these files while the pod runs. A program that reads them for
// each new connection follows every renewal and rotation without a restart.
package tlsdir

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
)

// KeyPair returns the certificate in dir's tls.crt, with the key in its tls.key.
func KeyPair(dir string) (*tls.Certificate, error) {
	certificate, key := filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")
	pair, err := tls.LoadX509KeyPair(certificate, key)
	if err != nil {
		// The kubelet may have replaced both files between the two reads.
		if pair, err = tls.LoadX509KeyPair(certificate, key); err != nil {
			return nil, err
		}
	}
	return &pair, nil
}

// Roots returns every root in dir's ca.crt, which holds several during and after a rotation.
func Roots(dir string) (*x509.CertPool, error) {
	bundle, err := os.ReadFile(filepath.Join(dir, "ca.crt"))
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(bundle) {
		return nil, fmt.Errorf("ca.crt in %s holds no certificate", dir)
	}
	return roots, nil
}
