package await

import (
	"context"
	"errors"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/progress"
	"github.com/certlet/certlet/internal/rotation"
)

// waiting is a step that ends so long after the scene's start.
func (s *scene) waiting(step rotation.Step, ends time.Duration, limit rotation.Limit, whom rotation.Stragglers) progress.Status {
	root := oldRoot
	if step == rotation.Trust {
		root = newRoot
	}
	return progress.Status{Waiting: &progress.Wait{Step: step, Root: root, Deadline: s.start.Add(ends), Limit: limit, For: whom}}
}

func (s *scene) missed(step rotation.Step, at time.Duration) *progress.Miss {
	return &progress.Miss{Step: step, Root: oldRoot, At: s.start.Add(at), LeftBehind: stragglers("Secret/shop/stuck")}
}

func TestDistrustShowsEachStep(t *testing.T) {
	play(t, func(s *scene) {
		issuer := s.issuer()
		lagging := rotation.Stragglers{Names: []string{"Secret/shop/a", "Secret/shop/b"}, More: 12}
		s.after(0, func() {
			s.show(issuer, s.waiting(rotation.Trust, 6*time.Minute, rotation.ByDeadline, lagging), oldRoot, newRoot)
		})
		s.after(5*time.Second, func() {
			s.show(issuer, s.waiting(rotation.Trust, 181*time.Second, rotation.ByLoadTime, stragglers()), oldRoot, newRoot)
		})
		s.after(181*time.Second, func() {
			s.show(issuer, s.waiting(rotation.Retire, 361*time.Second, rotation.ByLoadTime, stragglers()), newRoot, oldRoot)
		})
		s.after(361*time.Second, func() { s.show(issuer, progress.Status{}, newRoot) })
		s.want(`
00:00:00  Trust: root bbbbbbbbbbbb is published, and not yet in use
          waits for Secret/shop/a
                    Secret/shop/b
                    and 12 more
          deadline in 6m, when it goes on without those that lag
00:00:05  Trust: root bbbbbbbbbbbb is published, and not yet in use
          ends in 2m56s, when its readers have had time to load the change
00:03:01  Retire: root aaaaaaaaaaaa is dropped once nothing needs it
          ends in 3m, when its readers have had time to load the change
00:06:01  Done: root bbbbbbbbbbbb signs; root aaaaaaaaaaaa is distrusted
`, Rotation{Asked: issuer, Replace: oldRoot, Drop: []string{oldRoot}})
	})
}

func TestRotationThatEndsBeforeTheFirstLook(t *testing.T) {
	const done = "root bbbbbbbbbbbb signs; root aaaaaaaaaaaa stays trusted\n"
	play(t, func(s *scene) {
		issuer := s.issuer()
		s.show(issuer, progress.Status{}, newRoot, oldRoot)
		s.want("\n00:00:00  Done: "+done, Rotation{Asked: issuer, Replace: oldRoot})
		s.show(issuer, progress.Status{Missed: s.missed(rotation.Switch, 0)}, newRoot, oldRoot)
		s.want(`
00:00:00  Missed: the Switch step went on at its deadline
          without Secret/shop/stuck
00:00:00  Ended: `+done+"error: CertletClusterIssuer \"default\": its Switch step went on without Secret/shop/stuck. Run `certlet doctor` to see why\n",
			Rotation{Asked: issuer, Replace: oldRoot})
	})
}

