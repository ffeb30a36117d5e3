package harness

import (
	"os"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Attach returns the running cluster that KUBECONFIG names. There is no default,
// so that no test lands in a developer's everyday cluster. The methods that start
// or stop the control plane, or read its audit log, are not for such a cluster.
func Attach(t T) *Cluster {
	t.Helper()
	silenceClientLog()
	kubeconfig := os.Getenv(clientcmd.RecommendedConfigPathEnvVar)
	if kubeconfig == "" {
		t.Fatalf("KUBECONFIG is not set; want the kubeconfig of a throwaway cluster")
	}
	loaded, err := clientcmd.NewDefaultClientConfigLoadingRules().Load()
	Must(t, err)
	config, err := clientcmd.NewDefaultClientConfig(*loaded, nil).ClientConfig()
	Must(t, err)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	dir, err := os.MkdirTemp("", "certlet-cluster-")
	Must(t, err)
	t.Cleanup(func() { Must(t, os.RemoveAll(dir)) })
	return &Cluster{Config: config, Client: NewClient(t, config), Kubeconfig: kubeconfig, Dir: dir, attached: true}
}
