// Package request does cert-manager's part for CertificateRequests while
// certlet is standalone: it approves them, closes denied ones, and signs those
// to selfSigned and ca issuers. Package authority signs for certlet's own.
package request
