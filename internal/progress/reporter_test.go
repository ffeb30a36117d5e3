package progress

import (
	"crypto/x509"
	"fmt"
	"testing"
	"time"

	"github.com/certlet/certlet/internal/rotation"
)

var someRoot = &x509.Certificate{Raw: []byte("root")}

// dwindling is a step that loses one of its 1,000 stragglers each second, which moves its deadline on.
func dwindling(elapsed time.Duration, shared bool) *rotation.Wait {
	w := &rotation.Wait{Step: rotation.Trust, Root: someRoot, Shared: shared, Until: noon.Add(min(elapsed, 1000*time.Second) + 6*time.Minute), Limit: rotation.ByDeadline}
	for i := int(elapsed.Seconds()); i < 1000; i++ {
		w.Stragglers = append(w.Stragglers, fmt.Sprintf("Secret/shop/%04d", i))
	}
	return w
}

func TestWritesStayFewWhileStragglersDwindle(t *testing.T) {
	for shared, most := range map[bool]int{false: 26, true: 4} {
		var r Reporter
		var last Wait
		writes := 0
		for elapsed := time.Duration(0); elapsed < 1200*time.Second; elapsed += time.Second {
			now := noon.Add(elapsed)
			status, _ := r.Status("shop", Status{}, dwindling(elapsed, shared), now)
			if status.Waiting.Message() != last.Message() {
				writes, last = writes+1, *status.Waiting
			}
			if last.Deadline.Before(now) {
				t.Fatalf("shared=%v: after %s the status shows a deadline that has passed", shared, elapsed)
			}
		}
		if writes > most || last.For.Count() > 0 {
			t.Errorf("shared=%v: got %d writes that end with %q, want at most %d that end with no straggler", shared, writes, last.Message(), most)
		}
	}
}

func TestChangeThatIsHeldBackGetsItsPass(t *testing.T) {
	var r Reporter
	r.Status("shop", Status{}, dwindling(0, false), noon)
	rest := dwindling(time.Hour, false)
	status, wake := r.Status("shop", Status{}, rest, noon.Add(time.Second))
	if status.Waiting.For.Count() != 1000 || !wake.Equal(noon.Add(minPause)) {
		t.Fatalf("got %+v and a pass at %s", status.Waiting, wake)
	}
	if status, wake = r.Status("shop", Status{}, rest, wake); status.Waiting.For.Count() != 0 || !wake.IsZero() {
		t.Errorf("got %+v and a pass at %s", status.Waiting, wake)
	}
}

func TestMissedDeadlineIsShownUntilTheNextRotation(t *testing.T) {
	var r Reporter
	r.Stored(rotation.Result{Switched: true, Ended: []rotation.Wait{*dwindling(0, false)}}, noon)
	r.Status("shop", Status{}, nil, noon) // its write fails
	status, _ := r.Status("shop", Status{}, nil, noon)
	if status.Missed == nil || status.Missed.LeftBehind.Count() != 1000 {
		t.Fatalf("got %+v", status.Missed)
	}
	var restarted Reporter
	if kept, _ := restarted.Status("shop", status, nil, noon); kept.Missed != status.Missed {
		t.Errorf("after a restart got %+v", kept.Missed)
	}
	restarted.Stored(rotation.Result{Published: someRoot}, noon)
	if next, _ := restarted.Status("shop", status, nil, noon); next.Missed != nil {
		t.Errorf("the next rotation still shows %+v", next.Missed)
	}
}

func TestStatusNamesNoObjectOfAnotherNamespace(t *testing.T) {
	stragglers := []string{"ConfigMap/bank/roots", "Pod/shop/web", "Secret/bank/tls"}
	for namespace, want := range map[string]string{
		"":     "ConfigMap/bank/roots; Pod/shop/web; Secret/bank/tls",
		"shop": "Pod/shop/web and 2 more",
		"blog": "an object in another namespace and 2 more",
	} {
		var r Reporter
		wait := rotation.Wait{Step: rotation.Trust, Root: someRoot, Until: noon, Stragglers: stragglers}
		r.Ended(wait, noon)
		for range 2 {
			if got, _ := r.Status(namespace, Status{}, &wait, noon); got.Waiting.For.String() != want || got.Missed.LeftBehind.String() != want {
				t.Errorf("in namespace %q got %q and %q, want %q", namespace, got.Waiting.For, got.Missed.LeftBehind, want)
			}
		}
	}
}
