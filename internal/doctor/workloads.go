package doctor

import (
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/workload"
)

// restartGrace is how long certlet's own rollout may take to replace the pods that predate a change.
const restartGrace = 15 * time.Minute

// Workload is the running pods that have one owner, or a pod that has none.
type Workload struct {
	Object
	// Restarts is set when certlet rolls it, as certlet.dev/restart asks.
	Restarts bool
	Loads    []Load
	// Served holds the chains that handshakes got from its pods, by the pod's name.
	Served map[string][]pki.Certificates
}

// A Load is a container's start with some material mounted.
type Load struct {
	Pod      string
	Material workload.Material
	Started  time.Time
	// Presents and Trusts tell that the container sees the key pair, and the roots.
	Presents, Trusts bool
	// Frozen is set where the kubelet passes no update on.
	Frozen bool
}

// PredatesCertificate reports whether the container started with an earlier certificate than s now holds.
func (l Load) PredatesCertificate(s *Secret) bool {
	return l.presents(s) && startedBefore(l, s.Issued)
}

func (l Load) presents(s *Secret) bool {
	return l.Material == workload.Material{Kind: workload.Secret, Name: s.Name} && l.Presents && s.Leaf() != nil
}

// startedBefore allows for a start time that is kept in whole seconds.
func startedBefore(l Load, change time.Time) bool {
	return l.Started.Before(change.Truncate(time.Second))
}

// rootsChanged is when ca.crt got its newest root, or earlier. A renewal rewrites the Secret and
// changes no root, and certlet backdates its roots.
func (s *Secret) rootsChanged() (changed time.Time) {
	for _, root := range s.CA {
		if made := root.NotBefore.Add(pki.ClockSkew); made.After(changed) {
			changed = made
		}
	}
	if changed.After(s.Written) {
		return s.Written
	}
	return changed
}

// checkWorkload finds pods that are older than the TLS material that they mount.
func (j *judge) checkWorkload(w Workload) []Finding {
	var materials []workload.Material
	for _, l := range w.Loads {
		if !slices.Contains(materials, l.Material) {
			materials = append(materials, l.Material)
		}
	}
	var findings []Finding
	for _, m := range materials {
		key := types.NamespacedName{Namespace: w.Namespace, Name: m.Name}
		var found []Finding
		if s := j.secrets[key]; s != nil && m.Kind == workload.Secret {
			var settled bool
			if found, settled = j.checkKeyPair(w, s); !settled {
				found = append(found, w.checkRoots(m, s.rootsChanged(), j.now)...)
			}
		} else if configMap := j.configMaps[key]; configMap != nil && m.Kind == workload.ConfigMap && len(configMap.Roots) > 0 {
			found = w.checkRoots(m, configMap.Written, j.now)
		}
		for _, f := range found {
			f.Mounts = []string{m.String()}
			findings = append(findings, f)
		}
	}
	return findings
}

// checkKeyPair is settled if any pod predates the certificate, since whatever it then finds goes
// for the Secret's roots as well.
func (j *judge) checkKeyPair(w Workload, s *Secret) (_ []Finding, settled bool) {
	presenting := w.loads(func(l Load) bool { return l.presents(s) })
	old := w.loads(func(l Load) bool { return l.PredatesCertificate(s) })
	switch {
	case slices.ContainsFunc(presenting, func(l Load) bool { return j.probedByTarget[podSecret{l.Pod, s.NamespacedName}] }):
		return nil, len(old) > 0
	case len(old) == 0:
		return j.checkComingDistrust(w, s, presenting), false
	}
	distrusting := slices.ContainsFunc(s.CA, j.announced(w.Namespace).Join(s.Distrusts).Requested.Has)
	rolling := w.Restarts && j.now.Sub(s.Issued) < restartGrace
	pod, served := j.servedInPlaceOf(w, old, s)
	switch frozen := podsOf(old, func(l Load) bool { return l.Frozen }); {
	case rolling:
		return nil, true
	case served != nil && served[0].Equal(s.Leaf()):
		return j.checkComingDistrust(w, s, presenting), true
	case served != nil:
		return []Finding{j.servesOld(w, s, pod, served, len(frozen) > 0)}, true
	case len(frozen) > 0 && s.IssuedIsEstimate && !slices.ContainsFunc(old, func(l Load) bool { return l.Frozen && startedBefore(l, s.Leaf().NotBefore) }):
		// A Helm upgrade that changes only a label looks the same as one that brings a certificate made earlier.
		return []Finding{{
			Reason: OldPod, Status: Warning, Fix: mountAsDirectory + w.howToRestart(frozen),
			Cause: fmt.Sprintf("Secret %s was written at %s. If that changed its certificate, the old one stays in %s, through a subPath or an environment variable.",
				s, when(s.Written, j.now), named("pod", frozen)),
		}}, true
	case len(frozen) > 0:
		f := Finding{
			Reason: StaleCertificate, Status: Failing, Fix: mountAsDirectory + w.howToRestart(frozen),
			Cause: fmt.Sprintf("Secret %s got a new certificate at %s. The old one stays in %s, through a subPath or an environment variable.",
				s, when(s.Issued, j.now), named("pod", frozen)),
		}
		if distrusting {
			f.Reason, f.Cause = DistrustPending, f.Cause+" "+earlierRootDistrusted
		}
		return []Finding{f}, true
	}
	f := mayNotReload
	if distrusting {
		f.Reason, f.Cause = DistrustPending, f.Cause+" "+earlierRootDistrusted
	}
	return []Finding{f}, true
}

const earlierRootDistrusted = "An earlier root of the Secret is being distrusted, and clients are about to reject any certificate under that root."

