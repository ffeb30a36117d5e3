package kube_test

import (
	"context"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/kube"
)

func TestReadFromBeforeTheKeysOwnWriteFails(t *testing.T) {
	for name, work := range map[string]func(ctx context.Context, p pass) (wrote bool, err error){
		"its status": func(ctx context.Context, p pass) (bool, error) {
			if len(p.service.Status.LoadBalancer.Ingress) > 0 {
				return false, nil
			}
			p.service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{Hostname: "done"}}
			return true, p.cluster.Status().Update(ctx, p.service)
		},
		"a patch of another object": func(ctx context.Context, p pass) (bool, error) {
			obj := configMap("written")
			if err := p.get(ctx, obj); err != nil || obj.Data != nil {
				return false, err
			}
			patch := client.MergeFrom(obj.DeepCopy())
			obj.Data = map[string]string{"done": "true"}
			return true, p.cluster.Patch(ctx, obj, patch)
		},
	} {
		t.Run(name, func(t *testing.T) {
			writes := 0
			r := newRig(t, func(ctx context.Context, p pass) error {
				wrote, err := work(ctx, p)
				if wrote {
					writes++
				}
				return err
			})
			r.Create(configMap("written"))
			catchUp := r.HoldCaches()
			r.Run(0)
			r.passNow()
			r.Run(10 * time.Second) // a failed pass must not lose the record of the write
			if writes != 1 || !kube.IsRace(r.lastErr()) {
				t.Errorf("with a stale cache there were %d writes, and the last pass ended with %v", writes, r.lastErr())
			}
			catchUp()
			r.Run(0)
			if writes != 1 || r.lastErr() != nil || r.remembers() {
				t.Errorf("with a fresh cache there were %d writes, the last pass ended with %v, or the write is still on record", writes, r.lastErr())
			}
		})
	}
}

func TestReadFromBeforeAWriteOfTheSamePassFails(t *testing.T) {
	r := newRig(t, func(ctx context.Context, p pass) error {
		patch := client.MergeFrom(p.service.DeepCopy())
		p.service.Labels = map[string]string{"done": "true"}
		if err := p.cluster.Patch(ctx, p.service, patch); err != nil {
			t.Fatal(err)
		}
		return p.get(kube.Untracked(ctx), service(subject))
	})
	r.Step()
	if !kube.IsRace(r.lastErr()) {
		t.Errorf("the read ended with %v", r.lastErr())
	}
}

func TestSecretIsFetchedWhileTheCacheIsBehindAnyKeysWrite(t *testing.T) {
	var seen *corev1.Secret
	r := newRig(t, func(ctx context.Context, p pass) (err error) {
		if p.Key.Name == subject {
			_, err = p.cluster.Secrets.Apply(ctx, kube.FieldManager, corev1ac.Secret("written", namespace), nil)
		} else {
			seen, err = p.cluster.Secrets.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "written"})
		}
		return err
	})
	r.HoldCaches()
	r.Run(0)
	r.queue.Add(kube.NewKey(namespace, "reader"))
	r.Run(0)
	if seen == nil || r.lastErr() != nil {
		t.Errorf("another key read %v, with error %v", seen, r.lastErr())
	}
}
