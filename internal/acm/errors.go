package acm

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"strings"
	"syscall"
	"unicode"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/certlet/certlet/internal/importsource"
	"github.com/certlet/certlet/internal/problem"
)

// The calls that certlet makes, by their names in IAM.
const (
	actionList       = "acm:ListCertificates"
	actionDescribe   = "acm:DescribeCertificate"
	actionGet        = "acm:GetCertificate"
	actionExport     = "acm:ExportCertificate"
	actionAssumeRole = "sts:AssumeRole"
)

// maxQuoted is the most characters of an answer from AWS that a message repeats.
const maxQuoted = 500

// call is one request to AWS.
type call struct {
	action, resource, region string
}

// explain turns the SDK's error into a Problem. It never uses the SDK's own text, whose request IDs and port numbers
// would rewrite the status at every retry.
func explain(c call, err error) error {
	code, said := "", ""
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		code, said = oneLine(answer.ErrorCode()), oneLine(answer.ErrorMessage())
	}
	status := 0
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && response.Response != nil && response.Response.Response != nil {
		status = response.HTTPStatusCode()
	}
	_, overQuota := retry.DefaultThrottleErrorCodes[code]

	switch {
	case code == "ResourceNotFoundException":
		return problem.New(importsource.NotFound,
			"ACM has no certificate %s for these credentials. Check the ARN; ACM looks only in the caller's account, so for another one set roleARN.", c.resource)
	case code == "InvalidArnException":
		return problem.New(importsource.InvalidSpec, "ACM does not accept %s as a certificate's ARN. Copy the ARN from ACM.", c.resource)
	case code == "RequestInProgressException":
		return problem.New(importsource.NotIssued, "ACM has not issued %s yet. Complete its domain validation in ACM, and certlet will pick it up.", c.resource)
	case code == "ValidationException" && c.action == actionExport:
		return notExportable(c.resource, "ACM says: "+said)
	case code == "AccessDenied" && c.action == actionAssumeRole:
		return problem.New(importsource.AccessDenied,
			"AWS denied %s on %s: %s. Allow it, and under EKS Pod Identity also sts:TagSession, in the caller's policy and in the role's trust policy.", c.action, c.resource, said)
	case code == "AccessDeniedException", code == "AccessDenied":
		return problem.New(importsource.AccessDenied, "AWS denied %s on %s: %s. Allow it in the caller's IAM policy.", c.action, c.resource, said)
	case rejectsCredentials(code):
		// Only the code: the text of a signature error repeats the request's headers, with the session token.
		return problem.New(importsource.InvalidCredentials,
			"AWS rejected the credentials (%s). Replace them, and check that the account has enabled %s and that the node's clock is right.", code, c.region)
	case overQuota, status == http.StatusTooManyRequests:
		return throttled(c)
	case status >= http.StatusInternalServerError:
		return problem.New(importsource.Unreachable, "AWS in %s answered %s with HTTP %d. If it lasts, check AWS's health and any proxy in between.", c.region, c.action, status)
	case status == 0, errors.Is(err, context.DeadlineExceeded):
		return problem.New(importsource.Unreachable,
			"Cannot reach AWS in %s for %s: %s. Check the region, and the controller's DNS, proxy and egress rules.", c.region, c.action, networkFault(err))
	case code == "":
		return problem.New(importsource.SourceError, "The answer to %s (HTTP %d) is not one of AWS's. Check any proxy between certlet and AWS.", c.action, status)
	default:
		return problem.New(importsource.SourceError, "AWS answered %s on %s with HTTP %d, %s: %s. Look the call up in CloudTrail.", c.action, c.resource, status, code, said)
	}
}

func throttled(c call) error {
	return problem.New(importsource.Throttled,
		"The account's quota for %s in %s is used up, and certlet is backing off. If it lasts, look for other callers, lengthen refreshInterval, and prefer arn to domainName.", c.action, c.region)
}

func rejectsCredentials(code string) bool {
	switch strings.TrimSuffix(code, "Exception") {
	case "UnrecognizedClient", "InvalidClientTokenId", "InvalidSignature", "SignatureDoesNotMatch", "IncompleteSignature",
		"MissingAuthenticationToken", "ExpiredToken", "RequestExpired":
		return true
	default:
		return false
	}
}

// networkFault says why a request got no answer, without addresses.
func networkFault(err error) string {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "its name does not resolve"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "its TLS certificate is not trusted"
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	if netErr, ok := errors.AsType[net.Error](err); errors.Is(err, context.DeadlineExceeded) || ok && netErr.Timeout() {
		return "no answer in time"
	}
	return "the connection failed"
}

// oneLine makes text from AWS fit for a condition: its first line, printable and short, without a final stop.
func oneLine(text string) string {
	text, _, _ = strings.Cut(text, "\n")
	printable := []rune(strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return -1
	}, text))
	return strings.TrimSuffix(string(printable[:min(len(printable), maxQuoted)]), ".")
}
