package main

import (
	"errors"
	"fmt"
	"sync"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/certlet/certlet/internal/certstatus"
	"github.com/certlet/certlet/test/harness"
)

const (
	// callPause separates one admission call from the next.
	callPause = 5 * time.Millisecond
	// A root is replaced expiryNotice before its end, and calls go on for expiryAftermath past it.
	expiryNotice    = 35 * time.Second
	expiryAftermath = 5 * time.Second
)

// An operator is a webhook server with the manifests that kubebuilder gives it.
type operator struct {
	*harness.Webhook
	stage       *stage
	annotations map[string]string
}

func (s *stage) newOperator(t harness.T, lag time.Duration) operator {
	namespace := s.Namespace(t)
	webhook := s.StartWebhook(t, harness.WebhookOptions{Namespace: namespace, Secret: "webhook", Lag: lag, CountLostUpdates: true})
	return operator{webhook, s, map[string]string{cmapi.WantInjectAnnotation: namespace + "/webhook"}}
}

func (o operator) deploySelfSigned(t harness.T) {
	issuer := &cmapi.Issuer{ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: harness.IssuerName}}
	issuer.Spec.SelfSigned = &cmapi.SelfSignedIssuer{}
	o.stage.Create(t, issuer)
	o.deploy(t)
}

func (o operator) deploy(t harness.T) {
	crt := harness.NewCertificate(o.Namespace, "webhook")
	crt.Spec.PrivateKey = nil // the default, RSA-2048
	o.stage.Create(t, crt)
	o.Register(t, o.annotations)
}

// measureAnswers times operators, one after another, from their first manifest
// until the API server has had an answer from their webhook.
func (s *stage) measureAnswers(t harness.T) {
	var times []sample
	for range s.answers {
		scoped(t, func(t harness.T) {
			o := s.newOperator(t, 0)
			started := time.Now()
			o.deploySelfSigned(t)
			for err := o.Call(); err != nil; err = o.Call() { // Eventually's pauses are too coarse
				if time.Since(started) > harness.Patience {
					t.Fatalf("the webhook never answered: %v", err)
				}
				time.Sleep(callPause)
			}
			times = append(times, sample{value: float64(time.Since(started)) / float64(time.Millisecond)})
			s.WaitReady(t, o.Namespace, "webhook")
		})
	}
	s.contender.record(t, firstAnswer, median(times))
	s.awaitQuiet(t)
}

// measureCalls counts the admission calls that fail while a webhook's TLS
// changes. The cases run side by side, since they mostly wait.
func (s *stage) measureCalls(t harness.T) {
	cases := []struct {
		id    figureID
		run   func(harness.T) harness.Tally
		tally harness.Tally
	}{
		{id: renewalCalls, run: func(t harness.T) harness.Tally { return s.inRounds(t, 0, operator.renew) }},
		{id: laggingCalls, run: func(t harness.T) harness.Tally { return s.inRounds(t, time.Second, operator.renew) }},
		{id: replacementCalls, run: func(t harness.T) harness.Tally { return s.inRounds(t, 0, operator.replaceConfiguration) }},
		{id: expiryCalls, run: s.replaceExpiringRoot},
	}
	var running sync.WaitGroup
	for i := range cases {
		running.Go(func() { cases[i].tally = cases[i].run(t) })
	}
	running.Wait()
	if t.Failed() {
		t.Fatalf("the calls workload did not finish")
	}
	for _, c := range cases {
		s.contender.record(t, c.id, sample{value: float64(c.tally.Failures), of: c.tally.Calls})
	}
}

func (s *stage) inRounds(t harness.T, lag time.Duration, round func(operator, harness.T)) harness.Tally {
	o := s.newOperator(t, lag)
	o.deploySelfSigned(t)
	calls := harness.KeepCalling(t, callPause, o.Call)
	for range s.rounds {
		round(o, t)
		harness.Eventually(t, "the webhook to answer again", o.Call)
		calls.WaitCalls(t, 10)
	}
	return calls.Stop()
}

// renew asks as `cmctl renew` does, and waits until the new certificate is served.
func (o operator) renew(t harness.T) {
	old := harness.Leaf(t, o.stage.WaitReady(t, o.Namespace, "webhook"))
	harness.UpdateStatus(t, o.stage.Cluster, o.Namespace, "webhook", func(crt *cmapi.Certificate) {
		certstatus.AskForIssuance(crt, "ManuallyTriggered", "The benchmark asked", time.Now())
	})
	harness.Eventually(t, "the new certificate to be served", func() error {
		served, err := o.Served()
		if err == nil && served.Equal(old) {
			return errors.New("the old one still is")
		}
		return err
	})
}

// replaceConfiguration does what `kubectl replace` does, with no caBundle.
func (o operator) replaceConfiguration(t harness.T) {
	c, name := o.stage.Cluster, o.ConfigurationName()
	harness.Update(t, c, "", name, func(live *admissionv1.ValidatingWebhookConfiguration) {
		live.Webhooks = o.Configuration(nil).Webhooks
	})
	harness.Await(t, c, "", name, func(live *admissionv1.ValidatingWebhookConfiguration) error {
		if len(live.Webhooks[0].ClientConfig.CABundle) == 0 {
			return fmt.Errorf("%s has no caBundle", name)
		}
		return nil
	})
}

func (s *stage) replaceExpiringRoot(t harness.T) harness.Tally {
	o := s.newOperator(t, 0)
	root := harness.NewCA(t, "old", expiryNotice+5*time.Second)
	s.CreateCAIssuer(t, o.Namespace, root)
	o.deploy(t)
	calls := harness.KeepCalling(t, 10*callPause, o.Call)

	time.Sleep(time.Until(root.Certificate.NotAfter) - expiryNotice)
	s.ReplaceCA(t, o.Namespace, harness.NewCA(t, "new", year))
	time.Sleep(time.Until(root.Certificate.NotAfter) + expiryAftermath)
	return calls.Stop()
}
