package manager

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apiutil "github.com/cert-manager/cert-manager/pkg/api/util"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/controller/certimport"
	"github.com/certlet/certlet/internal/kube"
)

const (
	// restFor is how long nothing must happen for the work to count as done. It
	// is longer than a watch lags, or waits between looks for a new CRD.
	restFor = 4 * time.Second
	// onceLimit ends a run on a cluster that never comes to rest.
	onceLimit = 10 * time.Minute
)

// runOnce runs the controllers until they are at rest, and fails if anything is
// left broken.
func runOnce(ctx context.Context, mgr manager.Manager, cluster *kube.Cluster, mode kube.Mode) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	result := errors.New("stopped before the controllers had started")
	err := mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		defer stop()
		result = awaitRest(ctx, cluster, mode)
		return nil
	}))
	if err != nil {
		return err
	}
	if err := mgr.Start(ctx); err != nil {
		return err
	}
	return result
}

func awaitRest(ctx context.Context, cluster *kube.Cluster, mode kube.Mode) error {
	// Start the idle timer now. The controllers start at the same time as this function,
	// and would otherwise look idle before their first pass.
	cluster.Activity.Begin()()
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, onceLimit, false, func(context.Context) (bool, error) {
		return kube.Known(mode) && cluster.Activity.IdleFor(restFor), nil
	})
	if err != nil {
		return fmt.Errorf("stopped with work left to do: %w", err)
	}
	failures := errors.Join(cluster.Activity.Failures(), unreadyImports(ctx, cluster))
	if mode.Standalone() {
		failures = errors.Join(failures, unreadyCertificates(ctx, cluster))
	}
	if failures != nil {
		return fmt.Errorf("repaired all it could, and this is left: %w", failures)
	}
	return nil
}

func unreadyCertificates(ctx context.Context, cluster *kube.Cluster) error {
	var list cmapi.CertificateList
	if err := cluster.List(ctx, &list); err != nil {
		return err
	}
	var unready []string
	for _, crt := range list.Items {
		if ready := apiutil.GetCertificateCondition(&crt, cmapi.CertificateConditionReady); ready != nil && ready.Status != cmmeta.ConditionTrue {
			unready = append(unready, fmt.Sprintf("%s/%s (%s)", crt.Namespace, crt.Name, ready.Reason))
		}
	}
	if len(unready) == 0 {
		return nil
	}
	return fmt.Errorf("these Certificates are not Ready: %s", strings.Join(unready, ", "))
}

func unreadyImports(ctx context.Context, cluster *kube.Cluster) error {
	var list certletv1.CertificateImportList
	failures := cluster.List(ctx, &list)
	for _, imp := range list.Items {
		if ready := meta.FindStatusCondition(imp.Status.Conditions, certletv1.ConditionReady); ready != nil && ready.Reason != certimport.Synced {
			failures = errors.Join(failures, fmt.Errorf("CertificateImport %s/%s is not Ready (%s)", imp.Namespace, imp.Name, ready.Reason))
		}
	}
	return failures
}
