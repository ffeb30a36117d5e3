package certificate

import (
	"context"
	"crypto"
	"sync"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"

	"github.com/certlet/certlet/internal/kube"
)

// RSA sizes that divide keys by the time to generate one: up to a tenth of a second up
// to quickRSABits, a second or two up to slowRSABits, and up to a minute beyond.
const (
	quickRSABits = 2048
	slowRSABits  = 4096
)

// keyMaker generates slow keys outside the reconcile workers, so that they hold up no
// other certificate. Keys of one class are made one at a time, and namespaces take
// turns.
type keyMaker struct {
	activity *kube.Activity

	mu    sync.Mutex
	lanes map[keyClass]*lane
	ready func(kube.Key)
}

// keyClass keeps a key from waiting behind far slower ones, and a Certificate's
// first key from waiting behind a mass reissue.
type keyClass struct{ slow, first bool }

type lane struct {
	mu sync.Mutex
	// turns lists the namespaces that have jobs, next first.
	turns   []string
	jobs    map[string][]func()
	running bool
}

// keyJob is a key that is made or being made.
type keyJob struct {
	algorithm cmapi.PrivateKeyAlgorithm
	size      int
	cancel    context.CancelFunc

	done chan struct{}
	key  crypto.Signer
	err  error
}

func newKeyMaker(activity *kube.Activity) *keyMaker {
	spare() // starts making the first one
	return &keyMaker{activity: activity, lanes: map[keyClass]*lane{}}
}

func (m *keyMaker) start(crt *cmapi.Certificate) *keyJob {
	spec := keySpec(crt)
	wanted, cancel := context.WithCancel(context.Background())
	job := &keyJob{algorithm: spec.Algorithm, size: spec.Size, cancel: cancel, done: make(chan struct{})}
	generate := func() {
		job.key, job.err = generateKey(spec)
		close(job.done)
	}
	if spec.Size <= quickRSABits {
		generate()
		return job
	}

	key, finished := kube.KeyOf(crt), m.activity.Begin()
	m.laneOf(crt).add(key.Namespace, func() {
		defer finished()
		if wanted.Err() == nil {
			generate()
			m.mu.Lock()
			defer m.mu.Unlock()
			m.ready(key)
		}
	})
	return job
}

func (m *keyMaker) laneOf(crt *cmapi.Certificate) *lane {
	class := keyClass{slow: keySpec(crt).Size > slowRSABits, first: neverIssued(crt)}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.lanes[class] == nil {
		m.lanes[class] = &lane{jobs: map[string][]func(){}}
	}
	return m.lanes[class]
}

// feed queues each Certificate whose key has been made.
func (m *keyMaker) feed(_ context.Context, q kube.Queue) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ready = func(key kube.Key) { q.Add(key) }
}

func (l *lane) add(namespace string, job func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.jobs[namespace]) == 0 {
		l.turns = append(l.turns, namespace)
	}
	l.jobs[namespace] = append(l.jobs[namespace], job)
	if !l.running {
		l.running = true
		go func() {
			for job := l.next(); job != nil; job = l.next() {
				job()
			}
		}()
	}
}

func (l *lane) next() func() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.turns) == 0 {
		l.running = false
		return nil
	}
	namespace := l.turns[0]
	job, rest := l.jobs[namespace][0], l.jobs[namespace][1:]
	l.turns = l.turns[1:]
	delete(l.jobs, namespace)
	if len(rest) > 0 {
		l.turns, l.jobs[namespace] = append(l.turns, namespace), rest
	}
	return job
}
