package install

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestUpgradeRecallsTheArguments(t *testing.T) {
	want := Options{Namespaces: []string{Name, "shop"}, Restarts: true, RunArgs: []string{"--ambient-credentials-namespaces", "run", "-v", "1"}}
	got := Options{InstallCRDs: true}
	got.recall(want.args())
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-installed +recalled:\n%s", diff)
	}
}

// Carried over as a further argument, the flag would start a controller that lacks the rights for it.
func TestUpgradeRecallsRestartsThatWereSetByHand(t *testing.T) {
	for arg, want := range map[string]bool{"--restarts=true": true, "--restarts=1": true, "--restarts=false": false} {
		var got Options
		if got.recall([]string{"run", arg}); got.Restarts != want || got.RunArgs != nil {
			t.Errorf("%s: got %+v", arg, got)
		}
	}
}

func TestLeaseNamespacesAreThoseOfTheController(t *testing.T) {
	for args, want := range map[string]string{
		"": "kube-system,cert-manager",
		"--openshift-annotations --cert-manager-lease-namespaces=a,b -v 2":                    "a,b",
		"--inject always --cert-manager-lease-namespaces a --cert-manager-lease-namespaces=b": "a,b",
		"--cert-manager-lease-namespaces=":                                                    "",
	} {
		got := ParseFlags(strings.Fields(args), Name).LeaseNamespaces()
		if strings.Join(got, ",") != want {
			t.Errorf("%q: got %q, want %q", args, got, want)
		}
	}
}
