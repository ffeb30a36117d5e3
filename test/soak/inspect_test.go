//go:build soak

package soak

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/certlet/certlet/test/harness"
)

// trueFaults are the failures that doctor is right to find: certlet is killed, and the test's CAs last minutes.
var trueFaults = []string{"ControllerDown", "ExpiresSoon"}

// inspections runs `certlet status` and `certlet doctor`, which must find nothing broken. A tenant's
// objects are left out, since the commands may meet them half made or half deleted.
func inspections(f *feature) round {
	staleSince := map[string]time.Time{}
	return func(int) {
		f.wantSoundStatus()
		f.wantSoundDoctor(staleSince)
		time.Sleep(trustSettle / 2) // both read the whole cluster
	}
}

// inspect runs a command that must end with one of these exit codes, and decodes its report.
func (f *feature) inspect(command string, report any, codes ...int) {
	f.t.Helper()
	var result harness.Result
	if f.whileUp(func() { result = f.CLI(f.t, command, "--output=json") }); !slices.Contains(codes, result.Code) {
		f.t.Fatalf("%s", result)
	}
	harness.Must(f.t, json.Unmarshal([]byte(result.Stdout), report))
}

func (f *feature) wantSoundStatus() {
	type entry struct{ Kind, Namespace, Name, State, Message string }
	var report struct{ Issuers, Certificates []entry }
	if f.inspect("status", &report, 0); len(report.Issuers) == 0 || len(report.Certificates) == 0 {
		f.t.Errorf("status lists %d issuers and %d certificates", len(report.Issuers), len(report.Certificates))
	}
	for _, e := range slices.Concat(report.Issuers, report.Certificates) {
		if slices.Contains([]string{"expired", "unready", "failing"}, e.State) && !strings.HasPrefix(e.Namespace, tenantPrefix) {
			f.t.Errorf("%s status lists %+v", time.Now().Format(time.TimeOnly), e)
		}
	}
}

// wantSoundDoctor remembers in staleSince when it first met each stale bundle. A distrusted root leaves
// its readers one write at a time, and a kill can come between two of them.
func (f *feature) wantSoundDoctor(staleSince map[string]time.Time) {
	var report struct {
		Results []struct {
			Kind, Namespace, Name string
			Findings              []struct{ Reason, Status, Cause string }
		}
	}
	const healthy, failing = 0, 2
	if f.inspect("doctor", &report, healthy, failing); len(report.Results) == 0 {
		f.t.Error("doctor has checked nothing")
	}
	for _, result := range report.Results {
		for _, finding := range result.Findings {
			if finding.Status != "failing" || slices.Contains(trueFaults, finding.Reason) || strings.HasPrefix(result.Namespace, tenantPrefix) {
				continue
			}
			found := fmt.Sprintf("%s %s/%s: %+v", result.Kind, result.Namespace, result.Name, finding)
			if staleSince[found].IsZero() {
				staleSince[found] = time.Now()
			}
			if finding.Reason != "StaleBundle" || time.Since(staleSince[found]) > 2*trustSettle {
				f.t.Errorf("%s doctor finds in %s", time.Now().Format(time.TimeOnly), found)
			}
		}
	}
}
