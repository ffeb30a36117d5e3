// Package doctor says where the TLS that certlet looks after is broken, or soon will be, and what
// removing cert-manager would break.
//
// It only judges: [Diagnose] and [Migration] are pure functions of facts and a time. Package
// gather reads the facts from a cluster, and package render prints the [Report]. No fact holds a
// private key, so no report can.
package doctor

import (
	"slices"
	"strings"

	"github.com/certlet/certlet/internal/objectref"
	"github.com/certlet/certlet/internal/phrase"
)

// Status says how bad a finding is. A result, and a report, has the worst status found in it.
type Status string

// The statuses, from best to worst.
const (
	// Healthy means that every check ran and passed.
	Healthy Status = "healthy"
	// Warning marks a risk that may never turn into an outage.
	Warning Status = "warning"
	// Unchecked marks a check that did not run. It outranks Warning because it may hide a failure.
	Unchecked Status = "unchecked"
	// Failing marks what is broken, or will break unless someone acts.
	Failing Status = "failing"
)

// Statuses lists every status, from best to worst.
func Statuses() []Status { return []Status{Healthy, Warning, Unchecked, Failing} }

func (s Status) rank() int { return slices.Index(Statuses(), s) }

func worse(a, b Status) Status {
	if b.rank() > a.rank() {
		return b
	}
	return a
}

// Reason names a kind of finding. Scripts match on these, so they never change.
type Reason string

// The reasons that Diagnose gives.
const (
	EmptyBundle       Reason = "EmptyBundle"
	PlaceholderBundle Reason = "PlaceholderBundle"
	WrongCA           Reason = "WrongCA"
	MissingName       Reason = "MissingName"
	Expired           Reason = "Expired"
	ExpiresSoon       Reason = "ExpiresSoon"
	NotYetValid       Reason = "NotYetValid"
	Rejected          Reason = "Rejected"
	StaleCertificate  Reason = "StaleCertificate"
	HandshakeFailed   Reason = "HandshakeFailed"
	NoService         Reason = "NoService"
	NoEndpoints       Reason = "NoEndpoints"
	NoSecret          Reason = "NoSecret"
	InvalidSecret     Reason = "InvalidSecret"
	BrokenInjection   Reason = "BrokenInjection"
	CompetingManager  Reason = "CompetingManager"
	BlocksItself      Reason = "BlocksItself"
	StuckCertificate  Reason = "StuckCertificate"
	LeftoverWebhook   Reason = "LeftoverWebhook"
	Unverified        Reason = "Unverified"
	Unavailable       Reason = "Unavailable"
	IdlePolicy        Reason = "IdlePolicy"
	UnlimitedAccount  Reason = "UnlimitedAccount"
	FailsAPICheck     Reason = "FailsAPICheck"
	ControllerDown    Reason = "ControllerDown"
	CannotStart       Reason = "CannotStart"
	NoController      Reason = "NoController"
	IssuerNotReady    Reason = "IssuerNotReady"
	NoIssuer          Reason = "NoIssuer"
	SuppliedCA        Reason = "SuppliedCA"
	StuckImport       Reason = "StuckImport"
	NotRenewed        Reason = "NotRenewed"
	OldPod            Reason = "OldPod"
	StaleBundle       Reason = "StaleBundle"
	NoConfigMap       Reason = "NoConfigMap"
	ConfigMapTaken    Reason = "ConfigMapTaken"
	DistrustPending   Reason = "DistrustPending"
	Distrusted        Reason = "Distrusted"
	// OutOfReach is a server that is no pod of this cluster. No right would let doctor see it.
	OutOfReach Reason = "OutOfReach"
	// CheckPrevented is a read or a port-forward that was refused or failed.
	CheckPrevented Reason = "CheckPrevented"
)

// The reasons that Migration gives, besides CheckPrevented.
const (
	UnsupportedIssuer Reason = "UnsupportedIssuer"
	ExternalIssuer    Reason = "ExternalIssuer"
	GatewayAnnotation Reason = "GatewayAnnotation"
	ApproverPolicy    Reason = "ApproverPolicy"
	CRDNotKept        Reason = "CRDNotKept"
	OwnedSecret       Reason = "OwnedSecret"
	CAKeyInNamespace  Reason = "CAKeyInNamespace"
	CarryFlag         Reason = "CarryFlag"
	UnsupportedFlag   Reason = "UnsupportedFlag"
)

// Finding is one thing that is wrong or unknown. Cause and Fix quote the cluster, so they are
// not safe to print as they are.
type Finding struct {
	Reason Reason `json:"reason"`
	Status Status `json:"status"`
	// Webhooks are the entries of a webhook configuration that it concerns, unless it is about
	// the object as a whole.
	Webhooks []string `json:"webhooks,omitempty"`
	// Mounts are the Secrets and ConfigMaps of a workload that it concerns, as "Secret NAME".
	Mounts []string `json:"mounts,omitempty"`
	Cause  string   `json:"cause"`
	Fix    string   `json:"fix"`
	// Source is the object whose fault explains this finding and perhaps others.
	Source Object `json:"source,omitzero"`
}

