package sim

import (
	"github.com/certlet/certlet/internal/kube"
	"github.com/certlet/certlet/internal/manager"
)

// Certlet is the Program of a standalone certlet.
func Certlet(options manager.Options) Program {
	return func(c *kube.Cluster) []kube.Loop {
		controllers := manager.NewControllers(c, standalone{}, nil, options)
		return append(controllers.Loops, issuerLib(c, controllers.Answerer))
	}
}

// standalone is the mode of a cluster that never has cert-manager.
type standalone struct{}

func (standalone) Standalone() bool { return true }
func (standalone) Injecting() bool  { return true }
func (standalone) OnChange(func())  {}

func (standalone) Ready() <-chan struct{} {
	ready := make(chan struct{})
	close(ready)
	return ready
}
