package main

import (
	"time"

	"github.com/certlet/certlet/test/harness"
)

func (s *stage) measureIssuance(t harness.T) {
	done := s.issue(t, s.underSecret(t), s.certificates)
	s.record(t, issueTime, done.took.Seconds())
	s.record(t, apiServerCPU, done.apiServersCPU.Seconds())
	s.record(t, writesEach, s.writesEach(t, done.started, s.certificates))
	if len(s.processes) > 0 {
		s.record(t, issueCPU, done.cpu.Seconds())
		s.record(t, issuePeak, resident(t, residentPeak, s.processes...))
	}

	resting := time.Now()
	time.Sleep(s.rest)
	s.record(t, restWrites, float64(len(s.writesSince(t, resting))))

	s.installation.stop(t)
	restarted := time.Now()
	s.start(t)
	time.Sleep(s.rest)
	s.record(t, restartWrites, float64(len(s.writesSince(t, restarted))))
}

// measureBesideHang issues one fleet while a webhook holds every write for another.
func (s *stage) measureBesideHang(t harness.T, alone time.Duration) {
	hanging := s.underSecret(t)
	webhook := s.Hang(t, harness.HangOptions{Namespaces: []string{hanging.namespace}, Resources: []string{"secrets", "certificates/status", "events"}})
	s.createAll(t, s.certificates, hanging.leaf)
	webhook.WaitHeld(t, hanging.namespace, "secrets")
	s.record(t, hangSlowdown, s.issue(t, s.underSecret(t), s.certificates).took.Seconds()/alone.Seconds())
}