// Object is a reference as a report words it: "Secret shop/tls" or, with no name, "every Secret".
type Object objectref.Ref

func (o Object) String() string {
	switch {
	case o.Name == "":
		return "every " + o.Kind
	case o.Namespace == "":
		return o.Kind + " " + o.Name
	}
	return o.Kind + " " + o.Namespace + "/" + o.Name
}

// Result is the verdict on one object or, with no name, on a kind that could not be listed.
type Result struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	Status    Status `json:"status"`
	// Summary is the evidence for a healthy result, and otherwise the reasons found.
	Summary  string    `json:"summary"`
	Findings []Finding `json:"findings"`
}

// Object is what the result is about.
func (r Result) Object() Object { return Object{r.Kind, r.Namespace, r.Name} }

// Report is everything that one run found. Its JSON form is the output of `doctor -o json`.
type Report struct {
	Status  Status   `json:"status"`
	Results []Result `json:"results"`
	// Notes are advice that changes no status.
	Notes []string `json:"notes"`
	// Checked counts the objects that have a result only if something is wrong with them.
	Checked Checked `json:"checked,omitzero"`
}

// Checked counts objects by what they are.
type Checked struct {
	Certificates int `json:"certificates"`
	Issuers      int `json:"issuers"`
	Imports      int `json:"imports"`
	Secrets      int `json:"secrets"`
	ConfigMaps   int `json:"configMaps"`
	Workloads    int `json:"workloads"`
}

// String leaves out what there is none of.
func (c Checked) String() string {
	parts := []string{
		phrase.Count(c.Certificates, "Certificate"), phrase.Count(c.Issuers, "issuer"), phrase.Count(c.Imports, "import"),
		phrase.Count(c.Secrets, "Secret"), phrase.Count(c.ConfigMaps, "ConfigMap"), phrase.Count(c.Workloads, "workload"),
	}
	return join(slices.DeleteFunc(parts, func(part string) bool { return strings.HasPrefix(part, "0 ") }))
}

// Within leaves out the objects of other namespaces. An empty namespace stands for all.
func (r Report) Within(namespace string) Report {
	return newReport(slices.DeleteFunc(slices.Clone(r.Results), func(result Result) bool {
		return namespace != "" && result.Namespace != "" && result.Namespace != namespace
	}), r.Notes)
}

// Prevented reports whether a check that could have run did not.
func (r Report) Prevented() bool {
	return slices.ContainsFunc(r.Results, func(result Result) bool {
		return slices.ContainsFunc(result.Findings, func(f Finding) bool { return f.Reason == CheckPrevented })
	})
}

// newResult puts the worst findings first, and makes one of those that several webhooks share.
func newResult(kind, namespace, name string, findings ...Finding) Result {
	result := Result{Kind: kind, Namespace: namespace, Name: name, Status: Healthy, Findings: []Finding{}}
	for _, f := range findings {
		result.Status = worse(result.Status, f.Status)
		i := slices.IndexFunc(result.Findings, func(g Finding) bool {
			return g.Reason == f.Reason && g.Status == f.Status && g.Cause == f.Cause
		})
		if i < 0 {
			result.Findings = append(result.Findings, f)
			continue
		}
		result.Findings[i].Webhooks = distinct(slices.Concat(result.Findings[i].Webhooks, f.Webhooks))
		result.Findings[i].Mounts = distinct(slices.Concat(result.Findings[i].Mounts, f.Mounts))
	}
	slices.SortStableFunc(result.Findings, func(a, b Finding) int {
		return b.Status.rank() - a.Status.rank()
	})
	var reasons []string
	for _, f := range result.Findings {
		reasons = append(reasons, string(f.Reason))
	}
	result.Summary = join(distinct(reasons))
	return result
}

func (o Object) result(findings ...Finding) Result {
	return newResult(o.Kind, o.Namespace, o.Name, findings...)
}

func newReport(results []Result, notes []string) Report {
	report := Report{Status: Healthy, Results: append([]Result{}, results...), Notes: append([]string{}, notes...)}
	slices.SortStableFunc(report.Results, func(a, b Result) int {
		return objectref.Compare(objectref.Ref(a.Object()), objectref.Ref(b.Object()))
	})
	for _, result := range results {
		report.Status = worse(report.Status, result.Status)
	}
	return report
}

func failing(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Status == Failing })
}

// failingIf is the status of a risk that has, or has not yet, come true.
func failingIf(happened bool) Status {
	if happened {
		return Failing
	}
	return Warning
}
