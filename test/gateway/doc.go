// Package gateway tests Ingresses, Gateways and ListenerSets on real control planes, with
// Traefik as the gateway and cert-manager's controllers to compare with. Its tests have the
// build tag "gateway"; `make test-gateway` runs them.
package gateway
