package install

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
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
		if err == nil {
			return "the API server does not enforce it, so certlet gets no right to workloads; is the admission plugin ValidatingAdmissionPolicy on?", nil
		}
		// A user who may not impersonate, or a broken webhook on Secrets, must not stop the install.
		if !strings.Contains(err.Error(), "'"+restartPolicy+"'") {
			i.report(markWarning, fmt.Sprintf("could not confirm that the policy %s is in force: %q", restartPolicy, err))
		}
		return "", nil
	})
}
