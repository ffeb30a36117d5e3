package lease

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1client "k8s.io/client-go/kubernetes/typed/coordination/v1"
)

// The tests run in synctest bubbles, where a sleep takes no time.

var (
	options  = Options{Namespace: "certlet", Name: "certlet", Duration: 15 * time.Second, RenewDeadline: 10 * time.Second, RetryPeriod: 2 * time.Second}
	resource = coordinationv1.Resource("leases")
)

// server holds one Lease.
type server struct {
	// LeaseInterface is nil, so any other method panics.
	coordinationv1client.LeaseInterface

	mu      sync.Mutex
	lease   *coordinationv1.Lease
	version int
	// refusal, if set, is the answer to each write.
	refusal error
	// lag is how long the answer to a write that succeeded takes.
	lag time.Duration
}

func (s *server) Leases(string) coordinationv1client.LeaseInterface { return s }

func (s *server) change(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *server) Get(_ context.Context, name string, _ metav1.GetOptions) (*coordinationv1.Lease, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lease == nil {
		return nil, apierrors.NewNotFound(resource, name)
	}
	return s.lease.DeepCopy(), nil
}

func (s *server) Create(ctx context.Context, lease *coordinationv1.Lease, _ metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return s.Update(ctx, lease, metav1.UpdateOptions{})
}

func (s *server) Update(_ context.Context, lease *coordinationv1.Lease, _ metav1.UpdateOptions) (stored *coordinationv1.Lease, err error) {
	var lag time.Duration
	s.change(func() {
		switch {
		case s.refusal != nil:
			stored, err = new(coordinationv1.Lease), s.refusal
		case s.lease != nil && s.lease.ResourceVersion != lease.ResourceVersion:
			stored, err = new(coordinationv1.Lease), apierrors.NewConflict(resource, lease.Name, errors.New("it has been modified"))
		default:
			stored, lag = s.store(lease), s.lag
		}
	})
	time.Sleep(lag)
	return stored, err
}

func (s *server) store(lease *coordinationv1.Lease) *coordinationv1.Lease {
	s.version++
	s.lease = lease.DeepCopy()
	s.lease.ResourceVersion = strconv.Itoa(s.version)
	return s.lease.DeepCopy()
}

// heldBy is a write by another process, whose clock is off by skew.
func (s *server) heldBy(holder string, skew time.Duration) {
	s.change(func() {
		s.store(&coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{
			HolderIdentity: &holder, LeaseDurationSeconds: new(int32(15)), RenewTime: new(metav1.NewMicroTime(time.Now().Add(skew))),
		}})
	})
}

func (s *server) holder() (holder string) {
	s.change(func() { holder = signOf(s.lease).holder })
	return holder
}

type accepting struct{}

func (accepting) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{Body: http.NoBody}, nil
}

// passes reports whether a request gets through a fence within limit.
func passes(awaitTurn func(context.Context) error, method string, limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	response, err := fence{accepting{}, awaitTurn}.RoundTrip((&http.Request{Method: method}).WithContext(ctx))
	return err == nil && response.Body.Close() == nil
}

func writesAtOnce(awaitTurn func(context.Context) error) bool {
	return passes(awaitTurn, http.MethodPatch, time.Millisecond)
}
