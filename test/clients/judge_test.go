//go:build clients

package clients

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// A judge turns one scenario's moments into handshakes, and fails a test for those that end wrongly.
type judge struct {
	*lab
	volume
	dnsName    string
	selfSigned bool
	published  bool
}

// onConfigMap lists the peers that take their roots from the scenario's ConfigMap.
func (j judge) onConfigMap() []peer {
	if j.published {
		return append(slices.Clone(j.configMapPeers), j.publishedPeer)
	}
	return j.configMapPeers
}

// wantOwnAccepted checks each moment's certificate against the same moment's roots.
func (j judge) wantOwnAccepted(t *testing.T, moments []moment) {
	t.Helper()
	faults := faults{}
	for _, m := range moments {
		j.meet(t, faults, m, m)
	}
	faults.report(t)
}

// wantAccepted checks each of the certificates against each of the trusts.
func (j judge) wantAccepted(t *testing.T, certificates, trusts []moment) {
	t.Helper()
	faults := faults{}
	for _, certificate := range certificates {
		for _, trust := range trusts {
			j.meet(t, faults, certificate, trust)
		}
	}
	faults.report(t)
}

// meet has each peer call each of its group, itself included. Both ends present the one
// certificate, so a handshake tries it as a server's and as a client's.
func (j judge) meet(t *testing.T, faults faults, certificate, trust moment) {
	t.Helper()
	groups := [][]peer{j.onConfigMap()}
	if !j.selfSigned || bytes.Equal(certificate.secret.Data[corev1.TLSCertKey], trust.secret.Data[corev1.TLSCertKey]) {
		groups = append(groups, j.secretPeers)
	}
	for _, group := range groups {
		j.meetIn(t, faults, group, certificate, trust)
	}
}

func (j judge) meetIn(t *testing.T, faults faults, group []peer, certificate, trust moment) {
	t.Helper()
	for _, server := range group {
		for _, client := range group {
			got := j.run(t, handshake{j.mount(t, server, certificate, trust), j.mount(t, client, certificate, trust), j.dnsName})
			// When one end rejects, the other only hears of it.
			switch {
			case got.client.verdict == rejected:
				faults.add("%s as client rejected the server: %s", client, got.client.detail)
			case got.server.verdict == rejected:
				faults.add("%s as server rejected the client: %s", server, got.server.detail)
			case got.client.verdict != accepted || got.server.verdict != accepted:
				faults.add("%s as client of %s: the client %v, the server %v", client, server, got.client, got.server)
			}
		}
	}
}

// wantRejected wants each peer with the roots of trust to reject a certificate, as client and as server.
func (j judge) wantRejected(t *testing.T, certificate, trust moment) {
	t.Helper()
	// The stranger trusts its peer, so that only the peer has cause to reject.
	stranger := j.mount(t, j.presenter, certificate, trust)
	for _, p := range slices.Concat(j.secretPeers, j.onConfigMap()) {
		verifier := j.mount(t, p, trust, trust)
		if got := j.run(t, handshake{stranger, verifier, j.dnsName}); got.client.verdict != rejected {
			t.Errorf("%s as client did not reject the server: the client %v, the server %v", p, got.client, got.server)
		}
		if got := j.run(t, handshake{verifier, stranger, j.dnsName}); got.server.verdict != rejected {
			t.Errorf("%s as server did not reject the client: the client %v, the server %v", p, got.client, got.server)
		}
	}
}

// wantNameChecked wants each client to reject a trusted certificate that is for another name.
func (j judge) wantNameChecked(t *testing.T, m moment) {
	t.Helper()
	server := j.mount(t, j.presenter, m, m)
	for _, p := range slices.Concat(j.secretPeers, j.onConfigMap()) {
		if got := j.run(t, handshake{server, j.mount(t, p, m, m), "other-" + j.dnsName}); got.client.verdict != rejected {
			t.Errorf("%s did not reject a certificate for another name: %v", p, got.client)
		}
	}
}

// faults is a set of messages, since one bad file fails many handshakes in the same way.
type faults map[string]struct{}

func (f faults) add(format string, args ...any) { f[fmt.Sprintf(format, args...)] = struct{}{} }

func (f faults) report(t *testing.T) {
	t.Helper()
	for _, message := range slices.Sorted(maps.Keys(f)) {
		t.Error(message)
	}
}
