// Package request holds the controllers of CertificateRequests. They approve
// requests and close denied ones, and answer the rest through one Answerer.
//
// A request to cert-manager's issuers is certlet's only while it is standalone.
// One to a certlet issuer always is, and issuer-lib keeps its status.
package request
