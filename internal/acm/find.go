package acm

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/acm/types"

	"github.com/certlet/certlet/internal/importsource"
	"github.com/certlet/certlet/internal/problem"
)

// maxListed keeps a condition readable when a name has very many certificates.
const maxListed = 6

// find returns the ARN of the certificate for the source's domain name.
func (s *source) find(ctx context.Context) (string, error) {
	all, err := s.list(ctx)
	if err != nil {
		return "", err
	}
	matches := map[string]types.CertificateSummary{}
	for _, c := range all {
		if lists(c, s.domainName) {
			matches[aws.ToString(c.CertificateArn)] = c
		}
	}
	return choose(matches, s.domainName, s.region)
}

// lists compares names literally: a wildcard certificate is found by its wildcard, never by a name under it.
func lists(c types.CertificateSummary, name string) bool {
	equal := func(other string) bool { return strings.EqualFold(other, name) }
	return equal(aws.ToString(c.DomainName)) || slices.ContainsFunc(c.SubjectAlternativeNameSummaries, equal)
}

// choose picks among the certificates for one name, by ARN. Those that are not issued
// and exportable do not compete, since a name often has an expired certificate beside
// its current one. It never guesses between two that can.
func choose(matches map[string]types.CertificateSummary, name, region string) (string, error) {
	arns := slices.Sorted(maps.Keys(matches))
	eligible := slices.DeleteFunc(slices.Clone(arns), func(arn string) bool { return obstacle(matches[arn]) != "" })
	switch {
	case len(arns) == 0:
		return "", problem.New(importsource.NotFound,
			"No certificate in %s lists %s. Check domainName (a wildcard is written *.example.com) and region; for another account, set roleARN.", region, name)
	case len(eligible) == 1:
		return eligible[0], nil
	case len(arns) == 1:
		return arns[0], nil // describing it tells what is wrong with it
	case len(eligible) > 1:
		arns = eligible
	}

	var listed []string
	for _, arn := range arns[:min(len(arns), maxListed)] {
		if why := obstacle(matches[arn]); why != "" {
			arn += " (" + why + ")"
		}
		listed = append(listed, oneLine(arn))
	}
	if len(arns) > maxListed {
		listed = append(listed, fmt.Sprintf("and %d more", len(arns)-maxListed))
	}
	return "", problem.New(importsource.SeveralMatches,
		"%d certificates in %s list %s; wanted one that is issued and exportable: %s. Set arn in place of domainName and region.",
		len(arns), region, name, strings.Join(listed, ", "))
}

// obstacle says in a word why a listed certificate cannot be used for an import, or
// returns "".
func obstacle(c types.CertificateSummary) string {
	switch {
	case whyNotExportable(c.Type, c.CertificateKeyPairOrigin, c.ExportOption) != "":
		return "not exportable"
	case c.Status != types.CertificateStatusIssued:
		return string(c.Status)
	default:
		return ""
	}
}
