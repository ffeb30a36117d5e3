package install

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// restartPolicy names the admission policy that limits certlet's rights over workloads.
// The names of the roles and bindings that grant those rights begin with it.
const restartPolicy = "certlet-restarts"

// awaitRestartPolicy returns once the API server enforces the policy, which is up to a second
// after it was stored. It asks in a dry run, as the controller, for the one thing that the
// policy refuses and that takes no right over workloads.
func (i *Installer) awaitRestartPolicy(ctx context.Context) error {
	config := rest.CopyConfig(i.config)
	config.Impersonate = rest.ImpersonationConfig{UserName: "system:serviceaccount:" + Name + ":" + Name}
	controller, err := client.New(config, client.Options{Scheme: i.client.Scheme(), Mapper: i.client.RESTMapper()})
	if err != nil {
		return err
	}
	return i.await(ctx, "the policy "+restartPolicy, func() (string, error) {
		probe := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: Name, Name: restartPolicy + "-probe"}}
		err := controller.Create(ctx, probe, client.DryRunAll)
		switch {
		case err == nil:
			return "the API server does not enforce it, so certlet gets no right to workloads; is the admission plugin ValidatingAdmissionPolicy on?", nil
		case strings.Contains(err.Error(), "'"+restartPolicy+"'"):
			return "", nil
		case barsProbe(err):
			i.report(markWarning, fmt.Sprintf("could not confirm that the policy %s is in force: %q", restartPolicy, err))
			return "", nil
		default:
			return fmt.Sprintf("a dry run as certlet's account failed with %q, so certlet gets no right to workloads; mend that, or install with --restarts=false", err), nil
		}
	})
}

// barsProbe reports a refusal that no wait would end: the user may not impersonate, or another
// admission plugin objects to the probe. Only the message tells those from a passing refusal.
func barsProbe(err error) bool {
	switch text := err.Error(); {
	case strings.Contains(text, "denied the request"): // a webhook chooses its own status code
		return true
	case strings.Contains(text, `cannot create resource "secrets"`): // RBAC has yet to see the account's new rights
		return false
	case strings.Contains(text, "not yet ready to handle request"): // an admission plugin is filling its cache
		return false
	default:
		return apierrors.IsForbidden(err) || apierrors.IsInvalid(err)
	}
}
