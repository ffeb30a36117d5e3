package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/cert-manager/cert-manager/pkg/controller"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	// Each of these registers a controller or an issuer type.
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificate-shim/ingresses"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificaterequests/approver"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificaterequests/ca"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificaterequests/selfsigned"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/issuing"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/keymanager"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/readiness"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/requestmanager"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/revisionmanager"
	_ "github.com/cert-manager/cert-manager/pkg/controller/certificates/trigger"
	_ "github.com/cert-manager/cert-manager/pkg/controller/clusterissuers"
	_ "github.com/cert-manager/cert-manager/pkg/controller/issuers"
	_ "github.com/cert-manager/cert-manager/pkg/issuer/ca"
	_ "github.com/cert-manager/cert-manager/pkg/issuer/selfsigned"
)

const workers = 5

func runControllers(ctx context.Context, config *rest.Config, kubeconfig string, gatewayAPI bool) error {
	elector, err := newManager(config, "cert-manager-controller", ctrl.Options{})
	if err != nil {
		return err
	}
	lead := func(ctx context.Context) error { return leadControllers(ctx, kubeconfig, gatewayAPI) }
	if err := elector.Add(manager.RunnableFunc(lead)); err != nil {
		return err
	}
	return elector.Start(ctx)
}

func leadControllers(ctx context.Context, kubeconfig string, gatewayAPI bool) error {
	running, ctx := errgroup.WithContext(ctx)

	options := controller.ContextOptions{Kubeconfig: kubeconfig, KubernetesAPIQPS: 200, KubernetesAPIBurst: 400}
	options.ClusterResourceNamespace = namespace
	options.CopiedAnnotationPrefixes = []string{"*", "-kubectl.kubernetes.io/", "-fluxcd.io/", "-argocd.argoproj.io/"}
	options.DefaultIssuerKind, options.DefaultIssuerGroup = "Issuer", "cert-manager.io"
	completeOptions(&options)

	factory, err := controller.NewContextFactory(ctx, options)
	if err != nil {
		return err
	}
	for name, construct := range controller.Known() {
		if !gatewayAPI && slices.Contains(gatewayControllers, name) {
			continue
		}
		loop, err := construct(factory)
		if err != nil {
			return fmt.Errorf("controller %s: %w", name, err)
		}
		running.Go(func() error { return loop.Run(workers, ctx) })
	}

	// A factory starts only the informers that the controllers have asked for by now.
	shared, err := factory.Build()
	if err != nil {
		return err
	}
	shared.SharedInformerFactory.Start(ctx.Done())
	shared.KubeSharedInformerFactory.Start(ctx.Done())
	shared.GWShared.Start(ctx.Done())
	return running.Wait()
}
