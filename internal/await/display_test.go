package await

import (
	"slices"
	"testing"

	"github.com/certlet/certlet/internal/rotation"
)

func TestStragglersFitTheTerminal(t *testing.T) {
	const long, short = "ClusterTrustBundle/certletclusterissuers.certlet.dev:default:roots", "Secret/shop/tls"
	for width, want := range map[int][]string{
		80:  {"waits for", "  " + long, "  " + short},
		100: {"waits for " + long, "          " + short},
	} {
		d := display{width: width}
		if got := d.listed("waits for ", rotation.Stragglers{Names: []string{long, short}}); !slices.Equal(got, want) {
			t.Errorf("at %d columns: got %q, want %q", width, got, want)
		}
	}
}
