package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/problem"
	"github.com/certlet/certlet/internal/version"
)

const accessTimeout = 30 * time.Second

func (a *app) clientConfig() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = a.kubeconfig
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: a.context})
}

func (a *app) restConfig() (*rest.Config, error) {
	config, err := a.clientConfig().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		if raw, _ := a.clientConfig().RawConfig(); len(raw.Contexts) > 0 && raw.CurrentContext+a.context == "" {
			return nil, errors.New("the kubeconfig has no current context: pass --context, or run `kubectl config use-context`")
		}
		return nil, errors.New("no kubeconfig found: set KUBECONFIG or pass --kubeconfig")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot load the kubeconfig: %w", err)
	}
	config.UserAgent = "certlet/" + version.String()
	config.QPS = -1 // the API server's priority and fairness does this better
	config.WarningHandler = rest.NoWarnings{}
	return config, nil
}

func (a *app) client() (client.Client, error) {
	config, err := a.restConfig()
	if err != nil {
		return nil, err
	}
	return client.New(config, client.Options{Scheme: kube.Scheme()})
}

// listingClient is client, but its lists leave out each object that cannot be decoded, with a
// warning, and add it to leftOut. Otherwise one tenant's Certificate would fail the list of all.
func (a *app) listingClient(cmd *cobra.Command, leftOut map[types.UID]bool) (client.Client, error) {
	c, err := a.client()
	if err != nil {
		return nil, err
	}
	config, err := a.restConfig()
	if err != nil {
		return nil, err
	}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return kube.WithoutUnreadable(next, func(obj runtime.Object, fault *problem.Problem) {
			if named, ok := obj.(client.Object); ok && !leftOut[named.GetUID()] {
				leftOut[named.GetUID()] = true
				say(cmd, fmt.Sprintf("Warning: %s: %s.", client.ObjectKeyFromObject(named), fault.Message))
			}
		})
	})
	lists, err := client.New(config, client.Options{Scheme: c.Scheme(), Mapper: c.RESTMapper()})
	return splitClient{c, lists}, err
}

// splitClient is needed since the filter for lists would mangle any other answer.
type splitClient struct {
	client.Client
	lists client.Reader
}

func (c splitClient) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	return c.lists.List(ctx, list, opts...)
}

// tryAccess fails at once where the controller would retry for ever. It asks for
// something that every install may read.
func (a *app) tryAccess(ctx context.Context) error {
	config, err := a.restConfig()
	if err != nil {
		return err
	}
	config.Timeout = accessTimeout
	c, err := client.New(config, client.Options{Scheme: kube.Scheme()})
	if err != nil {
		return err
	}
	return c.List(ctx, &admissionv1.ValidatingWebhookConfigurationList{}, client.Limit(1))
}

// namespaceOr returns flag or, if that is empty, the namespace of the kubeconfig's context.
func (a *app) namespaceOr(flag string) string {
	if flag != "" {
		return flag
	}
	namespace, _, err := a.clientConfig().Namespace()
	if err != nil {
		return "default"
	}
	return namespace
}
