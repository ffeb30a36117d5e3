package kube_test

import (
	"context"
	"strings"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/kube"
)

func TestReadIsTrackedEvenIfItFindsNothing(t *testing.T) {
	r := newRig(t, func(ctx context.Context, p pass) error { return p.get(ctx, configMap("read")) })
	r.Run(0)
	r.Create(configMap("other"))
	r.wantPasses(0, "another object appeared")
	r.Create(configMap("read"))
	r.wantPasses(1, "the object appeared")
	r.touch(configMap("read"))
	r.wantPasses(1, "it changed")
	r.Delete(configMap("read"))
	r.wantPasses(1, "it went")
}

func TestSecretIsTrackedInEitherCache(t *testing.T) {
	var seen *corev1.Secret
	r := newRig(t, func(ctx context.Context, p pass) (err error) {
		seen, err = p.cluster.Secrets.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "read"})
		return err
	})
	secret := &corev1.Secret{ObjectMeta: named("read")}
	r.Create(secret)
	for _, labelled := range []string{"false", "true"} {
		r.Edit(secret, func() { secret.Labels = map[string]string{cmapi.PartOfCertManagerControllerLabelKey: labelled} })
		r.Run(0)
		r.Edit(secret, func() { secret.Data = map[string][]byte{"key": []byte(labelled)} })
		r.wantPasses(1, "a change of a Secret with the label "+labelled)
		if got := string(seen.Data["key"]); got != labelled {
			t.Errorf("with the label %s, the pass read %q", labelled, got)
		}
	}
}

func TestListIsTracked(t *testing.T) {
	for name, test := range map[string]struct {
		scope     string
		elsewhere int
	}{"of a namespace": {namespace, 0}, "of the cluster": {"", 1}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, func(ctx context.Context, p pass) error {
				return p.cluster.List(ctx, new(corev1.ConfigMapList), client.InNamespace(test.scope))
			})
			r.Run(0)
			r.Create(configMap("new"))
			r.wantPasses(1, "an object appeared in the namespace")
			far := configMap("new")
			far.Namespace = "elsewhere"
			r.Create(far)
			r.wantPasses(test.elsewhere, "an object appeared in another")
		})
	}
}

func TestReadOfAKindThatIsNotInReadsFails(t *testing.T) {
	for name, read := range map[string]func(context.Context, pass) error{
		"get":  func(ctx context.Context, p pass) error { return p.get(ctx, &corev1.Pod{ObjectMeta: named("pod")}) },
		"list": func(ctx context.Context, p pass) error { return p.cluster.List(ctx, new(corev1.PodList)) },
	} {
		r := newRig(t, read)
		r.Run(0)
		if err := r.lastErr(); err == nil || !strings.Contains(err.Error(), "Pod") || !strings.Contains(err.Error(), "Reads") {
			t.Errorf("the %s ended with %v, which should name the kind and the remedy", name, err)
		}
	}
}

func TestUntrackedReadQueuesNothingAndMayBeOfAnyKind(t *testing.T) {
	r := newRig(t, func(ctx context.Context, p pass) error {
		if err := p.get(kube.Untracked(ctx), &corev1.Pod{ObjectMeta: named("pod")}); err != nil {
			return err
		}
		return p.get(kube.Untracked(ctx), configMap("read"))
	})
	r.Run(0)
	if err := r.lastErr(); err != nil {
		t.Error(err)
	}
	r.Create(configMap("read"))
	r.wantPasses(0, "the object appeared")
}

func TestTrackCountsAsARead(t *testing.T) {
	r := newRig(t, func(ctx context.Context, _ pass) error {
		return kube.Track(ctx, kube.Key{Kind: "ConfigMap", ObjectKey: client.ObjectKeyFromObject(configMap("noted"))})
	})
	r.Run(0)
	r.Create(configMap("noted"))
	r.wantPasses(1, "the object appeared")
}

func TestOnlyTheLastPassesReadsAreTracked(t *testing.T) {
	name, forget := "first", false
	r := newRig(t, func(ctx context.Context, p pass) error {
		err := p.get(ctx, configMap(name))
		if forget {
			p.Forget()
		}
		return err
	})
	r.Run(0)
	name = "second"
	r.passNow()
	r.Create(configMap("first"))
	r.wantPasses(0, "a change of what an earlier pass read")

	forget = true
	r.Create(configMap("second"))
	r.wantPasses(1, "a change of what the last pass read")
	r.touch(configMap("second"))
	r.wantPasses(0, "a change of what a pass read and then forgot")
}
