// Package rotation moves certificates from one root to another without a failed
// handshake. Certificates, certlet's issuers, imports, the answers to requests and the
// reissues beside cert-manager all take the same three steps:
//
//	Trust   the new root reaches every reader
//	Switch  the certificate is replaced by one under the new root
//	Retire  the old root goes when it expires, or soon if it is distrusted
//
// Advance is the state machine. It takes values and returns values: its caller
// describes a State, has package trust answer the state's Questions, and stores
// the Result. Only Report and Pacer have effects.
package rotation
