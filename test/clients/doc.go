// Package clients tests that what certlet writes works in OpenSSL, Java, Node and Python,
// which refuse much that Go accepts. It keeps every version of a Secret and of an injected
// ConfigMap through a rotation, and then makes mutual-TLS handshakes from those files on
// loopback. The tests need those programs, so they have the build tag "clients" and a
// target of their own.
package clients
