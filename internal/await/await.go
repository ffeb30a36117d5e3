// Package await is --wait: it follows what a command has asked for until that has ended.
//
// It polls, and judges each look by itself. A step that began and ended between two looks
// therefore changes no verdict: the status keeps the new root, the revision, and any missed deadline.
package await

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/progress"
)

const (
	// The pause between two looks is pollPause, plus pollCost times as long as the last look took.
	pollPause, pollCost = 250 * time.Millisecond, 4
	// obstacleGrace is how long an obstacle must last to end the wait. The status may be from
	// before the user's latest repair, or of an object whose issuer is still being applied.
	obstacleGrace = 10 * time.Second
	// controllerGrace lets a controller that is restarting come back.
	controllerGrace = 30 * time.Second
	// outageGrace does the same for the API server.
	outageGrace = time.Minute
	// lastLook is how long the API server gets to answer once the patience of TakenUp has run out.
	lastLook = 3 * time.Second
)

// Job is one thing that a command has asked for.
type Job interface {
	// subject names the object that does the work.
	subject() string
	// look reads how far the job has come. It has no effect on the cluster.
	look(ctx context.Context, v *view) (standing, error)
}

// standing is how far a job has come.
type standing struct {
	// takenUp tells that a controller has written the object since the request. underWay tells that
	// the job waits in a step or for an answer, during which even a live controller writes nothing.
	takenUp, underWay bool
	// waiting is the step of a rotation that is in progress. Without one, activity says what the job waits for.
	waiting  *progress.Wait
	activity string
	// missed is a deadline that this job has missed. The job goes on, and counts as failed.
	missed *progress.Miss
	// obstacle says why the job cannot go on without a person. failure says why it has ended badly.
	obstacle, failure string
	// outcome is set once the job has ended, and next are the jobs that follow from it.
	outcome string
	next    []Job
}

// Options say how to wait.
type Options struct {
	// Reader must not be a cache.
	Reader client.Reader
	// Progress gets a line for each step. Width is its number of columns, or zero for no limit.
	Progress io.Writer
	Width    int
	// Timeout is zero for none.
	Timeout time.Duration
	// NoController says that no controller has been found, or is empty. A job that nothing
	// takes up then fails with these words.
	NoController string
}

// tracked is a job, with what earlier looks have found.
type tracked struct {
	Job
	standing
	obstacleSince time.Time
	// printed is what the display last showed of it.
	printed string
}

func (t *tracked) ended() bool { return t.outcome != "" || t.failure != "" }

type follower struct {
	Options
	display
	jobs  []*tracked
	began time.Time
	// followed has the subjects of the jobs that have followed from others.
	followed seen
}

// seen is a set of what has been dealt with.
type seen map[string]bool

// first adds key, and reports whether it is new.
func (s seen) first(key string) bool {
	known := s[key]
	s[key] = true
	return !known
}

// Follow shows the jobs' progress until all have ended. It returns nil only if each has ended
// with nobody left behind. It never stops the work itself.
func Follow(ctx context.Context, o Options, jobs ...Job) error {
	f := &follower{Options: o, display: display{out: o.Progress, width: o.Width, shown: seen{}}, began: time.Now(), followed: seen{}}
	f.add(jobs)
	limited := ctx
	if o.Timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, o.Timeout)
		defer cancel()
	}
	switch err := f.follow(limited); {
	case err == nil:
		return f.verdict()
	case ctx.Err() != nil:
		return errors.New("interrupted, but the work goes on in the cluster: `certlet status` shows how far it has come")
	case limited.Err() != nil:
		return fmt.Errorf("gave up after %s (--timeout), and the work goes on in the cluster. %s", o.Timeout, f.unfinished())
	default:
		return fmt.Errorf("cannot follow the work, which goes on in the cluster: %w", err)
	}
}

func (f *follower) add(jobs []Job) {
	for _, job := range jobs {
		f.jobs = append(f.jobs, &tracked{Job: job})
	}
}

