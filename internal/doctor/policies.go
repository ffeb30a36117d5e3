package doctor

import "fmt"

// Policies is what reads and dry runs showed of certlet's admission policies. Several fail open,
// and others only forbid, so nothing else shows that one has stopped working.
type Policies struct {
	Failed []Trial
	Lapsed []Lapse
	// NamelessRequests is set when a new CertificateRequest comes back with no username.
	NamelessRequests bool
	// Gaps are the trials that could not be made.
	Gaps []Gap
}

// A Trial is a dry run that a policy should have acted on.
type Trial struct {
	// Kind and Name are the policy's.
	Kind, Name string
	// Outcome is what happened instead.
	Outcome string
}

// A Lapse is a policy that should limit the account that certlet runs as, and does not.
type Lapse struct {
	Policy string
	// Deployment is certlet's, as NAMESPACE/NAME, and Account is its user name.
	Deployment, Account string
	// Fault completes "The policy ...".
	Fault string
}

func (p Policies) diagnose() []Result {
	var results []Result
	for _, trial := range p.Failed {
		results = append(results, newResult(trial.Kind, "", trial.Name, Finding{
			Reason: IdlePolicy, Status: Warning,
			Cause: fmt.Sprintf("The policy does nothing: in a dry run, %s. Its binding may be gone, or an expression fails on this release of Kubernetes.", trial.Outcome),
			Fix:   "Install the newest certlet, in the way that this one was installed. To see an expression's error, set the policy's failurePolicy to Fail for a moment.",
		}))
	}
	for _, lapse := range p.Lapsed {
		results = append(results, newResult("ValidatingAdmissionPolicy", "", lapse.Policy, Finding{
			Reason: UnlimitedAccount, Status: Warning,
			Cause: fmt.Sprintf("The policy %s, so it does not limit %s, which the Deployment %s runs as.", lapse.Fault, lapse.Account, lapse.Deployment),
			Fix:   "Install the newest certlet, in the way that this one was installed. If you renamed its namespace or account, put that name in the policy's matchConditions.",
		}))
	}
	if p.NamelessRequests {
		results = append(results, newResult("CustomResourceDefinition", "", "certificaterequests.cert-manager.io", Finding{
			Reason: FailsAPICheck, Status: Warning,
			Cause: "A new CertificateRequest gets no username, so cert-manager's API check fails, and so do the operators that run it.",
			Fix: "The newest certlet's CRD has a default for the field. Upgrade certlet. If cert-manager left the CRD, take it over with --adopt-crds " +
				"(in the chart's extraArgs, under Helm). If you apply the CRDs yourself, apply deploy/crds.yaml again.",
		}))
	}
	return results
}
