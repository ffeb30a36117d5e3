// Command bench measures certlet beside cert-manager. `make bench` runs it, and
// docs/reference/performance.md has the method and the latest figures.
//
// CERT_MANAGER_BIN names a folder with cert-manager's controller, cainjector and
// webhook. Without it the peer is the stand-in of test/certmanager, which tells
// nothing about memory, CPU or size. The benchmark reads /proc, so it needs Linux.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/certlet/certlet/test/harness"
)

var allWorkloads = []string{"size", "idle", "answer", "issue", "calls", "crowded", "unused", "publish", "pods", "hang", "wait", "distrust", "scale"}

type options struct {
	runs      int
	workloads []string
	peer      bool
	// certlet is the program to measure, and peerPrograms the folder of cert-manager's.
	certlet, peerPrograms string
	chart                 string

	certificates, scale int
	secrets, crds       int
	unrelated           int
	answers, rounds     int
	rest                time.Duration
}

func (o options) wants(workloads ...string) bool {
	return slices.ContainsFunc(workloads, func(name string) bool { return slices.Contains(o.workloads, name) })
}

func parseOptions(args []string) (options, error) {
	o := options{peerPrograms: os.Getenv("CERT_MANAGER_BIN")}
	f := flag.NewFlagSet("bench", flag.ExitOnError)
	f.IntVar(&o.runs, "runs", 3, "runs to take the median of")
	workloads := f.String("workloads", strings.Join(allWorkloads, ","), "workloads to run")
	f.BoolVar(&o.peer, "peer", true, "measure cert-manager too")
	f.StringVar(&o.certlet, "certlet", "", "measure this `program` in place of a release build of the checkout")
	f.StringVar(&o.chart, "chart", "", "write an SVG chart to this `file`, if cert-manager's real programs were measured")
	f.IntVar(&o.certificates, "certificates", 1000, "Certificates in a fleet, and as many namespaces to publish to and pod certificates")
	f.IntVar(&o.scale, "scale", 10, "how many times as many in the scale workload")
	f.IntVar(&o.secrets, "secrets", 5000, "unrelated Secrets in the crowded workload")
	f.IntVar(&o.crds, "crds", 100, "large CRDs in the crowded workload")
	f.IntVar(&o.unrelated, "unrelated", 5000, "pods, Deployments and namespaces, each, in the unused workload")
	f.IntVar(&o.answers, "answers", 15, "operators to deploy in the answer workload")
	f.IntVar(&o.rounds, "rounds", 20, "renewals and replacements in the calls workload")
	f.DurationVar(&o.rest, "rest", 5*time.Second, "time at rest before memory is read or writes are counted")
	if err := f.Parse(args); err != nil {
		return o, err
	}
	o.workloads = strings.Split(*workloads, ",")
	for _, name := range o.workloads {
		if !slices.Contains(allWorkloads, name) {
			return o, fmt.Errorf("there is no workload %q; choose from %s", name, strings.Join(allWorkloads, ", "))
		}
	}
	if f.NArg() > 0 {
		return o, fmt.Errorf("got the argument %q, want only flags; see -help", f.Arg(0))
	}
	if min(o.runs, o.certificates, o.scale, o.secrets, o.crds, o.unrelated, o.answers, o.rounds) < 1 {
		return o, errors.New("every count must be at least 1")
	}
	return o, nil
}

func main() {
	o, err := parseOptions(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	debug.SetGCPercent(400) // the load shares its cores with what it measures
	os.Exit(harness.Main("bench", func(t harness.T) { run(t, o) }))
}

func run(t harness.T, o options) {
	contenders := prepare(t, o)
	if o.peer && o.peerPrograms != "" {
		isolate(t)
	}
	started := time.Now()
	for run := range o.runs {
		for _, c := range contenders {
			t.Logf("Run %d of %d: %s", run+1, o.runs, c.name)
			c.measure(t, o, run == 0)
		}
		contenders[0].measureAlone(t, o, run == o.runs-1)
	}
	t.Logf("That took %s.", time.Since(started).Round(time.Second))

	peer := &contender{name: "cert-manager"}
	if o.peer {
		peer = contenders[1]
	}
	rows := compare(figures(o), contenders[0].samples, peer.samples)
	fmt.Print(table(rows, peer.name))
	if o.chart != "" && len(peer.programs) > 0 {
		harness.Must(t, os.WriteFile(o.chart, []byte(chart(rows)), 0o644))
	}
}

// measure makes one run. Workloads share a control plane only where an earlier
// one leaves next to nothing behind. Size does not vary, and the calls workload
// is many rounds in itself, so only the first run has those two.
func (c *contender) measure(t harness.T, o options, first bool) {
	if first && o.wants("size") {
		c.measureSize(t)
	}
	if o.wants("idle", "answer", "issue") {
		c.onFreshCluster(t, o, func(t harness.T, s *stage) {
			s.start(t)
			if o.wants("idle") {
				s.measureMemory(t, idleMemory)
			}
			if o.wants("answer") {
				s.measureAnswers(t)
			}
			if o.wants("issue") {
				s.measureIssuance(t)
			}
		})
	}
	if first && o.wants("calls") {
		c.onFreshCluster(t, o, func(t harness.T, s *stage) {
			s.start(t)
			s.measureCalls(t)
		})
	}
	if o.wants("crowded") && len(c.programs) > 0 {
		c.onFreshCluster(t, o, func(t harness.T, s *stage) {
			s.crowd(t)
			s.start(t)
			s.measureMemory(t, crowdedMemory)
		})
	}
}

// measureAlone makes one run of what cert-manager has no counterpart to. The wait and scale
// workloads are long enough to even themselves out, so only the last run has them.
func (c *contender) measureAlone(t harness.T, o options, last bool) {
	run := func(workload string, body func(*stage, harness.T), args ...string) {
		if o.wants(workload) {
			c.onFreshCluster(t, o, func(t harness.T, s *stage) {
				s.start(t, args...)
				body(s, t)
			})
		}
	}
	run("unused", (*stage).measureUnused)
	if o.wants("publish", "pods", "hang") {
		c.onFreshCluster(t, o, func(t harness.T, s *stage) {
			s.start(t)
			s.issue(t, s.underSecret(t), s.certificates/5) // so that the next is no colder than what is compared with it
			issuing := s.issue(t, s.underSecret(t), s.certificates).took
			if o.wants("publish") {
				s.measurePublishing(t, issuing)
			}
			if o.wants("pods") {
				s.measurePods(t, issuing)
			}
			if o.wants("hang") {
				s.measureBesideHang(t, issuing)
			}
		})
	}
	if last {
		run("wait", (*stage).measureWaiting)
	}
	settle := "--trust-settle=" + shortSettle.String()
	for _, kind := range caKinds {
		run("distrust", func(s *stage, t harness.T) { s.measureDistrust(t, kind) }, settle)
		if last {
			run("scale", func(s *stage, t harness.T) { s.measureScale(t, kind) }, settle)
		}
	}
}
