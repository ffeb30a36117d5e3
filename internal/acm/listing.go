package acm

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/acm"
	"github.com/aws/aws-sdk-go-v2/service/acm/types"

	"github.com/certlet/certlet/internal/importsource"
	"github.com/certlet/certlet/internal/problem"
)

const (
	pageSize = 1000
	// listingWindow divides the clock into periods, in each of which a caller lists at most
	// once. With fixed periods, Store.Turn can tell in advance which poll will list.
	listingWindow = 10 * time.Second
)

// listing is a region's certificates, as all the imports of one caller share them.
type listing struct {
	// planned is the last window in which a poll has been given the time to list. Store.mu guards it.
	planned time.Time

	now func() time.Time
	// lock guards the rest. Unlike a mutex, it can be waited for with a deadline.
	lock         chan struct{}
	window       time.Time
	certificates []types.CertificateSummary
	// throttled stands in for the certificates of a window in which ACM refused. If each poll
	// tried for itself, the last would run out of time, which reads as an outage.
	throttled error
}

func newListing(now func() time.Time) *listing {
	return &listing{now: now, lock: make(chan struct{}, 1)}
}

// plan reports whether a poll at this time is the first of its window, and so will list.
func (l *listing) plan(turn time.Time) bool {
	window := turn.Truncate(listingWindow)
	first := !window.Equal(l.planned)
	l.planned = window
	return first
}

// list returns the region's certificates, and asks ACM only if no poll has in this window.
func (s *source) list(ctx context.Context) ([]types.CertificateSummary, error) {
	l, c := s.listing, call{actionList, "*", s.region}
	select {
	case l.lock <- struct{}{}:
		defer func() { <-l.lock }()
	case <-ctx.Done():
		return nil, explain(c, ctx.Err())
	}
	if !l.window.Equal(l.now().Truncate(listingWindow)) {
		all, err := s.listPages(ctx, c)
		if fault := problem.From(err); err != nil && (fault == nil || fault.Reason != importsource.Throttled) {
			return nil, err
		}
		l.window, l.certificates, l.throttled = l.now().Truncate(listingWindow), all, err
	}
	return l.certificates, l.throttled
}

func (s *source) listPages(ctx context.Context, c call) ([]types.CertificateSummary, error) {
	var all []types.CertificateSummary
	// Unless asked, ACM hides most key types and ACME certificates. It lists N2 certificates only by themselves.
	for _, hierarchies := range [][]types.RootHierarchyType{nil, types.RootHierarchyType("").Values()} {
		pages := sdk.NewListCertificatesPaginator(s.api, &sdk.ListCertificatesInput{
			Includes:                  &types.Filters{KeyTypes: types.KeyAlgorithm("").Values()},
			CertificateKeyPairOrigins: types.CertificateKeyPairOrigin("").Values(),
			RootHierarchyTypes:        hierarchies,
			MaxItems:                  aws.Int32(pageSize),
		})
		for pages.HasMorePages() {
			if err := await(ctx, s.lane.pages, c); err != nil {
				return nil, err
			}
			page, err := pages.NextPage(ctx)
			if err != nil {
				return nil, explain(c, err)
			}
			all = append(all, page.CertificateSummaryList...)
		}
	}
	return all, nil
}
