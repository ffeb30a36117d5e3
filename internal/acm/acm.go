// Package acm reads certificates from AWS Certificate Manager, as an
// importsource.Store.
//
// It changes nothing in AWS: the api interface lists every call that it makes to ACM. The endpoint is the SDK's own
// for the region, unless the controller's environment sets another.
package acm

import (
	"context"
	"crypto"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/acm"
	"github.com/aws/aws-sdk-go-v2/service/acm/types"

	"github.com/certlet/certlet/internal/importsource"
	"github.com/certlet/certlet/internal/problem"
)

// api is the part of ACM that certlet uses.
type api interface {
	ListCertificates(context.Context, *sdk.ListCertificatesInput, ...func(*sdk.Options)) (*sdk.ListCertificatesOutput, error)
	DescribeCertificate(context.Context, *sdk.DescribeCertificateInput, ...func(*sdk.Options)) (*sdk.DescribeCertificateOutput, error)
	GetCertificate(context.Context, *sdk.GetCertificateInput, ...func(*sdk.Options)) (*sdk.GetCertificateOutput, error)
	ExportCertificate(context.Context, *sdk.ExportCertificateInput, ...func(*sdk.Options)) (*sdk.ExportCertificateOutput, error)
}

// source is one certificate in ACM, named by arn or else by domainName.
type source struct {
	api        api
	region     string
	arn        string
	domainName string
	lane       *lane
	listing    *listing
}

// Current implements importsource.Source.
func (s *source) Current(ctx context.Context) (importsource.Published, error) {
	arn := s.arn
	if arn == "" {
		var err error
		if arn, err = s.find(ctx); err != nil {
			return importsource.Published{}, err
		}
	}
	describe := call{actionDescribe, arn, s.region}
	if err := await(ctx, s.lane.reads, describe); err != nil {
		return importsource.Published{}, err
	}
	described, err := s.api.DescribeCertificate(ctx, &sdk.DescribeCertificateInput{CertificateArn: &arn})
	if err != nil {
		return importsource.Published{}, explain(describe, err)
	}
	if err := usable(arn, described.Certificate); err != nil {
		return importsource.Published{}, err
	}
	got, err := s.api.GetCertificate(ctx, &sdk.GetCertificateInput{CertificateArn: &arn})
	if err != nil {
		return importsource.Published{}, explain(call{actionGet, arn, s.region}, err)
	}
	return s.published(arn, got.Certificate, got.CertificateChain), nil
}

// Export implements importsource.Source.
func (s *source) Export(ctx context.Context, arn string) (importsource.Published, crypto.Signer, error) {
	passphrase := newPassphrase()
	exported, err := s.api.ExportCertificate(ctx, &sdk.ExportCertificateInput{CertificateArn: &arn, Passphrase: passphrase},
		// A call whose answer was lost may still have been billed. So the SDK does not
		// retry; the import controller does, and logs each attempt.
		func(o *sdk.Options) { o.Retryer = aws.NopRetryer{} })
	if err != nil {
		return importsource.Published{}, nil, explain(call{actionExport, arn, s.region}, err)
	}
	key, err := decryptKey([]byte(aws.ToString(exported.PrivateKey)), passphrase)
	if err != nil {
		return importsource.Published{}, nil, problem.New(importsource.MalformedKey,
			"ACM exported a key for %s that cannot be read (%v); wanted encrypted PKCS #8. Check any proxy between certlet and AWS, or renew the certificate in ACM.", arn, err)
	}
	return s.published(arn, exported.Certificate, exported.CertificateChain), key, nil
}

func (s *source) published(arn string, leaf, chain *string) importsource.Published {
	return importsource.Published{ID: arn, Leaf: []byte(aws.ToString(leaf)), Chain: []byte(aws.ToString(chain)), Name: s.domainName}
}

// usable says why a certificate cannot be used for an import, if so. What can never
// change comes first, so that nobody waits for the validation of a certificate that will
// not be exportable.
func usable(arn string, c *types.CertificateDetail) error {
	if c == nil {
		return problem.New(importsource.SourceError, "ACM's description of %s is empty. Check any proxy between certlet and AWS.", arn)
	}
	export := types.CertificateExportDisabled
	if c.Options != nil && c.Options.Export != "" {
		export = c.Options.Export
	}
	if why := whyNotExportable(c.Type, c.CertificateKeyPairOrigin, export); why != "" {
		return notExportable(arn, why)
	}
	switch c.Status {
	case types.CertificateStatusIssued:
		return nil
	case types.CertificateStatusPendingValidation:
		return problem.New(importsource.NotIssued, "%s is PENDING_VALIDATION; wanted ISSUED. Complete its domain validation in ACM, and certlet will pick it up.", arn)
	case types.CertificateStatusExpired:
		return problem.New(importsource.Expired, "%s expired at %s. Renew it in ACM, or name another certificate.", arn, aws.ToTime(c.NotAfter).UTC().Format(time.RFC3339))
	case types.CertificateStatusRevoked:
		return problem.New(importsource.Revoked, "%s is revoked. Request a new certificate in ACM and name that one.", arn)
	default:
		return problem.New(importsource.NotIssued, "%s is %s; wanted ISSUED. Request a new certificate in ACM and name that one.", arn, oneLine(string(c.Status)))
	}
}

// whyNotExportable returns "" unless ACM is known to keep the key to itself. export is empty if it is not known.
func whyNotExportable(kind types.CertificateType, origin types.CertificateKeyPairOrigin, export types.CertificateExport) string {
	switch {
	case kind == types.CertificateTypeImported:
		return "it was imported into ACM"
	case origin == types.CertificateKeyPairOriginAcme:
		return "its key is with the ACME client that ordered it"
	case kind != types.CertificateTypePrivate && export == types.CertificateExportDisabled:
		return "it was requested without export enabled"
	default:
		return ""
	}
}

func notExportable(arn, why string) error {
	return problem.New(importsource.NotExportable,
		"%s cannot be exported: %s. Name a private certificate, or request a public one with --options Export=ENABLED.", arn, why)
}
