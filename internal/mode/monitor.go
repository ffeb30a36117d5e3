package mode

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/certlet/certlet/internal/kube"
)

// Reasons of the Warning Events on cert-manager's ValidatingWebhookConfiguration.
const (
	// reasonLeftoverWebhook means that the webhook has outlived its controller.
	reasonLeftoverWebhook = "LeftoverWebhook"
	// reasonSecondSigner means that cert-manager runs beside --mode=standalone.
	reasonSecondSigner = "SecondSigner"
)

// Monitor watches for cert-manager being installed or removed. It is a manager.Runnable,
// and its methods are safe for concurrent use.
type Monitor struct {
	options Options
	watcher *watcher
	events  kube.Recorder
	ready   chan struct{}

	mu        sync.RWMutex
	current   verdict
	listeners []func()
}

// New returns a Monitor that has not looked yet.
func New(config *rest.Config, options Options, events kube.Recorder) (*Monitor, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	watcher, err := newWatcher(config, options.LeaseNamespaces)
	if err != nil {
		return nil, err
	}
	return &Monitor{options: options, watcher: watcher, events: events, ready: make(chan struct{})}, nil
}

// Standalone reports whether certlet issues Certificates now. It is false
// before the first look.
func (m *Monitor) Standalone() bool { return m.verdict().standalone }

// Injecting reports whether certlet serves the cert-manager.io/inject-*
// annotations now. It is false before the first look.
func (m *Monitor) Injecting() bool { return m.verdict().injecting }

// Ready is closed after the first look.
func (m *Monitor) Ready() <-chan struct{} { return m.ready }

// OnChange has listener called after the first look, and after each change of
// Standalone or Injecting. It must not block: the next change waits for it.
func (m *Monitor) OnChange(listener func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.listeners = append(m.listeners, listener)
}

// NeedLeaderElection is false: a standby that becomes the leader must know how long
// cert-manager has been gone.
func (*Monitor) NeedLeaderElection() bool { return false }

// Start watches until ctx ends. Call it once.
func (m *Monitor) Start(ctx context.Context) error {
	if !m.watcher.start(ctx) {
		return nil
	}
	logger := log.FromContext(ctx).WithName("mode")
	for first := true; ; first = false {
		var recheck <-chan time.Time
		if at := m.look(logger, first); !at.IsZero() {
			recheck = time.After(time.Until(at))
		}
		select {
		case <-ctx.Done():
			return nil
		case <-m.watcher.changed:
		case <-recheck:
		}
	}
}

func (m *Monitor) verdict() verdict {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.current
}

// look decides the mode, tells the listeners of a change, reports a hazard, and returns
// when to look again.
func (m *Monitor) look(logger logr.Logger, first bool) time.Time {
	seen, now := m.watcher.evidence(), time.Now()
	m.mu.Lock()
	last := m.current
	next := decide(m.options, last, seen, now)
	m.current = next
	listeners := m.listeners
	m.mu.Unlock()

	if first {
		close(m.ready)
	}
	presence := seen.at(now)
	if first || next.standalone != last.standalone || next.injecting != last.injecting {
		logger.Info("mode decided", "standalone", next.standalone, "injecting", next.injecting,
			"certManagerWebhooks", presence.Webhooks, "certManagerController", presence.Controller, "cainjector", presence.Injector)
		for _, listener := range listeners {
			listener()
		}
	}
	if m.options.Mode == Auto && last.installed && !next.installed && !next.standalone {
		logger.Info("cert-manager is gone; taking over unless it returns", "after", m.options.TakeoverDelay.String())
	}
	if next.warn {
		reason, message := warning(m.options, next.hazard, presence)
		logger.Error(nil, message, "reason", reason)
		for _, name := range presence.Webhooks {
			m.events.Event(m.watcher.reference(name), corev1.EventTypeWarning, reason, message)
		}
	}
	return next.recheckAt
}

func warning(options Options, found hazard, presence Presence) (reason, message string) {
	if found == secondSigner {
		return reasonSecondSigner, "cert-manager's controller is running and certlet has --mode=standalone, " +
			"so both issue every Certificate. Remove cert-manager, or run certlet with --mode=auto or --mode=plugin"
	}
	effect := "certlet leaves Certificates to cert-manager while it is there"
	if options.Mode == Standalone {
		effect = "no Certificate can be written while it does not answer"
	}
	return reasonLeftoverWebhook, fmt.Sprintf("cert-manager's webhook is registered, but its controller holds no Lease in "+
		"--cert-manager-lease-namespaces=%s, and %s. If cert-manager was removed, run: %s",
		strings.Join(options.LeaseNamespaces, ","), effect, presence.RemoveCommand())
}
