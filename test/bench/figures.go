package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/certlet/certlet/test/harness"
)

type figureID string

const (
	issueTime        figureID = "issue: seconds"
	issueCPU         figureID = "issue: CPU seconds"
	apiServerCPU     figureID = "issue: the API server's CPU seconds"
	issuePeak        figureID = "issue: peak MiB"
	writesEach       figureID = "issue: writes each"
	restWrites       figureID = "issue: writes at rest"
	restartWrites    figureID = "issue: writes on restart"
	idleMemory       figureID = "idle: MiB"
	crowdedMemory    figureID = "crowded: MiB"
	firstAnswer      figureID = "answer: milliseconds"
	binarySize       figureID = "size: MB"
	moduleCount      figureID = "size: modules"
	renewalCalls     figureID = "calls: failed in renewals"
	laggingCalls     figureID = "calls: failed in renewals with a lag"
	replacementCalls figureID = "calls: failed in replacements"
	expiryCalls      figureID = "calls: failed at a root's expiry"

	unusedMemory       figureID = "unused: MiB more"
	publishRatio       figureID = "publish: times the issuance"
	publishWrites      figureID = "publish: writes each"
	publishOtherWrites figureID = "publish: other writes"
	podRatio           figureID = "pods: times the issuance"
	podWrites          figureID = "pods: writes each"
	podOtherWrites     figureID = "pods: other writes"
	hangSlowdown       figureID = "hang: times as long"
	waitingCPU         figureID = "wait: percent of a core"
)

// These are measured for each caKind.
const (
	fleetTime           figureID = "distrust: seconds to issue"
	distrustTime        figureID = "distrust: seconds"
	distrustRatio       figureID = "distrust: times the issuance"
	distrustWrites      figureID = "distrust: writes each"
	scaleTime           figureID = "scale: seconds to issue"
	scaleGrowth         figureID = "scale: times as long to issue"
	scaleDistrustTime   figureID = "scale: seconds to distrust"
	scaleDistrustGrowth figureID = "scale: times as long to distrust"
	scalePeak           figureID = "scale: peak MiB"
)

// A figure is something that is measured. Less is always better.
type figure struct {
	id          figureID
	title, unit string
	// The target, if there is one: cert-manager's value is at least factor times
	// certlet's, or certlet's is at most limit.
	factor  float64
	limit   *float64
	charted bool
}

// figures lists the rows of the table, with the project's targets.
func figures(o options) []figure {
	many, more, rounds := grouped(o.certificates), grouped(o.certificates*o.scale), grouped(o.rounds)
	all := []figure{
		{id: issueTime, title: many + " Certificates until Ready", unit: " s", factor: 9, charted: true},
		{id: issueCPU, title: "Its own CPU time for those", unit: " s"},
		{id: apiServerCPU, title: "The API server's CPU time for those", unit: " s"},
		{id: writesEach, title: "API writes per certificate", limit: new(2.0), charted: true},
		{id: restWrites, title: "API writes at rest", limit: new(0.0)},
		{id: restartWrites, title: "API writes on restart", limit: new(0.0)},
		{id: issuePeak, title: "Peak memory over the " + many, unit: " MiB", factor: 4, charted: true},
		{id: idleMemory, title: "Memory in an empty cluster", unit: " MiB"},
		{id: crowdedMemory, title: fmt.Sprintf("Memory beside %s Secrets and %s large CRDs", grouped(o.secrets), grouped(o.crds)), unit: " MiB", factor: 5, charted: true},
		{id: firstAnswer, title: "From apply to the webhook's first answer", unit: " ms", factor: 2, charted: true},
		{id: binarySize, title: "Stripped binaries", unit: " MB", limit: new(46.0), charted: true},
		{id: moduleCount, title: "Modules linked", limit: new(100.0)},
		{id: renewalCalls, title: "Failed calls in " + rounds + " self-signed renewals", limit: new(0.0)},
		{id: laggingCalls, title: "The same, if the server reloads after 1 s", limit: new(0.0)},
		{id: replacementCalls, title: "Failed calls in " + rounds + " replacements of the configuration", limit: new(0.0)},
		{id: expiryCalls, title: fmt.Sprintf("Failed calls if a CA is replaced %.0f s before its end", expiryNotice.Seconds()), limit: new(0.0)},

		{id: unusedMemory, title: fmt.Sprintf("Memory added by %s each of pods, Deployments and namespaces", grouped(o.unrelated)), unit: " MiB", limit: new(5.0)},
		{id: hangSlowdown, title: "Issuance beside a namespace that hangs, against issuance alone", unit: "×", limit: new(2.0)},
		{id: publishRatio, title: "A root published to " + many + " namespaces, against as many issuances", unit: "×", limit: new(1.0)},
		{id: publishWrites, title: "API writes per namespace", limit: new(1.0)},
		{id: publishOtherWrites, title: "Other API writes for all of those"},
		{id: podRatio, title: many + " pod certificates, against as many issuances", unit: "×", limit: new(1.0)},
		{id: podWrites, title: "API writes per pod certificate", limit: new(1.0)},
		{id: podOtherWrites, title: "Other API writes for all of those"},
		{id: waitingCPU, title: "Share of a core while " + many + " leaves wait for a stuck one", unit: "%", limit: new(4.0)},
	}
	linear := 1.2 * float64(o.scale)
	for _, kind := range caKinds {
		all = append(all,
			figure{id: kind.of(fleetTime), title: "Under " + kind.name + ": " + many + " leaves until Ready", unit: " s"},
			figure{id: kind.of(distrustTime), title: "Their root distrusted, less the settle times", unit: " s"},
			figure{id: kind.of(distrustRatio), title: "The same, against their issuance", unit: "×", limit: new(3.0)},
			figure{id: kind.of(distrustWrites), title: "API writes per leaf in that distrust"},
			figure{id: kind.of(scaleTime), title: more + " leaves until Ready", unit: " s"},
			figure{id: kind.of(scaleGrowth), title: "The same, against the " + many, unit: "×", limit: &linear},
			figure{id: kind.of(scaleDistrustTime), title: "Their root distrusted, less the settle times", unit: " s"},
			figure{id: kind.of(scaleDistrustGrowth), title: "The same, against the " + many, unit: "×", limit: &linear},
			figure{id: kind.of(scalePeak), title: "Peak memory over the " + more + " and their distrust", unit: " MiB", limit: new(200.0)},
		)
	}
	return all
}

// A sample is one run's value. For failed calls, of is the number of all calls.
type sample struct {
	value float64
	of    int
}

type samples map[figureID][]sample

func (c *contender) record(t harness.T, id figureID, s sample) {
	t.Logf("  %s: %s", id, s)
	if c.samples == nil {
		c.samples = samples{}
	}
	c.samples[id] = append(c.samples[id], s)
}

// median takes the larger of the middle two of an even number.
func median(all []sample) sample {
	return slices.SortedFunc(slices.Values(all), func(a, b sample) int { return cmp.Compare(a.value, b.value) })[len(all)/2]
}

func (s sample) String() string {
	if s.of > 0 {
		return grouped(int(s.value)) + " of " + grouped(s.of)
	}
	return number(s.value)
}

// number keeps one decimal below 100, unless the value is whole.
func number(value float64) string {
	if whole := int(math.Round(value)); value >= 100 || float64(whole) == value {
		return grouped(whole)
	}
	return strconv.FormatFloat(value, 'f', 1, 64)
}

func grouped(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}