// checkComingDistrust warns while the Secret itself is under a root that is being distrusted.
func (j *judge) checkComingDistrust(w Workload, s *Secret, presenting []Load) []Finding {
	if len(presenting) == 0 || w.Restarts {
		return nil
	}
	cut, found := j.findCutOff(s.keyPairChain(), s.CA, w.Namespace, s)
	if !found || cut.reason != DistrustPending {
		return nil
	}
	f := cut.awaitingReissue()
	if frozen := podsOf(presenting, func(l Load) bool { return l.Frozen }); len(frozen) > 0 {
		f.Fix = "Its pods have the Secret through a subPath or an environment variable, so they will not get the new certificate. " +
			"Wait until the Secret is reissued. " + w.howToRestart(frozen)
	}
	return []Finding{f}
}

// servedInPlaceOf finds the certificate of s, or else an earlier issue of it, among what the pods served.
func (j *judge) servedInPlaceOf(w Workload, loads []Load, s *Secret) (pod string, served pki.Certificates) {
	leaf := s.Leaf()
	for _, l := range loads {
		for _, chain := range w.Served[l.Pod] {
			if chain[0].Equal(leaf) {
				return l.Pod, chain
			}
			sameName := slices.ContainsFunc(pki.Names(chain[0]), func(name string) bool { return slices.Contains(pki.Names(leaf), name) })
			if sameName && !j.mountsCertificate(w, chain[0]) {
				pod, served = l.Pod, chain
			}
		}
	}
	return pod, served
}

// mountsCertificate is for a pod that has two certificates for one name, such as an RSA and an ECDSA one.
func (j *judge) mountsCertificate(w Workload, leaf *x509.Certificate) bool {
	return slices.ContainsFunc(w.Loads, func(l Load) bool {
		s := j.secrets[types.NamespacedName{Namespace: w.Namespace, Name: l.Material.Name}]
		return s != nil && leaf.Equal(s.Leaf())
	})
}

func (j *judge) servesOld(w Workload, s *Secret, pod string, served pki.Certificates, frozen bool) Finding {
	f := Finding{
		Reason: StaleCertificate, Status: Failing,
		Cause: fmt.Sprintf("Secret %s holds %s, but %s is served by pod %s.", s, identify(s.Leaf()), identify(served[0]), pod),
		Fix:   w.howToRestart(podsOf(w.Loads, func(l Load) bool { return l.PredatesCertificate(s) })),
	}
	if frozen {
		f.Fix = mountAsDirectory + f.Fix
	}
	lagging := !frozen && j.now.Sub(s.Written) < reloadGrace
	switch cut, found := j.findCutOff(served, s.CA, w.Namespace, s); {
	case found:
		f.Reason, f.Status = cut.reason, failingIf(cut.reason == Distrusted || !lagging)
		f.Cause += " That certificate " + cut.clause
	case pki.Expired(served[0], j.now):
		f.Cause += fmt.Sprintf(" That certificate expired at %s.", when(served[0].NotAfter, j.now))
	case lagging:
		f.Status = Warning
		f.Cause += " The Secret changed only moments ago."
	default:
		f.Cause += fmt.Sprintf(" That certificate expires at %s.", when(served[0].NotAfter, j.now))
	}
	if f.Status == Warning {
		f.Fix = lookAgain + f.Fix
	}
	return f
}

// checkRoots can only warn: no handshake shows what a client trusts, and the roots that it has may do for years.
func (w Workload) checkRoots(m workload.Material, changed, now time.Time) []Finding {
	old := w.loads(func(l Load) bool { return l.Material == m && l.Trusts && startedBefore(l, changed) })
	switch frozen := podsOf(old, func(l Load) bool { return l.Frozen }); {
	case len(old) == 0, w.Restarts: // certlet knows better which changes of roots a pod needs
		return nil
	case len(frozen) > 0:
		return []Finding{{
			Reason: OldPod, Status: Warning, Fix: mountAsDirectory + w.howToRestart(frozen),
			Cause: fmt.Sprintf("The roots in %s changed at %s. The old ones stay in %s, through a subPath or an environment variable.",
				m, when(changed, now), named("pod", frozen)),
		}}
	}
	return []Finding{mayNotReload}
}

// mayNotReload names no object, so that all such workloads in a cluster are one cause. Most are healthy.
var mayNotReload = Finding{
	Reason: OldPod, Status: Warning,
	Cause: "Pods started before the TLS material that they mount last changed. They have the new files, but no handshake shows whether they have loaded them.",
	Fix: "A program that reloads its files needs nothing. Restart any other, and let certlet do so in future with the annotation " +
		certletv1.RestartAnnotation + "=true, which needs an install with --restarts.",
}

func (w Workload) loads(keep func(Load) bool) []Load {
	return slices.DeleteFunc(slices.Clone(w.Loads), func(l Load) bool { return !keep(l) })
}

func podsOf(loads []Load, keep func(Load) bool) []string {
	var pods []string
	for _, l := range loads {
		if keep(l) {
			pods = append(pods, l.Pod)
		}
	}
	return distinct(pods)
}

func (w Workload) howToRestart(pods []string) string {
	switch {
	case w.Restarts:
		return "certlet should have rolled it by now. The Warning RestartStuck says why it has not: " + w.describe()
	case slices.Contains(workload.Kinds, workload.Kind(w.Kind)):
		return fmt.Sprintf("Make the program reload its files, or install certlet with --restarts and annotate the %s with %s=true. For now, restart it: %s",
			w.Kind, certletv1.RestartAnnotation, kubectl(w.Namespace, "rollout", "restart", strings.ToLower(w.Kind)+"/"+w.Name))
	}
	return "Make the program reload its files. For now, replace its pods: " + deletePods(w.Namespace, pods)
}