func (f *follower) follow(ctx context.Context) error {
	for lastAnswer := time.Now(); ; {
		began := time.Now()
		err := f.lookAtAll(ctx)
		f.show(f.jobs, time.Now())
		switch {
		case err == nil && len(f.open()) == 0:
			return nil
		case err == nil:
			lastAnswer = time.Now()
		case apierrors.IsForbidden(err), apierrors.IsUnauthorized(err), time.Since(lastAnswer) > outageGrace:
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollPause + min(pollCost*time.Since(began), obstacleGrace/2)):
		}
	}
}

func (f *follower) open() []*tracked {
	return slices.DeleteFunc(slices.Clone(f.jobs), (*tracked).ended)
}

func (f *follower) lookAtAll(ctx context.Context) error {
	open := f.open()
	v := newView(f.Reader, len(open))
	for _, job := range open {
		s, err := job.look(ctx, v)
		if err != nil {
			return err
		}
		f.update(job, s, time.Now())
		// Two CAs that have signed each other must not be followed for ever.
		f.add(slices.DeleteFunc(s.next, func(next Job) bool { return !f.followed.first(next.subject()) }))
	}
	return nil
}

// update takes a new standing, and fails a job that has stood still for too long.
func (f *follower) update(job *tracked, s standing, now time.Time) {
	if s.missed == nil {
		s.missed = job.missed // somebody else's rotation may have replaced the record
	}
	if s.obstacle == "" && s.waiting != nil && s.waiting.Overdue(now) {
		s.obstacle = fmt.Sprintf("no controller has acted on the deadline of its %s step", s.waiting.Step)
	}
	if s.obstacle == "" || job.obstacle == "" {
		job.obstacleSince = now
	}
	job.standing = s
	switch {
	case job.ended():
	case now.Sub(job.obstacleSince) >= obstacleGrace:
		job.failure = s.obstacle
	case !s.takenUp && !s.underWay && f.NoController != "" && now.Sub(f.began) >= controllerGrace:
		job.failure = "the request is stored, but " + f.NoController
	}
}

// verdict gives the first fault in full. The display has shown the others.
func (f *follower) verdict() error {
	faulty := slices.DeleteFunc(slices.Clone(f.jobs), func(job *tracked) bool { return job.failure == "" && job.missed == nil })
	if len(faulty) == 0 {
		return nil
	}
	job, others := faulty[0], ""
	if len(faulty) > 1 {
		others = fmt.Sprintf(" (and %d more, shown above)", len(faulty)-1)
	}
	if job.failure != "" {
		return fmt.Errorf("%s%s: %s", job.subject(), others, job.failure)
	}
	return fmt.Errorf("%s%s: its %s step went on without %s. Run `certlet doctor` to see why", job.subject(), others, job.missed.Step, job.missed.LeftBehind)
}

// unfinished says where the first job that has not ended stands.
func (f *follower) unfinished() string {
	open := f.open()
	if len(open) == 0 {
		return ""
	}
	job, others := open[0], ""
	if len(open) > 1 {
		others = fmt.Sprintf(" (and %d more)", len(open)-1)
	}
	state := job.activity
	if job.waiting != nil {
		state = job.waiting.Message()
	} else if state == "" {
		state = "the cluster has not answered"
	}
	return fmt.Sprintf("%s%s: %s", job.subject(), others, state)
}

// TakenUp reports whether a controller acts on any of the jobs within patience. It looks at least once.
func TakenUp(ctx context.Context, reader client.Reader, patience time.Duration, jobs ...Job) bool {
	deadline := time.Now().Add(patience)
	ctx, cancel := context.WithTimeout(ctx, max(patience, 0)+lastLook)
	defer cancel()
	for {
		v := newView(reader, len(jobs))
		if slices.ContainsFunc(jobs, func(job Job) bool {
			s, err := job.look(ctx, v)
			return err == nil && (s.takenUp || s.outcome != "")
		}) {
			return true
		}
		if !time.Now().Before(deadline) {
			return false
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(pollPause):
		}
	}
}
