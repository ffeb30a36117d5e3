package harness

import (
	"os"
	"os/exec"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// kubernetesTool returns the path of a program such as kubectl. CERTLET_KUBERNETES
// picks a release such as 1.30 instead of the newest.
func kubernetesTool(t T, name string) string {
	t.Helper()
	if release := os.Getenv("CERTLET_KUBERNETES"); release != "" {
		name += "@" + release
	}
	return Tool(t, name)
}

// kubernetesMinor asks the API server's program, which may have come from KUBEBUILDER_ASSETS.
func kubernetesMinor(t T) uint {
	t.Helper()
	output := Exec(t, exec.Command(kubernetesTool(t, "kube-apiserver"), "--version")).Must(t)
	parsed, err := version.ParseGeneric(strings.TrimPrefix(strings.TrimSpace(output), "Kubernetes "))
	Must(t, err)
	return parsed.Minor()
}

// mutatingPolicies returns the version in which a release can serve MutatingAdmissionPolicy,
// if it is wanted and there is one, and the API server's arguments to that effect.
func mutatingPolicies(minor uint, wanted bool) (apiVersion string, args []string) {
	const group = "admissionregistration.k8s.io"
	switch {
	case minor >= 36 && wanted:
		return "v1", nil
	case minor >= 36:
		return "", []string{
			"--disable-admission-plugins=MutatingAdmissionPolicy",
			"--runtime-config=" + group + "/v1/mutatingadmissionpolicies=false," + group + "/v1/mutatingadmissionpolicybindings=false",
		}
	case minor >= 34 && wanted:
		return "v1beta1", []string{"--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=" + group + "/v1beta1=true"}
	default:
		return "", nil
	}
}
