package harness

import (
	"os/exec"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// kubernetesTool returns the path of a program such as kubectl, of the cluster's release.
func (c *Cluster) kubernetesTool(t T, name string) string {
	t.Helper()
	if c.release != "" {
		name += "@" + c.release
	}
	return Tool(t, name)
}

// useRelease prepares the cluster to run a release such as 1.30, or the newest if that is empty.
func (c *Cluster) useRelease(t T, release string) {
	t.Helper()
	c.release = release
	// The program is asked, since it may have come from KUBEBUILDER_ASSETS.
	output := Exec(t, exec.Command(c.kubernetesTool(t, "kube-apiserver"), "--version")).Must(t)
	parsed, err := version.ParseGeneric(strings.TrimPrefix(strings.TrimSpace(output), "Kubernetes "))
	Must(t, err)
	c.MutatingPolicyVersion, c.releaseArgs = mutatingPolicies(parsed.Minor(), !c.noMutatingPolicies)
}

// UpgradeAPIServer restarts the API server in the newest release, with the same data.
func (c *Cluster) UpgradeAPIServer(t T) {
	t.Helper()
	c.StopAPIServer()
	c.useRelease(t, "")
	c.StartAPIServer(t)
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
