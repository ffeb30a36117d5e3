package main

import (
	"bytes"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/certstatus"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/test/harness"
)

const (
	// shortSettle is --trust-settle in a distrust, which waits for that time in Trust and again in Retire.
	shortSettle = rotation.Load
	// waitWindow is most of the three minutes that Trust waits for a straggler by default. It
	// covers the moment at which every waiting leaf's status comes to say that it is stuck.
	waitWindow = 150 * time.Second
)

// A caKind is a kind of CA whose root can be distrusted by a command.
type caKind struct {
	name     string
	newFleet func(*stage, harness.T) fleet
}

var caKinds = []caKind{{"a certlet issuer", (*stage).underCertletIssuer}, {"a `ca` Issuer", (*stage).underCertificate}}

// of is a figure as measured under this kind of CA.
func (k caKind) of(id figureID) figureID { return id + figureID(", under "+k.name) }

func (s *stage) measureDistrust(t harness.T, kind caKind) {
	f := kind.newFleet(s, t)
	first, started := s.issue(t, f, s.certificates).took, time.Now()
	took := s.distrust(t, f, s.certificates)
	s.record(t, kind.of(fleetTime), first.Seconds())
	s.record(t, kind.of(distrustTime), took.Seconds())
	s.record(t, kind.of(distrustRatio), took.Seconds()/first.Seconds())
	s.record(t, kind.of(distrustWrites), s.writesEach(t, started, s.certificates))
}

// measureScale issues and distrusts a larger fleet, after measureDistrust has done so with the usual one.
func (s *stage) measureScale(t harness.T, kind caKind) {
	f, count := kind.newFleet(s, t), s.certificates*s.scale
	first := s.issue(t, f, count).took
	s.record(t, kind.of(scaleTime), first.Seconds())
	took := s.distrust(t, f, count)
	s.record(t, kind.of(scaleDistrustTime), took.Seconds())
	s.record(t, kind.of(scalePeak), resident(t, residentPeak, s.processes...))
	if usual := s.contender.samples[kind.of(fleetTime)]; len(usual) > 0 {
		s.record(t, kind.of(scaleGrowth), first.Seconds()/median(usual).value)
		s.record(t, kind.of(scaleDistrustGrowth), took.Seconds()/median(s.contender.samples[kind.of(distrustTime)]).value)
	}
}

// distrust times a distrust from certlet's first write to its last, less the settle times. Events
// that are still being sent by then hold nothing up.
func (s *stage) distrust(t harness.T, f fleet, count int) time.Duration {
	old := s.WaitReady(t, f.namespace, leafName(1)).Data[cmmeta.TLSCAKey]
	wait := watchFor(t, s, count, &corev1.SecretList{}, func(secret *corev1.Secret) bool {
		return secret.Annotations[cmapi.IssuerNameAnnotationKey] == f.issuer.Name && !bytes.Contains(secret.Data[cmmeta.TLSCAKey], old)
	}, client.InNamespace(f.namespace))
	s.awaitQuiet(t)

	started := time.Now()
	s.CLI(t, f.distrust...).Must(t)
	wait()
	s.awaitQuiet(t)
	writes := s.writesSince(t, started).Where(func(w harness.Write) bool { return w.Resource != "events" })
	return writes[len(writes)-1].Time.Sub(writes[0].Time) - 2*shortSettle
}

// measureWaiting replaces a fleet's CA while one leaf's Secret is immutable, and so cannot take the new root.
func (s *stage) measureWaiting(t harness.T) {
	f := s.underSecret(t)
	s.issue(t, f, s.certificates)
	harness.Update(t, s.Cluster, f.namespace, leafName(1), func(secret *corev1.Secret) { secret.Immutable = new(true) })
	inTrust := func(crt *cmapi.Certificate) bool {
		return certstatus.Condition(crt, certletv1.ConditionRotating).Reason == string(rotation.Trust)
	}
	wait := watchFor(t, s, s.certificates-1, &cmapi.CertificateList{}, inTrust, client.InNamespace(f.namespace))
	s.ReplaceCA(t, f.namespace, harness.NewCA(t, "next", year))
	wait()
	time.Sleep(s.rest) // not awaitQuiet, which would never end if the leaves polled

	before := cpuTime(t, s.processes...)
	time.Sleep(waitWindow)
	s.record(t, waitingCPU, 100*(cpuTime(t, s.processes...)-before).Seconds()/waitWindow.Seconds())
	if !inTrust(harness.Get[cmapi.Certificate](t, s.Cluster, f.namespace, leafName(2))) {
		t.Fatalf("the leaves have not waited for the stuck one")
	}
}
