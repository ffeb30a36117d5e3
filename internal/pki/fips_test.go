package pki

import (
	"crypto/fips140"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"errors"
	"os"
	"os/exec"
	"slices"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
)

// The mode is fixed when a process starts, so the test runs itself again in each.
func TestFIPSModeRefusesKeys(t *testing.T) {
	if !fips140.Enabled() {
		for _, mode := range []string{"on", "only"} {
			command := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
			command.Env = append(os.Environ(), "GODEBUG=fips140="+mode)
			if output, err := command.CombinedOutput(); err != nil {
				t.Errorf("under fips140=%s: %v\n%s", mode, err, output)
			}
		}
		return
	}
	sound := must(rsa.GenerateKey(rand.Reader, 2048))
	smallExponent, threePrimes := *sound, *sound
	smallExponent.E, threePrimes.Primes = 3, slices.Concat(sound.Primes, sound.Primes[:1])
	var short *rsa.PrivateKey
	fips140.WithoutEnforcement(func() { short = must(rsa.GenerateKey(rand.Reader, 1024)) })

	root := newHolder("root", nil, nil)
	for name, key := range map[string]*rsa.PrivateKey{"sound": sound, "short": short, "small exponent": &smallExponent, "three primes": &threePrimes} {
		want := func(what string, err error, refused bool) {
			if errors.Is(err, ErrForbiddenByFIPS) != refused || (err != nil) != refused {
				t.Errorf("%s, %s: got the error %v", name, what, err)
			}
		}
		_, err := SelfSign(&x509.Certificate{PublicKey: key.Public()}, key)
		want("self-signed", err, key != sound)
		_, err = RequestSpec(&cmapi.Certificate{Spec: cmapi.CertificateSpec{CommonName: "a"}}, key)
		want("in a CSR", err, key != sound)
		// A CA sees only the public half.
		_, err = KeyPair{Key: root.key, Chain: Chain{root.Certificate}}.Sign(&x509.Certificate{PublicKey: key.Public()})
		want("as the subject", err, key != sound && key != &threePrimes)
	}
}
