package main

import (
	"context"
	"fmt"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

// A fleet is many Certificates under one CA, in a namespace of their own.
type fleet struct {
	namespace string
	issuer    cmmeta.IssuerReference
	// distrust is the command that replaces the CA's root and distrusts the old one.
	distrust []string
}

func leafName(i int) string { return fmt.Sprint("service-", i) }

func (f fleet) leaf(i int) client.Object {
	crt := harness.NewCertificate(f.namespace, leafName(i))
	crt.Spec.IssuerRef = f.issuer
	return crt
}

// underSecret is under a ca Issuer whose Secret is made by hand. It has no command to distrust with.
func (s *stage) underSecret(t harness.T) fleet {
	f := fleet{namespace: s.Namespace(t), issuer: cmmeta.IssuerReference{Name: harness.IssuerName}}
	s.CreateCAIssuer(t, f.namespace, harness.NewCA(t, "bench", year))
	return f
}

const rootCertificate = `
{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: self-signed}, spec: {selfSigned: {}}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: root}
spec: {secretName: root, isCA: true, commonName: bench, duration: 8760h, privateKey: {algorithm: ECDSA}, issuerRef: {name: self-signed}}
---
{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: root}, spec: {ca: {secretName: root}}}
`

// underCertificate is under a ca Issuer whose root is a Certificate.
func (s *stage) underCertificate(t harness.T) fleet {
	namespace := s.Namespace(t)
	s.Apply(t, namespace, rootCertificate)
	s.WaitReady(t, namespace, "root")
	return fleet{namespace, cmmeta.IssuerReference{Name: "root"}, []string{"renew", "root", "--distrust", "--namespace", namespace}}
}

// underCertletIssuer is under a CertletClusterIssuer.
func (s *stage) underCertletIssuer(t harness.T) fleet {
	namespace := s.Namespace(t)
	s.Create(t, &certletv1.CertletClusterIssuer{ObjectMeta: metav1.ObjectMeta{Name: namespace}})
	harness.Await(t, s.Cluster, "", namespace, func(issuer *certletv1.CertletClusterIssuer) error {
		_, err := harness.ParseCertificates(issuer.Status.CABundle)
		return err
	})
	ref := cmmeta.IssuerReference{Group: certletv1.Group, Kind: certletv1.ClusterIssuerKind, Name: namespace}
	return fleet{namespace, ref, []string{"rotate", namespace, "--distrust"}}
}

// An issuance is the cost of making many Certificates Ready.
type issuance struct {
	started                  time.Time
	took, cpu, apiServersCPU time.Duration
}

// issue times count Certificates from the first create until all are Ready, and
// returns once the work that follows is done too.
func (s *stage) issue(t harness.T, f fleet, count int) issuance {
	wait := watchFor(t, s, count, &cmapi.CertificateList{}, func(crt *cmapi.Certificate) bool {
		return crt.Spec.IssuerRef == f.issuer && harness.Ready(crt) == nil
	}, client.InNamespace(f.namespace))

	own, server := cpuTime(t, s.processes...), cpuTime(t, s.APIServer())
	done := issuance{started: time.Now()}
	s.createAll(t, count, f.leaf)
	wait()
	done.took = time.Since(done.started)
	done.cpu, done.apiServersCPU = cpuTime(t, s.processes...)-own, cpuTime(t, s.APIServer())-server
	s.awaitQuiet(t)
	return done
}

// watchLimit ends a run whose work is never done.
const watchLimit = 30 * time.Minute

// watchFor starts a watch, and returns a function that waits until count objects have been seen
// to be done. Lists would take CPU from what is measured.
func watchFor[O client.Object](t harness.T, s *stage, count int, kind client.ObjectList, done func(O) bool, where ...client.ListOption) (wait func()) {
	ctx, cancel := context.WithTimeout(context.Background(), watchLimit)
	t.Cleanup(cancel)
	seen := map[client.ObjectKey]bool{}
	watch := func() error {
		for len(seen) < count { // the API server may end a watch; the next starts with the current state
			watcher, err := s.Client.Watch(ctx, kind, where...)
			if err != nil {
				return fmt.Errorf("with %d of %d in the %T done: %w", len(seen), count, kind, err)
			}
			for event := range watcher.ResultChan() {
				if obj, ok := event.Object.(O); ok && done(obj) {
					seen[client.ObjectKeyFromObject(obj)] = true
				}
				if len(seen) == count {
					watcher.Stop()
				}
			}
		}
		return nil
	}
	result := make(chan error, 1)
	go func() { result <- watch() }()
	return func() { harness.Must(t, <-result) }
}
