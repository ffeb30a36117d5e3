//go:build fips

package e2e

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/certlet/certlet/test/harness"
)

func TestFIPSBinaryIsTheOneUnderTest(t *testing.T) {
	t.Parallel()
	for setting, mode := range map[string]string{"": "on", "fips140=only": "enforced", "fips140=off": "off"} {
		command := exec.Command(harness.Binary(t), "version")
		command.Env = []string{"GODEBUG=" + setting}
		want := regexp.MustCompile(`^certlet \S+ \(Go Cryptographic Module v1\.\S+, FIPS 140-3 mode ` + mode + `\)\n$`)
		if got := harness.Exec(t, command).Must(t); !want.MatchString(got) {
			t.Errorf("with GODEBUG=%s got %q, want %s", setting, got, want)
		}
	}
	cluster := shared(t)
	if log := cluster.Certlet.Log(); !strings.Contains(log, `"fips140":"on","fipsModule":"v1.`) {
		t.Errorf("the controller did not start in FIPS mode, with a frozen module:\n%.1000s", log)
	}
	if image := cluster.Kubectl(t, "get", "deployment", "certlet", "--namespace=certlet", "-o=jsonpath={..image}").Must(t); !strings.HasSuffix(image, "-fips") {
		t.Errorf("the FIPS binary installed the image %s", image)
	}
}

func TestFIPSOn(t *testing.T) {
	t.Parallel()
	testFIPSRefusals(t, "on")
}

func TestFIPSCorpus(t *testing.T) {
	t.Parallel()
	harness.Start(t, harness.Options{NoControllers: true}).ApplyCorpus(t, "koperator").Wait(t) // it asks for JKS
}
