package doctor

import (
	"crypto/x509"
	"fmt"
	"slices"
	"time"
)

// reloadGrace is how long a pod may lag behind its Secret. The kubelet alone takes up to 90 s.
const reloadGrace = 5 * time.Minute

// The openings of a fix for a pod that lags behind its Secret.
const (
	mountAsDirectory = "Mount it as a directory: the kubelet never updates a subPath or an environment variable. "
	lookAgain        = "A mounted Secret lags by up to 90 s, so look again after that. The rest applies only if the finding is still there. "
)

// observedChain is one certificate chain and where it was seen: in a Secret, on pods, or
// both.
type observedChain struct {
	chain     []*x509.Certificate
	secret    *Secret
	key       string
	namespace string
	pods      []string
	// fromKubelet tells that the pods have a pod certificate, which this is taken to be if no Secret has it.
	fromKubelet bool
}

func (seen observedChain) String() string {
	if seen.secret == nil {
		return "The certificate served by " + named("pod", seen.pods)
	}
	return fmt.Sprintf("The certificate in Secret %s (%s)", seen.secret, seen.key)
}

// observedChains lists each distinct chain that is served, and the intended one even if
// it is not.
func (c call) observedChains() []observedChain {
	b := c.Backend
	var observedChains []observedChain
	for _, pod := range b.Pods {
		if len(pod.Served) == 0 {
			continue
		}
		i := slices.IndexFunc(observedChains, func(seen observedChain) bool {
			return slices.EqualFunc(seen.chain, pod.Served, (*x509.Certificate).Equal)
		})
		if i < 0 {
			i, observedChains = len(observedChains), append(observedChains, observedChain{chain: pod.Served, namespace: b.Service.Namespace, fromKubelet: b.PodCertificates})
		}
		observedChains[i].pods = append(observedChains[i].pods, pod.Name)
	}
	intended, ok := c.intended()
	if !ok {
		return observedChains
	}
	// The intended chain goes first: a self-signed certificate is often in ca.crt as well.
	storedChains := append([]storedChain{intended}, b.storedChains()...)
	for i, seen := range observedChains {
		if j := slices.IndexFunc(storedChains, func(stored storedChain) bool { return stored.leaf().Equal(seen.chain[0]) }); j >= 0 {
			observedChains[i].secret, observedChains[i].key = storedChains[j].secret, storedChains[j].Key
		}
	}
	if !slices.ContainsFunc(observedChains, func(seen observedChain) bool { return seen.chain[0].Equal(intended.leaf()) }) {
		observedChains = append(observedChains, observedChain{chain: intended.Certificates, secret: intended.secret, key: intended.Key})
	}
	return observedChains
}

// checkServing compares the three places that must agree: the bundle, the Secret and the pods.
func (c call) checkServing() []Finding {
	var findings []Finding
	intended, known := c.intended()
	var strays []observedChain
	for _, seen := range c.observedChains() {
		// A Secret that the pods have left for pod certificates is not what they should serve.
		if seen.secret == nil && known && (intended.secret.Mounted || !seen.fromKubelet) {
			strays = append(strays, seen)
		} else {
			findings = append(findings, c.verify(seen)...)
		}
	}
	secretIsBad := down(findings)
	for _, seen := range strays {
		findings = append(findings, c.stale(seen, intended, secretIsBad))
	}
	for _, pod := range c.Backend.Pods {
		if known && len(pod.Served) > 0 {
			c.probedByTarget[podSecret{pod.Name, intended.secret.NamespacedName}] = true
		}
		if pod.HandshakeError != "" {
			findings = append(findings, Finding{
				Reason: HandshakeFailed, Status: Failing,
				Cause: fmt.Sprintf("Pod %s presented no certificate: %s", pod.Name, pod.HandshakeError),
				Fix:   "Check that the Service's targetPort is the TLS port, and read the log: " + kubectl(c.Backend.Service.Namespace, "logs", pod.Name),
			})
		}
	}
	return findings
}

// stale explains pods that serve something other than their Secret's certificate. Faults
// of the served certificate are consequences of that, so they become part of this one
// finding.
func (c call) stale(seen observedChain, intended storedChain, secretIsBad bool) Finding {
	s, faults := intended.secret, c.verify(seen)
	f := Finding{
		Reason: StaleCertificate, Status: Failing,
		Cause: fmt.Sprintf("Secret %s holds %s, but %s is served by %s.", s, identify(intended.leaf()), identify(seen.chain[0]), named("pod", seen.pods)),
		Fix:   "Make the server reload its certificate when the file changes. For now, restart it: " + deletePods(seen.namespace, seen.pods),
	}
	switch {
	case s.Frozen:
		f.Fix = mountAsDirectory + f.Fix
	case !s.Mounted:
		f.Fix = "No pod mounts this Secret, so check where the server gets its certificate. " + f.Fix
	}
	if secretIsBad {
		f.Fix = "Repair the Secret first: a restart would load its faults. " + f.Fix
	}
	lagging := !s.Frozen && c.now.Sub(s.Written) < reloadGrace
	switch cut, found := c.findCutOff(seen.chain, c.roots, seen.namespace, s); {
	case found && len(c.roots) > 0:
		f.Reason, f.Status = cut.reason, failingIf(cut.reason == Distrusted || !lagging)
		f.Cause += " That certificate " + cut.clause
	case failing(faults):
		for _, fault := range faults {
			f.Cause += " " + fault.Cause
		}
	case lagging:
		f.Status = Warning
		f.Cause += " Calls still work, and the Secret changed only moments ago."
	default:
		f.Cause += fmt.Sprintf(" Calls work until that one expires at %s, or its CA leaves the caBundle.", when(seen.chain[0].NotAfter, c.now))
	}
	if f.Status == Warning {
		f.Fix = lookAgain + f.Fix
	}
	return f
}
