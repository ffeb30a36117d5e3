package progress

import (
	"reflect"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/certlet/certlet/internal/rotation"
)

var noon = time.Date(2031, 5, 6, 12, 0, 0, 0, time.UTC)

// Commands of other releases read these messages, so their words are an interface.
func TestMessagesAreReadBackAsTheyWereWritten(t *testing.T) {
	const root = "3f2a9c1b7d40"
	for message, status := range map[string]Status{
		"Root 3f2a9c1b7d40 is published, and will be used once its readers have loaded it. The step waits until 2031-05-06T12:00:00Z, when the overlap has passed": {
			Waiting: &Wait{Step: rotation.Trust, Root: root, Deadline: noon, Limit: rotation.ByOverlap},
		},
		"Certificates under root 3f2a9c1b7d40 are being reissued. The step waits until 2031-05-06T12:00:00Z, when it goes on without those that lag. It waits for Secret/a/b.c; Secret/a/d and 12 more": {
			Waiting: &Wait{Step: rotation.Switch, Root: root, Deadline: noon, Limit: rotation.ByDeadline, For: rotation.Stragglers{Names: []string{"Secret/a/b.c", "Secret/a/d"}, More: 12}},
		},
		"Root 3f2a9c1b7d40 will be dropped once nothing needs it. The step is stuck, and waits until 2031-05-06T12:00:00Z, when it goes on without those that lag. It waits for the Secrets, which cannot be listed": {
			Waiting: &Wait{Step: rotation.Retire, Root: root, Deadline: noon, Limit: rotation.ByDeadline, Stuck: true, For: rotation.Stragglers{Names: []string{"the Secrets, which cannot be listed"}}},
		},
		"At 2031-05-06T12:00:00Z the Trust step of root 3f2a9c1b7d40 went on without Secret/a/b and 1 more": {
			Missed: &Miss{Step: rotation.Trust, Root: root, At: noon, LeftBehind: rotation.Stragglers{Names: []string{"Secret/a/b"}, More: 1}},
		},
	} {
		var conditions []metav1.Condition
		status.SetConditions(&conditions, 1, noon)
		if len(conditions) != 1 || conditions[0].Message != message {
			t.Errorf("got %+v, want one condition with the message %q", conditions, message)
		}
		crt := new(cmapi.Certificate)
		status.SetOnCertificate(&crt.Status, 1, noon)
		for _, read := range []Status{OfConditions(conditions), OfCertificate(crt)} {
			if !reflect.DeepEqual(read, status) {
				t.Errorf("%q is read as %+v and %+v", message, read.Waiting, read.Missed)
			}
		}
		Status{}.SetConditions(&conditions, 1, noon)
		Status{}.SetOnCertificate(&crt.Status, 1, noon)
		if len(conditions)+len(crt.Status.Conditions) > 0 {
			t.Errorf("at rest there are still %+v and %+v", conditions, crt.Status.Conditions)
		}
	}
}

func TestOlderControllersMessageGivesTheStepAndTheRoot(t *testing.T) {
	got := parseWait("Trust", "Root 3f2a9c1b7d40 is published, and will be used once its readers have loaded it, or at the step's deadline")
	if want := (&Wait{Step: rotation.Trust, Root: "3f2a9c1b7d40"}); !reflect.DeepEqual(got, want) || got.Overdue(noon) {
		t.Errorf("got %+v, want %+v, which is never overdue", got, want)
	}
}
