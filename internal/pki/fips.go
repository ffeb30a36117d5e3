package pki

import (
	"crypto"
	"crypto/fips140"
	"crypto/rsa"
	"crypto/x509"
	"errors"
	"fmt"
)

// Under GODEBUG=fips140=on Go computes whatever it is asked to, and under fips140=only it panics
// at SHA-1. So this package refuses by itself, and alike under both.

// ReasonForbiddenByFIPS is the reason of a condition or Warning that reports ErrForbiddenByFIPS.
const ReasonForbiddenByFIPS = "ForbiddenByFIPS"

// ErrForbiddenByFIPS is in each error that only FIPS 140-3 mode causes.
var ErrForbiddenByFIPS = errors.New("FIPS 140-3 mode forbids")

// forbidInFIPSMode is nil outside that mode.
func forbidInFIPSMode(format string, args ...any) error {
	if !fips140.Enabled() {
		return nil
	}
	return fmt.Errorf("%w %s", ErrForbiddenByFIPS, fmt.Sprintf(format, args...))
}

// CheckFIPSRSASize refuses, in FIPS mode, a size that FIPS 186-5 does not have.
func CheckFIPSRSASize(bits int) error {
	if bits < 2048 || bits%2 == 1 {
		return forbidInFIPSMode("an RSA key of %d bits, and takes even sizes from 2048", bits)
	}
	return nil
}

func checkFIPSPublicKey(key crypto.PublicKey) error {
	public, isRSA := key.(*rsa.PublicKey)
	switch {
	case !isRSA:
		return nil
	case public.E <= 1<<16:
		return forbidInFIPSMode("the RSA exponent %d, and takes 65537 or more", public.E)
	default:
		return CheckFIPSRSASize(public.N.BitLen())
	}
}

// CheckFIPSKey refuses, in FIPS mode, a key that may not sign.
func CheckFIPSKey(key crypto.Signer) error {
	if private, isRSA := key.(*rsa.PrivateKey); isRSA && (len(private.Primes) != 2 || private.Primes[0].BitLen() != private.Primes[1].BitLen()) {
		return forbidInFIPSMode("an RSA key that is not made of two primes of one size")
	}
	return checkFIPSPublicKey(key.Public())
}

// CheckFIPSSignature refuses, in FIPS mode, a signature that may not be verified. Ask it first.
func CheckFIPSSignature(algorithm x509.SignatureAlgorithm, signer crypto.PublicKey) error {
	if hasBrokenHash(algorithm) {
		return forbidInFIPSMode("a signature with %s", algorithm)
	}
	return checkFIPSPublicKey(signer)
}