func TestWhoseMissedDeadlineItIs(t *testing.T) {
	s := &scene{start: time.Unix(1e9, 0).UTC()}
	retiring := s.waiting(rotation.Retire, time.Minute, rotation.ByDeadline, stragglers()).Waiting
	rotate, distrust := Rotation{Replace: newRoot}, Rotation{Drop: []string{oldRoot + "0123"}}
	for name, tc := range map[string]struct {
		job    Rotation
		before progress.Status
		now    *progress.Miss
		want   bool
	}{
		"the last rotation's":               {rotate, progress.Status{Missed: s.missed(rotation.Switch, 0)}, s.missed(rotation.Switch, 0), false},
		"the same straggler again":          {rotate, progress.Status{Missed: s.missed(rotation.Switch, 0)}, s.missed(rotation.Switch, time.Hour), true},
		"from before the distrust":          {distrust, progress.Status{Missed: s.missed(rotation.Switch, 0)}, s.missed(rotation.Switch, 0), false},
		"of a distrust that is repeated":    {distrust, progress.Status{Missed: s.missed(rotation.Switch, 0), Waiting: retiring}, s.missed(rotation.Switch, 0), true},
		"during the distrust":               {distrust, progress.Status{}, s.missed(rotation.Switch, 0), true},
		"of a rotation beside the distrust": {distrust, progress.Status{}, &progress.Miss{Step: rotation.Trust, Root: newRoot}, false},
		"of a distrust that has ended":      {distrust, progress.Status{Missed: s.missed(rotation.Retire, 0)}, s.missed(rotation.Retire, 0), true},
	} {
		tc.job.Asked = new(certletv1.CertletIssuer)
		tc.before.SetConditions(&tc.job.Asked.GetStatus().Conditions, 1, s.start)
		if got := tc.job.owns(tc.now); got != tc.want {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
}

func TestDistrustOfAnOldRootDoesNotWaitForAnotherRotation(t *testing.T) {
	play(t, func(s *scene) {
		issuer := s.issuer()
		s.show(issuer, s.waiting(rotation.Trust, 24*time.Hour, rotation.ByOverlap, stragglers()), oldRoot, newRoot)
		s.want("\n00:00:00  Done: root cccccccccccc is distrusted\n", Rotation{Asked: issuer, Drop: []string{"cccccccccccc"}})
	})
}

// outage fails every read until its end.
type outage struct {
	client.Reader
	end time.Time
}

func (o outage) Get(ctx context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	if time.Now().Before(o.end) {
		return errors.New("connection refused")
	}
	return o.Reader.Get(ctx, key, obj)
}

func TestWaysForARotationNotToEnd(t *testing.T) {
	const subject = `error: CertletClusterIssuer "default": `
	type issuer = *certletv1.CertletClusterIssuer
	for name, tc := range map[string]struct {
		arrange func(*scene, issuer)
		want    string
	}{
		"stuck until the timeout": {func(s *scene, i issuer) {
			shown := s.waiting(rotation.Trust, 45*24*time.Hour, rotation.ByOldChain, stragglers("ConfigMap/shop/\x1b[2J"))
			shown.Waiting.Stuck = true
			s.show(i, shown, oldRoot, newRoot)
		}, `
00:00:00  Trust: root bbbbbbbbbbbb is published, and not yet in use
          is stuck on ConfigMap/shop/\x1b[2J
          deadline in 45d, when the old chain is too near its end to wait longer
error: gave up after 30m0s (--timeout), and the work goes on in the cluster. CertletClusterIssuer "default": Root bbbbbbbbbbbb is published, and will be used once its readers have loaded it. The step is stuck, and waits until 2000-02-15T00:00:00Z, when the old chain is too near its end to wait longer. It waits for ConfigMap/shop/` + "\x1b[2J\n"}, // Main escapes errors
		"a reader that may only be late": {func(s *scene, i issuer) {
			s.show(i, s.waiting(rotation.Trust, 45*24*time.Hour, rotation.ByOldChain, stragglers("ConfigMap/shop/ca")), oldRoot, newRoot)
			s.after(time.Second, s.cancel)
		}, `
00:00:00  Trust: root bbbbbbbbbbbb is published, and not yet in use
          waits for ConfigMap/shop/ca
error: interrupted, but the work goes on in the cluster: ` + "`certlet status` shows how far it has come\n"},
		"interrupted": {func(s *scene, _ issuer) { s.after(time.Second, s.cancel) },
			"\nerror: interrupted, but the work goes on in the cluster: `certlet status` shows how far it has come\n"},
		"no controller": {func(s *scene, _ issuer) { s.NoController = "certlet is not running" }, `
00:00:30  Failed: the request is stored, but certlet is not running
` + subject + "the request is stored, but certlet is not running\n"},
		"the controller stops": {func(s *scene, i issuer) {
			s.show(i, s.waiting(rotation.Switch, time.Minute, rotation.ByLoadTime, stragglers()), newRoot, oldRoot)
		}, `
00:00:00  Switch: certificates under root aaaaaaaaaaaa are being reissued
          ends in 60s, when its readers have had time to load the change
00:02:02  Blocked: no controller has acted on the deadline of its Switch step
00:02:10  Failed: no controller has acted on the deadline of its Switch step
` + subject + "no controller has acted on the deadline of its Switch step\n"},
		"not Ready": {func(s *scene, i issuer) {
			edit(s, i, func(i issuer) {
				i.Status.Conditions[0].Status, i.Status.Conditions[0].Message = metav1.ConditionFalse, "Its Secret is damaged"
			})
		}, `
00:00:02  Blocked: it is not Ready: Its Secret is damaged
00:00:10  Failed: it is not Ready: Its Secret is damaged
` + subject + "it is not Ready: Its Secret is damaged\n"},
		"a supplied CA": {func(s *scene, i issuer) {
			edit(s, i, func(i issuer) { i.Spec.CA, i.Status.CA = &certletv1.SuppliedCA{}, &certletv1.SuppliedCAStatus{} })
		}, `
00:00:02  Blocked: root aaaaaaaaaaaa is that of its supplied CA, and signs until
          you supply a CA under another
00:00:10  Failed: root aaaaaaaaaaaa is that of its supplied CA, and signs until
          you supply a CA under another
` + subject + "root aaaaaaaaaaaa is that of its supplied CA, and signs until you supply a CA under another\n"},
		"deleted during a short outage": {func(s *scene, i issuer) {
			s.Reader = outage{s.client, s.start.Add(50 * time.Second)}
			s.must(s.client.Delete(s.ctx, i.DeepCopy()))
		}, "\n00:00:50  Failed: it has been deleted\n" + subject + "it has been deleted\n"},
		"a long outage": {func(s *scene, _ issuer) { s.Reader = outage{s.client, s.start.Add(time.Hour)} },
			"\nerror: cannot follow the work, which goes on in the cluster: connection refused\n"},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, func(s *scene) {
				issuer := s.issuer()
				tc.arrange(s, issuer)
				s.want(tc.want, Rotation{Asked: issuer, Replace: oldRoot})
			})
		})
	}
}

func TestStepFromBeforeTheRequestIsNoSignOfAController(t *testing.T) {
	play(t, func(s *scene) {
		issuer := s.issuer()
		s.show(issuer, s.waiting(rotation.Trust, time.Hour, rotation.ByOverlap, stragglers()), oldRoot, newRoot)
		s.must(s.client.Get(s.ctx, client.ObjectKeyFromObject(issuer), issuer))
		job := Rotation{Asked: issuer, Replace: oldRoot}
		if TakenUp(s.ctx, s.client, time.Minute, job) {
			s.Error("nothing has written the issuer, and the request counts as taken up")
		}
		s.after(time.Second, func() { s.show(issuer, progress.Status{}, oldRoot, newRoot) })
		if !TakenUp(s.ctx, s.client, time.Minute, job) {
			s.Error("the issuer's status has been written, and the request does not count as taken up")
		}
		if !TakenUp(s.ctx, s.client, -time.Second, job) {
			s.Error("with no patience left, a request that has been taken up does not count")
		}
	})
}
