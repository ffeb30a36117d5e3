package acm

import (
	"context"
	"crypto/fips140"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	sdk "github.com/aws/aws-sdk-go-v2/service/acm"
	corev1 "k8s.io/api/core/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/importsource"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
)

// Store is the importsource.Store for ACM. Between polls it keeps only their pace and
// recent listings. So credentials are looked up only for an import, are never shared
// between two, and stop working as soon as they are withdrawn.
type Store struct {
	now func() time.Time
	// calls is how a lane spaces single calls.
	calls callGaps

	mu       sync.Mutex
	lanes    map[laneID]*lane
	listings map[caller]*listing
}

type callGaps struct{ read, page time.Duration }

// NewStore returns a Store. A process needs one, for all its imports.
func NewStore() *Store {
	return &Store{now: time.Now, calls: callGaps{read: readGap, page: pageGap}, lanes: map[laneID]*lane{}, listings: map[caller]*listing{}}
}

// Open implements importsource.Store.
func (s *Store) Open(ctx context.Context, imp *certletv1.CertificateImport, secret *corev1.Secret) (importsource.Source, error) {
	// Refused here, since an export is billed even if its key cannot be read.
	if fips140.Enforced() {
		return nil, problem.New(pki.ReasonForbiddenByFIPS,
			"ACM wraps an exported key with HMAC-SHA-1, which GODEBUG=fips140=only forbids. Run certlet with fips140=on, or delete the import.")
	}
	spec := imp.Spec.ACM
	region, err := regionOf(spec)
	if err != nil {
		return nil, err
	}
	cfg, err := configure(ctx, region, secret)
	if err != nil {
		return nil, err
	}
	if spec.RoleARN != "" {
		if cfg.Credentials, err = assumeRole(ctx, cfg, spec.RoleARN, imp.Namespace); err != nil {
			return nil, err
		}
	}
	opened := &source{api: sdk.NewFromConfig(cfg), region: region, arn: spec.ARN, domainName: spec.DomainName}
	s.mu.Lock()
	defer s.mu.Unlock()
	opened.lane, opened.listing = s.paceOf(imp, callerOf(spec, region, secret), s.now())
	return opened, nil
}

// The SDK pastes the region into a host name and takes any run of DNS labels for one. That would let "s3" or
// "s3-us-west-2" send signed requests to somebody's bucket, so only what is shaped like a region passes.
var regionPattern = regexp.MustCompile(`^([a-z]{2}|eusc)(-[a-z]+){1,2}-[0-9]{1,2}$`)

// regionOf returns the region to call. It does not rely on the CRD's validation, which may be of another version.
func regionOf(spec *certletv1.ACMSource) (string, error) {
	if spec == nil || (spec.ARN == "") == (spec.DomainName == "") {
		return "", problem.New(importsource.InvalidSpec, "Set either spec.acm.arn, or spec.acm.domainName and spec.acm.region.")
	}
	region := spec.Region
	if spec.ARN != "" {
		parsed, err := arn.Parse(spec.ARN)
		if err != nil || parsed.Service != "acm" || !strings.HasPrefix(parsed.Resource, "certificate/") {
			return "", problem.New(importsource.InvalidSpec, "%q is not a certificate's ARN. Write it as arn:aws:acm:REGION:ACCOUNT:certificate/ID.", spec.ARN)
		}
		region = parsed.Region
	}
	if !regionPattern.MatchString(region) {
		return "", problem.New(importsource.InvalidSpec, "%q is not an AWS region. Name one such as eu-west-1.", region)
	}
	return region, nil
}
