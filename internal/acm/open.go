package acm

import (
	"cmp"
	"context"
	"crypto/fips140"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	sdk "github.com/aws/aws-sdk-go-v2/service/acm"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	corev1 "k8s.io/api/core/v1"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/importsource"
	"github.com/certlet/certlet/internal/pki"
	"github.com/certlet/certlet/internal/problem"
)

// The keys of a credentials Secret. Nothing else in it is read.
const (
	keyAccessKeyID     = "AWS_ACCESS_KEY_ID"
	keySecretAccessKey = "AWS_SECRET_ACCESS_KEY"
	keySessionToken    = "AWS_SESSION_TOKEN"
)

const (
	sessionName = "certlet"
	// idleTimeout closes a poll's connections soon after it, since the next poll has a client of its own.
	idleTimeout = 5 * time.Second
)

// The SDK pastes the region into a host name and takes any run of DNS labels for one. That would let "s3" or
// "s3-us-west-2" send signed requests to somebody's bucket, so only what is shaped like a region passes.
var regionPattern = regexp.MustCompile(`^([a-z]{2}|eusc)(-[a-z]+){1,2}-[0-9]{1,2}$`)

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
		role, err := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), spec.RoleARN, func(o *stscreds.AssumeRoleOptions) {
			o.RoleSessionName = sessionName
			// No import can choose the external ID, so a role's trust policy can restrict the
			// role to one namespace, even if several share an AWS identity.
			o.ExternalID = aws.String("certlet:" + imp.Namespace)
		}).Retrieve(ctx)
		if err != nil {
			return nil, explain(call{actionAssumeRole, spec.RoleARN, region}, err)
		}
		cfg.Credentials = credentials.StaticCredentialsProvider{Value: role}
	}
	opened := &source{api: sdk.NewFromConfig(cfg), region: region, arn: spec.ARN, domainName: spec.DomainName}
	s.mu.Lock()
	defer s.mu.Unlock()
	opened.lane, opened.listing = s.paceOf(imp, callerOf(spec, region, secret), s.now())
	return opened, nil
}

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

// configure returns a configuration with the Secret's credentials, or with the controller's own if secret is nil.
func configure(ctx context.Context, region string, secret *corev1.Secret) (aws.Config, error) {
	options := []func(*config.LoadOptions) error{
		config.WithRegion(region),
		config.WithLogger(logging.Nop{}),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) { t.IdleConnTimeout = idleTimeout })),
		// The default name is the time, which a denial would repeat and so change the status at every retry.
		config.WithWebIdentityRoleCredentialOptions(func(o *stscreds.WebIdentityRoleOptions) {
			o.RoleSessionName = cmp.Or(o.RoleSessionName, sessionName)
		}),
	}
	if secret != nil {
		keys, err := keysIn(secret)
		if err != nil {
			return aws.Config{}, err
		}
		options = append(options, config.WithCredentialsProvider(credentials.StaticCredentialsProvider{Value: keys}))
	}
	cfg, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return aws.Config{}, problem.New(importsource.SourceError, "The controller's AWS settings do not load: %s. Correct the AWS_ variables of its Deployment.", oneLine(err.Error()))
	}
	if _, err := cfg.Credentials.Retrieve(ctx); err != nil {
		return aws.Config{}, explainIdentity(region, err)
	}
	return cfg, nil
}

// explainIdentity says why the controller's own identity gave no credentials.
func explainIdentity(region string, err error) error {
	found := "none was found"
	if op, ok := errors.AsType[*smithy.OperationError](err); ok && op.Service() == sts.ServiceID {
		fault := problem.From(explain(call{"sts:" + op.Operation(), "the controller's role", region}, err))
		if fault.Reason == importsource.Unreachable || fault.Reason == importsource.Throttled {
			return fault
		}
	}
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		found = "AWS answered " + oneLine(answer.ErrorCode())
	}
	return problem.New(importsource.InvalidCredentials,
		"The controller has no AWS identity of its own: %s. Give its ServiceAccount a role (IRSA or Pod Identity), or set credentialsSecretRef.", found)
}

// keysIn reads a credentials Secret. Space around a value is dropped, since a file's last newline often ends up there.
func keysIn(secret *corev1.Secret) (aws.Credentials, error) {
	var keys aws.Credentials
	for _, field := range []struct {
		key   string
		value *string
	}{{keyAccessKeyID, &keys.AccessKeyID}, {keySecretAccessKey, &keys.SecretAccessKey}, {keySessionToken, &keys.SessionToken}} {
		*field.value = strings.TrimSpace(string(secret.Data[field.key]))
		if *field.value == "" && field.key != keySessionToken {
			return aws.Credentials{}, problem.New(importsource.InvalidCredentials, "Secret %q has no %s. Give it %s, %s and, for temporary credentials, %s.",
				secret.Name, field.key, keyAccessKeyID, keySecretAccessKey, keySessionToken)
		}
		if strings.ContainsFunc(*field.value, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return aws.Credentials{}, problem.New(importsource.InvalidCredentials,
				"%s in Secret %q holds a space or a character that is not printable ASCII. Store the value alone, as AWS gave it.", field.key, secret.Name)
		}
	}
	return keys, nil
}
