package validate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a renewal window names a time zone, and the image has no zone files

	apiutil "github.com/cert-manager/cert-manager/pkg/api/util"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmutil "github.com/cert-manager/cert-manager/pkg/util"
)

// These bound the search for a renewal time, which every pass repeats.
const (
	maxWindows        = 32
	maxWindowDuration = 366 * 24 * time.Hour
	maxCronBytes      = 1 << 10
)

func (r *report) lifetime(spec *cmapi.CertificateSpec) {
	duration := apiutil.DefaultCertDuration(spec.Duration)
	if duration < cmapi.MinimumCertificateDuration {
		r.add("spec.duration", duration.String(), "at least "+cmapi.MinimumCertificateDuration.String())
		return
	}
	before, percentage := spec.RenewBefore, spec.RenewBeforePercentage
	switch {
	case before != nil && percentage != nil:
		r.add("spec", "both renewBefore and renewBeforePercentage", "one of them")
	case before != nil && (before.Duration < cmapi.MinimumRenewBefore || before.Duration >= duration):
		r.add("spec.renewBefore", before.Duration.String(), fmt.Sprintf("at least %s and less than the duration, %s", cmapi.MinimumRenewBefore, duration))
	case percentage != nil && (*percentage < 1 || *percentage > 99):
		r.add("spec.renewBeforePercentage", fmt.Sprint(*percentage), "1 to 99")
	case percentage != nil && float64(duration)*float64(100-*percentage)/100 < float64(cmapi.MinimumRenewBefore):
		r.add("spec.renewBeforePercentage", fmt.Sprintf("%d of a duration of %s", *percentage, duration),
			fmt.Sprintf("a share that leaves at least %s between renewals", cmapi.MinimumRenewBefore))
	}
}

func (r *report) renewal(renewal *cmapi.CertificateRenewal) {
	const field = "spec.renewal.windows"
	if renewal == nil {
		return
	}
	oneOf(r, "spec.renewal.policy", renewal.Policy, cmapi.CertificateRenewalPolicyRenewBefore, cmapi.CertificateRenewalPolicyDisabled)
	if renewal.Policy == cmapi.CertificateRenewalPolicyDisabled && len(renewal.Windows) > 0 {
		r.add(field, "windows", "none while the policy is Disabled")
		return
	}
	if r.atMost(field, len(renewal.Windows), maxWindows, "windows") {
		for i, window := range renewal.Windows {
			r.window(index(field, i), window)
		}
	}
}

func (r *report) window(field string, window cmapi.CertificateRenewalWindows) {
	const wantCron = `five fields, such as "0 2 * * 1-5"`
	if d := window.WindowDuration; d == nil {
		r.add(field+".windowDuration", nothing, "how long the window stays open, such as 2h")
	} else if d.Duration <= 0 || d.Duration > maxWindowDuration {
		r.add(field+".windowDuration", d.Duration.String(), "more than 0s and at most "+maxWindowDuration.String())
	}
	if _, err := time.LoadLocation(window.Timezone); err != nil {
		r.add(field+".timezone", quote(window.Timezone), "an IANA time zone, such as Europe/Paris")
		return
	}
	if !r.atMost(field+".cron", len(window.Cron), maxCronBytes, "bytes") {
		return
	}
	// The pki package always passes a zone, so the schedule cannot name its own.
	if _, err := cmutil.CronParse(window.Cron, cmp.Or(window.Timezone, "UTC")); err != nil {
		r.add(field+".cron", quote(window.Cron)+cause(err), wantCron)
	} else if slices.ContainsFunc(strings.Fields(window.Cron), isEmptyList) {
		r.add(field+".cron", quote(window.Cron)+" with an empty field", wantCron)
	}
}

// isEmptyList spots a cron field of commas alone. It parses and matches
// nothing, so that each search for the next opening walks through years.
func isEmptyList(field string) bool {
	return strings.Trim(field, ",") == ""
}
