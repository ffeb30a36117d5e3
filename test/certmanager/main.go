// The stand-in runs cert-manager's real controllers, cainjector and webhook, in
// any combination, for certlet's tests to meet. It behaves as an install of the
// chart with default values does, except that it listens only on loopback and
// has no ACME, Vault or Venafi issuer.
//
// go.mod builds it from the cert-manager that certlet links. Each older version
// has a module file and a build tag of its name:
//
//	go build -modfile=v1.18.mod -tags=v1.18 .
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
)

// The chart's defaults.
const (
	namespace      = "cert-manager"
	leaseNamespace = "kube-system"
	leaseDuration  = 60 * time.Second
	renewDeadline  = 40 * time.Second
	retryPeriod    = 15 * time.Second
)

func main() {
	ctrl.SetLogger(klog.Background())
	if err := run(ctrl.SetupSignalHandler(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "stand-in:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("stand-in", flag.ExitOnError)
	kubeconfig := flags.String("kubeconfig", "", "the `file` that names the cluster; required")
	controllers := flags.Bool("controllers", false, "run the controllers")
	gatewayAPI := flags.Bool("gateway-api", false, "with --controllers, run those for Gateways and ListenerSets too")
	injector := flags.Bool("injector", false, "run cainjector")
	webhookPort := flags.Int("webhook-port", 0, "serve the webhook on this `port` of 127.0.0.1")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *kubeconfig == "" {
		return errors.New("--kubeconfig is required")
	}
	if !*controllers && !*injector && *webhookPort == 0 {
		return errors.New("nothing to run: give --controllers, --injector or --webhook-port")
	}
	if *gatewayAPI && len(gatewayControllers) == 0 {
		return errors.New("--gateway-api is not built for this version of cert-manager")
	}
	config, err := clientcmd.BuildConfigFromFlags("", *kubeconfig)
	if err != nil {
		return err
	}
	config.QPS = -1

	parts, ctx := errgroup.WithContext(ctx)
	if *controllers {
		parts.Go(func() error { return runControllers(ctx, config, *kubeconfig, *gatewayAPI) })
	}
	if *injector {
		parts.Go(func() error { return runInjector(ctx, config) })
	}
	if *webhookPort != 0 {
		parts.Go(func() error { return runWebhook(ctx, *kubeconfig, *webhookPort) })
	}
	return parts.Wait()
}
