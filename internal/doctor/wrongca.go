package doctor

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"slices"

	certletv1 "github.com/certlet/certlet/api/v1"
)

// wrongCA states the mismatch, then the cause that best fits the evidence.
func (c call) wrongCA(seen observedChain) Finding {
	var roots []string
	for _, root := range c.roots {
		roots = append(roots, identify(root))
	}
	explanation, fix := c.explainWrongCA(seen)
	f := Finding{
		Reason: WrongCA, Status: Failing,
		Cause: fmt.Sprintf("%s was signed by %s, but the caBundle holds a different CA: %s. %s",
			seen, signerOf(seen.chain), list(roots), explanation),
		Fix: fix,
	}
	if explanation == injectorLags {
		f.Source = c.blameInjector()
	}
	return f
}

const injectorLags = "The injector has not written the right one, or another writer undid it."

func (c call) explainWrongCA(seen observedChain) (explanation, fix string) {
	for _, stored := range c.Backend.storedChains() {
		if stored.secret != seen.secret && seen.secret != nil && stored.leaf().VerifyHostname(c.Backend.Host) == nil && signedByAny(stored.Certificates, c.roots) {
			return fmt.Sprintf("It trusts Secret %s instead, so this one is probably left from an earlier install.", stored.secret),
				fmt.Sprintf("Make the pods mount and serve Secret %s.", stored.secret)
		}
	}
	if i := c.target.Injection; i != nil {
		if i.Secret != nil && len(i.Secret.CA) > 0 && !signedByAny(seen.chain, i.Secret.CA) {
			return fmt.Sprintf("%s takes the CA from Secret %s, whose ca.crt did not sign it either.", i.Annotation, i.Secret),
				"Point the annotation at the Certificate that the pods serve. If it does, or names their CA, the certificate predates that CA. " + seen.secret.howToReissue()
		}
		return injectorLags, c.target.howToFill()
	}
	if c.predatesInstall(seen) {
		return "The Secret has not changed since before this object was created, so it was probably left by an earlier install.",
			"Delete it, install again so that the Secret and the caBundle are made together, and restart the pods: " +
				kubectl(seen.secret.Namespace, "delete", "secret", seen.secret.Name)
	}
	issuer := seen.chain[len(seen.chain)-1].RawIssuer
	if slices.ContainsFunc(c.roots, func(root *x509.Certificate) bool { return bytes.Equal(root.RawSubject, issuer) }) {
		return "The name is the same and the key is not: the CA was generated again, as a chart's genCA is at every rendering.",
			"Apply the Secret and the caBundle from one rendering, then restart the pods. To end it, take genCA out of the chart and use the annotation " +
				certletv1.ServingSecretAnnotation + "."
	}
	return "They come from different installs, or the server omits an intermediate.",
		"Put the CA that signed it in the caBundle, or serve a full chain from a CA that is there."
}

// predatesInstall reports whether the Secret looks left over from an earlier install: it
// was last written before the target was created, and each root in the bundle became
// valid after the Secret's certificate did and no later than the target's creation. A
// root younger than the target came from a later rendering of the chart instead.
func (c call) predatesInstall(seen observedChain) bool {
	return seen.secret != nil && seen.secret.Written.Before(c.target.Created) &&
		!slices.ContainsFunc(c.roots, func(root *x509.Certificate) bool {
			return root.NotBefore.After(c.target.Created) || !root.NotBefore.After(seen.chain[0].NotBefore)
		})
}
