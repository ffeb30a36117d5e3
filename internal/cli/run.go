package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/certlet/certlet/internal/install"
	"github.com/certlet/certlet/internal/manager"
	"github.com/certlet/certlet/internal/mode"
)

const podNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

func (a *app) runCommand() *cobra.Command {
	o := manager.DefaultOptions()
	var logFormat string
	var verbosity int
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the controller",
		Long: `Run the controller, in a pod or outside one.

With --once it repairs what it can and exits: for when a broken webhook keeps
certlet's own pod from starting. It refuses to run beside a live leader, and
waits for the Lease of a dead one to run out.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			podNamespace := a.podNamespace(podNamespaceFile)
			o.Namespace = cmp.Or(o.Namespace, podNamespace, install.Name)
			if err := o.Validate(); err != nil {
				return err
			}
			logger, err := newLogger(cmd.ErrOrStderr(), logFormat, verbosity)
			if err != nil {
				return err
			}
			config, err := a.restConfig()
			if err != nil {
				return err
			}
			// Only a run outside a pod, or with --once, fails on an unreachable API server. A
			// pod waits, since exiting would only add the kubelet's restart backoff.
			if podNamespace == "" || o.Once {
				if err := a.tryAccess(cmd.Context()); err != nil {
					return err
				}
			}
			log.SetLogger(logger)
			klog.SetLogger(logger)
			if err := manager.Run(cmd.Context(), config, logger, o); !errors.Is(err, manager.ErrLeaseLost) {
				return err
			}
			return reexecute()
		},
	}
	addRunFlags(cmd.Flags(), &o)
	cmd.Flags().StringVar(&logFormat, "log-format", "json", "json or text")
	cmd.Flags().IntVarP(&verbosity, "v", "v", 0, "log verbosity")
	return cmd
}

func addRunFlags(f *pflag.FlagSet, o *manager.Options) {
	f.Var(&o.Mode.Mode, "mode", "auto, standalone or plugin; auto stands down while cert-manager is there")
	f.Var(&o.Mode.Inject, "inject", "whether to serve cert-manager's inject annotations: auto, always or never; auto leaves them to a running cainjector")
	f.DurationVar(&o.Mode.TakeoverDelay, "takeover-delay", o.Mode.TakeoverDelay, "how long cert-manager must be gone before auto takes over")
	f.StringSliceVar(&o.Mode.LeaseNamespaces, mode.LeaseNamespacesFlag, o.Mode.LeaseNamespaces, "namespaces in which cert-manager's Leases count")
	f.BoolVar(&o.Once, "once", false, "repair everything, then exit")

	f.StringVar(&o.Namespace, "controller-namespace", "", "namespace of certlet's Lease and cluster issuers' CAs (default: the pod's, else certlet)")
	f.StringSliceVar(&o.Namespaces, "namespaces", nil, "serve only these namespaces and certlet's own (default: all)")
	f.StringVar(&o.ClusterResourceNamespace, install.ResourceNamespaceFlag, o.ClusterResourceNamespace, "namespace of the CA Secrets of ClusterIssuers")
	f.StringVar(&o.ClusterDomain, "cluster-domain", o.ClusterDomain, "the cluster's DNS domain")

	f.BoolVar(&o.InstallCRDs, "install-crds", o.InstallCRDs, "apply cert-manager's CRDs when standalone")
	f.BoolVar(&o.AdoptCRDs, "adopt-crds", false, "take over the CRDs that a removed cert-manager left")
	f.DurationVar(&o.TrustSettle, "trust-settle", o.TrustSettle, "how long a new root must be in ca.crt before it is used")
	f.StringVar(&o.CertificateRequests, "certificate-requests", o.CertificateRequests, "make a CertificateRequest only where one is needed (auto), or always")
	f.StringSliceVar((*[]string)(&o.ApproveSigners), "approve-signers", o.ApproveSigners, "signers whose requests certlet approves (default: "+strings.Join(o.ApproveSigners, ", ")+")")
	f.Lookup("approve-signers").DefValue = "[]" // pflag would print the default as one word, wider than a terminal
	f.BoolVar(&o.OwnerReferences, "enable-certificate-owner-ref", false, "delete every Secret with its Certificate")
	f.DurationVar(&o.Backoff.Min, "certificate-request-minimum-backoff-duration", o.Backoff.Min, "first wait after a denied request, or one that a third party failed")
	f.DurationVar(&o.Backoff.Max, "certificate-request-maximum-backoff-duration", o.Backoff.Max, "longest wait after a denied or failed request")
	f.StringVar(&o.DefaultIssuer.Name, "default-issuer-name", "", "issuer for an Ingress that asks for certificates and names none")
	f.StringVar(&o.DefaultIssuer.Kind, "default-issuer-kind", o.DefaultIssuer.Kind, "kind of the issuer in --default-issuer-name")
	f.StringVar(&o.DefaultIssuer.Group, "default-issuer-group", o.DefaultIssuer.Group, "API group of an Ingress's or Gateway's issuer, where no annotation gives one")
	f.BoolVar(&o.OpenShiftAnnotations, install.OpenShiftFlag, false, "also serve OpenShift's service-ca annotations")
	f.StringSliceVar(&o.AmbientNamespaces, "ambient-credentials-namespaces", nil, "namespaces whose imports may use certlet's own AWS identity")
	f.BoolVar(&o.Restarts, "restarts", false, "roll the workloads that have certlet.dev/restart when their TLS material changes")
	f.IntVar(&o.ConcurrentRestarts, "concurrent-restarts", o.ConcurrentRestarts, "how many rollouts --restarts may run at once")

	f.BoolVar(&o.LeaderElection, "leader-elect", o.LeaderElection, "let only one replica act")
	f.DurationVar(&o.LeaseDuration, "leader-election-lease-duration", o.LeaseDuration, "how long a standby waits for a silent leader")
	f.DurationVar(&o.RenewDeadline, "leader-election-renew-deadline", o.RenewDeadline, "how long the leader tries to renew its Lease")
	f.DurationVar(&o.RetryPeriod, "leader-election-retry-period", o.RetryPeriod, "time between tries to take or renew the Lease")
	f.StringVar(&o.MetricsAddress, "metrics-bind-address", o.MetricsAddress, "address of /metrics, or 0 for none")
	f.StringVar(&o.HealthAddress, "health-probe-bind-address", o.HealthAddress, "address of /healthz and /readyz, or 0 for none")
}

// podNamespace is the namespace of certlet's pod. It is empty outside a pod, or if a
// kubeconfig is in use: `certlet run --once` from some other pod must not take that
// pod's namespace for certlet's, and create a second set of CAs there.
func (a *app) podNamespace(file string) string {
	if raw, err := a.clientConfig().RawConfig(); err != nil || !clientcmdapi.IsConfigEmpty(&raw) {
		return ""
	}
	name, _ := os.ReadFile(file) // only a pod has it
	return strings.TrimSpace(string(name))
}

func newLogger(out io.Writer, format string, verbosity int) (logr.Logger, error) {
	options := &slog.HandlerOptions{Level: slog.Level(-verbosity)}
	switch format {
	case "json":
		return logr.FromSlogHandler(slog.NewJSONHandler(out, options)), nil
	case "text":
		return logr.FromSlogHandler(slog.NewTextHandler(out, options)), nil
	default:
		return logr.Logger{}, fmt.Errorf("--log-format is %q, and must be json or text", format)
	}
}

// reexecute replaces the process with a new one, which remembers nothing.
func reexecute() error {
	program, err := os.Executable()
	if err == nil {
		err = syscall.Exec(program, os.Args, os.Environ())
	}
	return fmt.Errorf("%w, and certlet cannot start itself again: %w", manager.ErrLeaseLost, err)
}
