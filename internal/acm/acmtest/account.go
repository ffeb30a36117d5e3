package acmtest

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/acm/types"
	"golang.org/x/time/rate"
)

// Region is where every certificate of the fake is.
const Region = "eu-west-1"

// The operations that the fake serves. Any other fails the test.
const (
	List        = "ListCertificates"
	Describe    = "DescribeCertificate"
	Get         = "GetCertificate"
	Export      = "ExportCertificate"
	AssumeRole  = "AssumeRole"
	WebIdentity = "AssumeRoleWithWebIdentity"
)

// Certificate is an entry in ACM. With only Issued set, it is private and issued.
type Certificate struct {
	*Issued
	Status    types.CertificateStatus
	Type      types.CertificateType
	Export    types.CertificateExport
	Origin    types.CertificateKeyPairOrigin
	Hierarchy types.RootHierarchyType
	// Damage, if set, spoils the key of each export.
	Damage func(*Envelope)
}

// Fault is what an operation does in place of answering.
type Fault struct {
	Status        int
	Code, Message string
	// Hang keeps the request open until the caller gives up or the fault is replaced.
	Hang bool
}

// Throttling is ACM's answer to a request beyond the quota.
var Throttling = Fault{Status: http.StatusBadRequest, Code: "ThrottlingException", Message: "Rate exceeded"}

// Call is a request that the fake received.
type Call struct {
	Operation, Region string
	// ExternalID is that of an AssumeRole, and Passphrase that of an export.
	ExternalID, Passphrase string
}

// Account is an AWS account: a pair of keys, a role, and the certificates that both can see.
type Account struct {
	AccessKeyID, SecretAccessKey, RoleARN string

	id           string
	mu           sync.Mutex
	arns         []string
	certificates map[string]Certificate
	faults       map[string]Fault
	calls        []Call
	pageSize     int
	quotas       map[string]*rate.Limiter
	overQuota    int
}

// Credentials returns the data of a credentials Secret for the account.
func (a *Account) Credentials() map[string][]byte {
	return map[string][]byte{"AWS_ACCESS_KEY_ID": []byte(a.AccessKeyID), "AWS_SECRET_ACCESS_KEY": []byte(a.SecretAccessKey)}
}

// NewARN returns an ARN in the account that names nothing yet.
func (a *Account) NewARN() string {
	return fmt.Sprintf("arn:aws:acm:%s:%s:certificate/%s", Region, a.id, rand.Text())
}

// Add stores a certificate and returns its ARN.
func (a *Account) Add(c Certificate) string {
	arn := a.NewARN()
	a.Put(arn, c)
	return arn
}

// Put stores a certificate under an ARN, as a renewal does. The zero Certificate deletes it.
func (a *Account) Put(arn string, c Certificate) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.arns = slices.DeleteFunc(a.arns, func(other string) bool { return other == arn })
	delete(a.certificates, arn)
	if c.Issued == nil {
		return
	}
	if c.Status == "" {
		c.Status = types.CertificateStatusIssued
	}
	if c.Type == "" {
		c.Type = types.CertificateTypePrivate
	}
	if c.Export == "" {
		c.Export = types.CertificateExportDisabled
	}
	a.arns, a.certificates[arn] = append(a.arns, arn), c
}

// Fail makes an operation fail from now on. The zero Fault mends it.
func (a *Account) Fail(operation string, fault Fault) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.faults[operation] = fault
}

// FullPages makes listings come in pages as large as ACM's.
func (a *Account) FullPages() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pageSize = 1000
}

// Limit throttles an operation beyond so many requests a second.
func (a *Account) Limit(operation string, perSecond int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.quotas[operation] = rate.NewLimiter(rate.Limit(perSecond), perSecond)
}

// OverQuota is the number of requests that a Limit has refused.
func (a *Account) OverQuota() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.overQuota
}

// Calls returns the account's requests for one operation, failed ones included.
func (a *Account) Calls(operation string) []Call {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(a.calls), func(c Call) bool { return c.Operation != operation })
}

// Count is the number of Calls.
func (a *Account) Count(operation string) int { return len(a.Calls(operation)) }

// admit records a call, and reports whether it is within the quota.
func (a *Account) admit(call Call) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.calls = append(a.calls, call)
	if quota := a.quotas[call.Operation]; quota != nil && !quota.Allow() {
		a.overQuota++
		return false
	}
	return true
}

func (a *Account) fault(operation string) Fault {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.faults[operation]
}
