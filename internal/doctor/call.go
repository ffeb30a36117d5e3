package doctor

import (
	"crypto/x509"
	"fmt"
	"slices"
)

// call is one entry of a target under judgement.
type call struct {
	*judge
	Entry
	target Target
	roots  []*x509.Certificate
	proof  *evidence
}

func (c call) check() []Finding {
	var findings []Finding
	if c.Backend.Route != RouteLoopback {
		findings = slices.Concat(c.checkBundle(), c.checkSecrets(), c.checkServing(), c.checkCertificates())
	}
	findings = append(findings, c.checkRoute()...)
	c.blameMissingSecret(findings)
	findings = append(findings, c.checkSelfBlocking(down(findings))...)
	return append(findings, unchecked(c.Backend.Gaps)...)
}

// blameMissingSecret gives the source of a missing Secret to what follows from its absence.
func (c call) blameMissingSecret(findings []Finding) {
	missing := slices.IndexFunc(findings, func(f Finding) bool { return f.Reason == NoSecret && f.Source != Object{} })
	for i, f := range findings {
		if missing >= 0 && (f.Reason == NoEndpoints || f.Reason == EmptyBundle && c.target.Injection != nil) {
			findings[i].Source = findings[missing].Source
		}
	}
}

// down reports whether calls fail already, and not merely will.
func down(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool {
		return f.Status == Failing && f.Reason != ExpiresSoon && f.Reason != StuckCertificate && f.Reason != DistrustPending
	})
}

func (c call) checkRoute() []Finding {
	b := c.Backend
	outOfReach := func(cause string) []Finding {
		return []Finding{{
			Reason: OutOfReach, Status: Unchecked,
			Cause: cause + ", so the certificate that is served there was not seen.",
			Fix:   "From the control plane's network, compare it with the caBundle: " + command("openssl", "s_client", "-showcerts", "-servername", b.Host, "-connect", "HOST:PORT"),
		}}
	}
	switch {
	case b.Route == RouteURL:
		return outOfReach(fmt.Sprintf("It calls %s by URL, not through a Service", b.Host))
	case b.Route == RouteExternalName:
		return outOfReach(fmt.Sprintf("Service %s is an ExternalName, with no pods", b.Service))
	case b.Route == RouteLoopback:
		return []Finding{{
			Reason: OutOfReach, Status: Unchecked,
			Cause: "It calls the API server itself, which passes the request on to an aggregated API.",
			Fix:   "See the result for that APIService.",
		}}
	case b.Route == RouteNoService:
		return []Finding{{
			Reason: NoService, Status: Failing,
			Cause: fmt.Sprintf("Service %s does not exist.", b.Service),
			Fix:   "Create the Service or correct the reference. If its operator was uninstalled, remove the reference too.",
		}}
	case b.Route == RouteNoPort:
		return []Finding{{
			Reason: NoService, Status: Failing,
			Cause: fmt.Sprintf("Service %s has no port %d.", b.Service, b.Port),
			Fix:   "Add the port to the Service, or name one of its ports in the reference (the default is 443).",
		}}
	case b.Route == RouteUnknown:
		return nil
	case len(b.Addresses) > 0:
		return outOfReach(fmt.Sprintf("Service %s has endpoints that are not pods (%s)", b.Service, list(b.Addresses)))
	case len(b.Pods) == 0:
		return []Finding{b.noEndpoints()}
	}
	return nil
}

func (b Backend) noEndpoints() Finding {
	f := Finding{
		Reason: NoEndpoints, Status: Failing,
		Cause: fmt.Sprintf("Service %s has no ready endpoint for port %d.", b.Service, b.Port),
		Fix: "Check that the workload has replicas, and that the Service's selector and targetPort match its pods: " +
			kubectl(b.Service.Namespace, "describe", "service", b.Service.Name),
	}
	if len(b.Unready) > 0 {
		f.Cause += fmt.Sprintf(" Not ready: %s.", named("pod", b.Unready))
		f.Fix = "Find out why the pods are not ready: " + kubectl(b.Service.Namespace, "get", "events")
	}
	return f
}
