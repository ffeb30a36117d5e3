package mode

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The names by which cert-manager is known. No setting of its chart changes them.
const (
	// WebhookName is the name of the entry in its webhook configurations.
	WebhookName = "webhook.cert-manager.io"
	// ControllerLease is the Lease that its controller holds.
	ControllerLease = "cert-manager-controller"
	// InjectorLease is the Lease that its cainjector holds.
	InjectorLease = "cert-manager-cainjector-leader-election"
)

// Presence is what there is of cert-manager in a cluster at one instant.
type Presence struct {
	// Webhooks names, in order, the ValidatingWebhookConfigurations that hold
	// cert-manager's webhook.
	Webhooks []string
	// Controller and Injector tell whose Lease is live.
	Controller, Injector bool
}

// Installed reports whether Certificates are cert-manager's to issue.
// cainjector alone does not count: it issues nothing.
func (p Presence) Installed() bool { return p.Controller || len(p.Webhooks) > 0 }

// Leftover reports whether cert-manager's webhook is there without its
// controller. That is also how cert-manager looks while it starts, and when it
// keeps its Lease elsewhere or has none.
func (p Presence) Leftover() bool { return !p.Controller && len(p.Webhooks) > 0 }

// RemoveCommand is the command that removes the webhook. It covers the mutating
// configuration, to which cert-manager gives the same name.
func (p Presence) RemoveCommand() string {
	return "kubectl delete --ignore-not-found validatingwebhookconfiguration,mutatingwebhookconfiguration " +
		strings.Join(p.Webhooks, " ")
}

// Detect looks for cert-manager once. The reader should not be a cache: certlet
// may read only the two Leases, by name.
func Detect(ctx context.Context, reader client.Reader, leaseNamespaces []string, now time.Time) (Presence, error) {
	var configurations admissionv1.ValidatingWebhookConfigurationList
	if err := reader.List(ctx, &configurations); err != nil {
		return Presence{}, fmt.Errorf("looking for cert-manager's webhook: %w", err)
	}
	var seen evidence
	for i := range configurations.Items {
		seen.addConfiguration(&configurations.Items[i])
	}
	for _, key := range leaseKeys(leaseNamespaces) {
		var lease coordinationv1.Lease
		if err := reader.Get(ctx, key, &lease); client.IgnoreNotFound(err) != nil {
			return Presence{}, fmt.Errorf("looking for cert-manager's Lease %s: %w", key, err)
		}
		seen.addLease(key.Name, termOf(&lease).end)
	}
	return seen.at(now), nil
}

func leaseKeys(namespaces []string) []client.ObjectKey {
	var keys []client.ObjectKey
	for _, namespace := range slices.Compact(slices.Sorted(slices.Values(namespaces))) {
		for _, name := range []string{ControllerLease, InjectorLease} {
			keys = append(keys, client.ObjectKey{Namespace: namespace, Name: name})
		}
	}
	return keys
}

// evidence is what has been seen of cert-manager. Whether a Lease is live depends on the
// time, so the method at turns it into a Presence.
type evidence struct {
	webhooks                       []string
	controllerUntil, injectorUntil time.Time
}

func (e *evidence) addConfiguration(configuration *admissionv1.ValidatingWebhookConfiguration) {
	if slices.ContainsFunc(configuration.Webhooks, isCertManagers) {
		e.webhooks = append(e.webhooks, configuration.Name)
		slices.Sort(e.webhooks)
	}
}

func isCertManagers(webhook admissionv1.ValidatingWebhook) bool { return webhook.Name == WebhookName }

func (e *evidence) addLease(name string, end time.Time) {
	until := &e.controllerUntil
	if name == InjectorLease {
		until = &e.injectorUntil
	}
	if end.After(*until) {
		*until = end
	}
}

func (e *evidence) at(now time.Time) Presence {
	return Presence{
		Webhooks:   e.webhooks,
		Controller: now.Before(e.controllerUntil),
		Injector:   now.Before(e.injectorUntil),
	}
}

// term is the time for which a Lease is held. The zero term is that of a Lease
// that nobody holds.
type term struct {
	renewed time.Time // by the holder's clock
	end     time.Time
}

func termOf(lease *coordinationv1.Lease) term {
	spec := lease.Spec
	if ptr.Deref(spec.HolderIdentity, "") == "" || spec.RenewTime == nil {
		return term{}
	}
	length := time.Duration(ptr.Deref(spec.LeaseDurationSeconds, 0)) * time.Second
	return term{renewed: spec.RenewTime.Time, end: spec.RenewTime.Add(length)}
}

// observe returns the term after the Lease was seen at now, with its end on our clock.
// The holder's clock may be off, so a renewal that we witnessed counts from now, and
// none counts from the future.
func (t term) observe(lease *coordinationv1.Lease, now time.Time) term {
	next := termOf(lease)
	if next.renewed.Equal(t.renewed) {
		return t
	}
	witnessed := !t.renewed.IsZero() && next.renewed.After(t.renewed)
	if witnessed || next.renewed.After(now) {
		next.end = now.Add(next.end.Sub(next.renewed))
	}
	return next
}
