package pki

import (
	"crypto"
	"crypto/x509"
	"strings"
)

// Keystore is the content of a PKCS#12 or JKS file pair.
type Keystore struct {
	Key       crypto.Signer
	Presented Certificates // the leaf, its intermediates, and then any cross-certificates
	Roots     Certificates
	Password  string
}

// KeystoreFiles are a keystore and its truststore. Trust is nil if there are no roots.
type KeystoreFiles struct{ Keys, Trust []byte }

// keyChain is the part of Presented in which each certificate is signed by the next. Java
// takes no other list as a key's chain.
func (k Keystore) keyChain() Chain {
	chain := Chain{k.Presented[0]}
	for _, cert := range k.Presented[1:] {
		if top := chain.Root(); !SelfSigned(top) && SignedBy(top, cert) {
			chain = append(chain, cert)
		}
	}
	return chain
}

// aliases are the names in use in one file. Java ignores their case, and of two entries
// with one name it silently keeps the last.
type aliases map[string]bool

// take reports whether name was free.
func (a aliases) take(name string) bool {
	name = strings.ToLower(name)
	free := !a[name]
	a[name] = true
	return free
}

// claim returns name for root or, if that is taken, name and root's fingerprint.
func (a aliases) claim(name string, root *x509.Certificate) string {
	for !a.take(name) {
		name += "-" + ShortFingerprint(root)
	}
	return name
}

// ReadableByJava leaves out the roots that would make Java refuse a whole truststore. It keeps
// own, since without that root the truststore would serve no client.
func (c Certificates) ReadableByJava(own *x509.Certificate) Certificates {
	return c.Without(func(root *x509.Certificate) bool { return NamesNoIssuer(root) && !root.Equal(own) })
}
