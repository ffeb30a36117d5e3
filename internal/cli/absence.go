package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/lease"
	"github.com/certlet/certlet/internal/mode"
)

// absence is a reason to think that no controller will act on a request. It is only a suspicion
// until the request has also gone unanswered: a controller can run and leave no trace.
type absence struct {
	clause string
	// certain is false if the user may not read enough to tell.
	certain bool
}

func (a absence) warning() string {
	if !a.certain {
		return fmt.Sprintf("Warning: nothing has acted on the request yet, and %s.", a.clause)
	}
	return fmt.Sprintf("Warning: %s. The request is stored, and waits for a controller.", a.clause)
}

// certletAbsence is for a request that only certlet carries out, in namespace or, if that is empty, cluster-wide.
func certletAbsence(ctx context.Context, c client.Reader, namespace string) *absence {
	controller, err := lease.FindController(ctx, c)
	if err != nil {
		return &absence{clause: err.Error()}
	}
	return absenceOf(controller, namespace)
}

func absenceOf(controller lease.Controller, namespace string) *absence {
	served := controller.FlagValues("--namespaces")
	switch {
	case controller.State == lease.Unknown:
		return &absence{clause: "it is not known whether certlet is running: " + controller.Evidence}
	case controller.State != lease.Running:
		return &absence{clause: "certlet is not running: " + controller.Evidence, certain: true}
	case namespace != "" && namespace != controller.Namespace && len(served) > 0 && !slices.Contains(served, namespace):
		return &absence{clause: fmt.Sprintf("certlet does not serve namespace %q: its --namespaces are %s", namespace, strings.Join(served, ", ")), certain: true}
	default:
		return nil
	}
}

// renewerAbsence is for a renewal, which is cert-manager's to carry out wherever that is installed.
func renewerAbsence(ctx context.Context, c client.Reader, namespace string) *absence {
	leaseNamespaces := mode.DefaultOptions().LeaseNamespaces
	certManager, unknown := mode.Detect(ctx, c, leaseNamespaces, time.Now())
	if certManager.Controller {
		return nil
	}
	controller, err := lease.FindController(ctx, c)
	if err != nil || unknown != nil || controller.State == lease.Unknown {
		return &absence{clause: "this account cannot see whether certlet or cert-manager is running"}
	}
	if given := controller.Flag("--mode"); given == string(mode.Plugin) || certManager.Installed() && given != string(mode.Standalone) {
		return &absence{clause: "cert-manager renews this cluster's Certificates, and its controller holds no Lease in " + strings.Join(leaseNamespaces, " or "), certain: true}
	}
	return absenceOf(controller, namespace)
}
