package acmtest

import (
	"cmp"
	"crypto/rsa"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/acm/types"
)

// tinyPage is an account's page size, whatever the caller asks for, so that every search has to follow NextToken.
const tinyPage = 2

// request holds the fields of every ACM request that the fake serves.
type request struct {
	CertificateArn            string
	Passphrase                []byte
	NextToken                 string
	Includes                  struct{ KeyTypes []types.KeyAlgorithm }
	CertificateKeyPairOrigins []types.CertificateKeyPairOrigin
	RootHierarchyTypes        []types.RootHierarchyType
}

// description serves as both a CertificateSummary and a CertificateDetail.
type description struct {
	CertificateArn, DomainName      string
	SubjectAlternativeNameSummaries []string
	Status                          types.CertificateStatus
	Type                            types.CertificateType
	CertificateKeyPairOrigin        types.CertificateKeyPairOrigin `json:",omitempty"`
	ExportOption                    types.CertificateExport
	Options                         struct{ Export types.CertificateExport }
	NotAfter                        int64
}

type page struct {
	CertificateSummaryList []description
	NextToken              string `json:",omitempty"`
}

type material struct {
	Certificate, CertificateChain string
	PrivateKey                    string `json:",omitempty"`
}

func (c Certificate) describe(arn string) description {
	d := description{
		CertificateArn: arn, DomainName: c.Certificate.Subject.CommonName, SubjectAlternativeNameSummaries: c.Certificate.DNSNames,
		Status: c.Status, Type: c.Type, CertificateKeyPairOrigin: c.Origin, ExportOption: c.Export, NotAfter: c.Certificate.NotAfter.Unix(),
	}
	d.Options.Export = c.Export
	return d
}

// listedFor applies ACM's filters, whose defaults hide a good deal.
func (c Certificate) listedFor(in request) bool {
	algorithm := types.KeyAlgorithmEcPrime256v1
	if key, ok := c.Certificate.PublicKey.(*rsa.PublicKey); ok {
		algorithm = types.KeyAlgorithm(fmt.Sprintf("RSA_%d", key.N.BitLen()))
	}
	origin := cmp.Or(c.Origin, types.CertificateKeyPairOriginAwsManaged)
	return passes(in.Includes.KeyTypes, algorithm, algorithm == types.KeyAlgorithmRsa2048) &&
		passes(in.CertificateKeyPairOrigins, origin, origin != types.CertificateKeyPairOriginAcme) &&
		passes(in.RootHierarchyTypes, c.Hierarchy, c.Hierarchy == "")
}

func passes[T comparable](filter []T, value T, byDefault bool) bool {
	return slices.Contains(filter, value) || len(filter) == 0 && byDefault
}

func (a *Account) list(in request) page {
	a.mu.Lock()
	defer a.mu.Unlock()
	var out page
	start, _ := strconv.Atoi(in.NextToken)
	for i := start; i < len(a.arns); i++ {
		if len(out.CertificateSummaryList) == a.pageSize {
			out.NextToken = strconv.Itoa(i)
			break
		}
		if c := a.certificates[a.arns[i]]; c.listedFor(in) {
			out.CertificateSummaryList = append(out.CertificateSummaryList, c.describe(a.arns[i]))
		}
	}
	return out
}

// serve answers the operations on one certificate.
func (a *Account) serve(w http.ResponseWriter, call Call, in request) {
	a.mu.Lock()
	c, found := a.certificates[in.CertificateArn]
	a.mu.Unlock()
	switch {
	case !found || call.Region != Region:
		refuseJSON(w, Fault{Status: http.StatusBadRequest, Code: "ResourceNotFoundException", Message: "Could not find certificate."})
	case call.Operation == Describe:
		answer(w, map[string]description{"Certificate": c.describe(in.CertificateArn)})
	case call.Operation == Get:
		answer(w, material{Certificate: string(c.PEM()), CertificateChain: string(c.ChainPEM())})
	case len(call.Passphrase) < 4 || len(call.Passphrase) > 128 || strings.ContainsAny(call.Passphrase, "#$%"):
		refuseJSON(w, Fault{Status: http.StatusBadRequest, Code: "ValidationException", Message: "The passphrase is not allowed."})
	default:
		envelope := Encrypt(c.Key, in.Passphrase)
		if c.Damage != nil {
			c.Damage(&envelope)
		}
		answer(w, material{Certificate: string(c.PEM()), CertificateChain: string(c.ChainPEM()), PrivateKey: string(envelope.PEM())})
	}
}
