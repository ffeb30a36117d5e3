package manager

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/certlet/certlet/internal/controller/request"
	"github.com/certlet/certlet/internal/install"
	"github.com/certlet/certlet/internal/lease"
	"github.com/certlet/certlet/internal/mode"
	"github.com/certlet/certlet/internal/rotation"
	"github.com/certlet/certlet/internal/schedule"
)

// The values of Options.CertificateRequests.
const (
	requestsAuto   = "auto"
	requestsAlways = "always"
)

// Options are the controller's settings, one for each flag of `certlet run`.
type Options struct {
	Mode mode.Options
	Once bool

	// Namespace is certlet's own. Namespaces, if any, are all that it serves.
	Namespace                string
	Namespaces               []string
	ClusterResourceNamespace string
	ClusterDomain            string

	InstallCRDs, AdoptCRDs bool
	TrustSettle            time.Duration
	CertificateRequests    string
	ApproveSigners         request.SignerNames
	OwnerReferences        bool
	Backoff                schedule.Backoff
	DefaultIssuer          cmmeta.IssuerReference
	OpenShiftAnnotations   bool
	AmbientNamespaces      []string
	Restarts               bool
	ConcurrentRestarts     int

	LeaderElection                            bool
	LeaseDuration, RenewDeadline, RetryPeriod time.Duration
	MetricsAddress, HealthAddress             string
}

// DefaultOptions returns the flags' defaults.
func DefaultOptions() Options {
	return Options{
		Mode:                     mode.DefaultOptions(),
		ClusterResourceNamespace: install.DefaultResourceNamespace,
		ClusterDomain:            "cluster.local",
		InstallCRDs:              true,
		TrustSettle:              rotation.DefaultSettle,
		CertificateRequests:      requestsAuto,
		ApproveSigners:           request.DefaultSignerNames(),
		Backoff:                  schedule.Backoff{Min: time.Hour, Max: 32 * time.Hour},
		DefaultIssuer:            cmmeta.IssuerReference{Kind: "Issuer", Group: "cert-manager.io"},
		ConcurrentRestarts:       5,
		LeaderElection:           true,
		LeaseDuration:            15 * time.Second,
		RenewDeadline:            10 * time.Second,
		RetryPeriod:              2 * time.Second,
		MetricsAddress:           ":9402",
		HealthAddress:            ":9403",
	}
}

// Validate names the flag that is wrong, if one is.
func (o Options) Validate() error {
	for _, namespace := range slices.Concat(o.Namespaces, o.AmbientNamespaces, []string{o.Namespace, o.ClusterResourceNamespace}) {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return fmt.Errorf("%q is not the name of a namespace: check the flags that take one", namespace)
		}
	}
	switch {
	case len(validation.IsDNS1123Subdomain(o.ClusterDomain)) > 0:
		return fmt.Errorf("--cluster-domain is %q, and must be a DNS name such as cluster.local", o.ClusterDomain)
	case o.CertificateRequests != requestsAuto && o.CertificateRequests != requestsAlways:
		return fmt.Errorf("--certificate-requests is %q, and must be %s or %s", o.CertificateRequests, requestsAuto, requestsAlways)
	case o.TrustSettle < 0:
		return errors.New("--trust-settle must not be negative")
	case o.ConcurrentRestarts < 1:
		return fmt.Errorf("--concurrent-restarts is %d, and must be at least 1", o.ConcurrentRestarts)
	case o.Backoff.Min < time.Second || o.Backoff.Max < o.Backoff.Min:
		return errors.New("--certificate-request-minimum-backoff-duration must be at least 1s, and no more than the maximum")
	case o.LeaderElection && (o.RetryPeriod <= 0 || o.RenewDeadline <= o.RetryPeriod*6/5 || o.LeaseDuration <= o.RenewDeadline):
		return errors.New("the --leader-election- durations must rise from retry-period to renew-deadline to lease-duration")
	}
	return cmp.Or(o.Mode.Validate(), o.ApproveSigners.Validate())
}

// served adds certlet's own namespace, which holds the cluster issuers' CAs.
func (o Options) served() []string {
	if len(o.Namespaces) == 0 {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values(append(slices.Clone(o.Namespaces), o.Namespace))))
}

func (o Options) lease() lease.Options {
	return lease.Options{Namespace: o.Namespace, Name: install.Name, Duration: o.LeaseDuration, RenewDeadline: o.RenewDeadline, RetryPeriod: o.RetryPeriod}
}
