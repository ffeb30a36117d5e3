package cli

import (
	"context"
	"fmt"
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
	switch {
	case controller.State == lease.Unknown:
		return &absence{clause: "it is not known whether certlet is running: " + controller.Evidence}
	case controller.State != lease.Running:
		return &absence{clause: "certlet is not running: " + controller.Evidence, certain: true}
	case !controller.Serves(namespace):
		served := controller.Flags().List("namespaces")
		return &absence{clause: fmt.Sprintf("certlet does not serve namespace %q: its --namespaces are %s", namespace, strings.Join(served, ", ")), certain: true}
	default:
		return nil
	}
}

// renewerAbsence is for a renewal, which is cert-manager's to carry out wherever that is installed.
func renewerAbsence(ctx context.Context, c client.Reader, namespace string) *absence {
	// The usual namespaces come first, since the search for certlet can take seconds.
	if certManager, _ := mode.Detect(ctx, c, mode.DefaultOptions().LeaseNamespaces, time.Now()); certManager.Controller {
		return nil
	}
	controller, findErr := lease.FindController(ctx, c)
	flags := controller.Flags()
	certManager, detectErr := mode.Detect(ctx, c, flags.LeaseNamespaces(), time.Now())
	switch pinned := mode.Mode(flags["mode"]); {
	case certManager.Controller:
		return nil
	case findErr != nil || detectErr != nil || controller.State == lease.Unknown:
		return &absence{clause: "this account cannot see whether certlet or cert-manager is running"}
	case pinned == mode.Plugin || certManager.Installed() && pinned != mode.Standalone:
		return &absence{clause: "cert-manager renews this cluster's Certificates, and its controller holds no Lease in " + strings.Join(flags.LeaseNamespaces(), " or "), certain: true}
	default:
		return absenceOf(controller, namespace)
	}
}
