package acm

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	corev1 "k8s.io/api/core/v1"

	"github.com/certlet/certlet/internal/importsource"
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

// assumeRole returns the role's credentials, for an import in namespace.
func assumeRole(ctx context.Context, cfg aws.Config, roleARN, namespace string) (aws.CredentialsProvider, error) {
	role, err := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), roleARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName = sessionName
		// No import can choose the external ID, so a role's trust policy can restrict the
		// role to one namespace, even if several share an AWS identity.
		o.ExternalID = aws.String("certlet:" + namespace)
	}).Retrieve(ctx)
	if err != nil {
		return nil, explain(call{actionAssumeRole, roleARN, cfg.Region}, err)
	}
	return credentials.StaticCredentialsProvider{Value: role}, nil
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
