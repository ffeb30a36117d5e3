//go:build gateway

package gateway

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

// side is one end of a move: its manifest, and that without the annotations or without the Secret.
type side struct{ kind, asks, silent, bare string }

// The two list the hosts in different orders, which is no reason to reissue.
var (
	shopIngress = side{
		"Ingress", ingress(asking, "{secretName: web, hosts: [a.test, b.test]}"),
		ingress("", "{secretName: web, hosts: [a.test, b.test]}"), ingress(asking, ""),
	}
	edgeGateway = side{
		"Gateway", gateway(asking, https("b", "web"), https("a", "web")),
		gateway("", https("b", "web"), https("a", "web")), gateway(asking),
	}
)

// mover moves the Secret "web" in a namespace of its own.
type mover struct {
	*testing.T
	cluster   *harness.Cluster
	namespace string
}

func (m mover) apply(manifest string) { m.cluster.Apply(m, m.namespace, manifest) }

func (m mover) remove(s side, policy metav1.DeletionPropagation) {
	object := harness.Decode(m, s.asks)[0]
	object.SetNamespace(m.namespace)
	harness.Must(m, m.cluster.Client.Delete(m.Context(), object, client.PropagationPolicy(policy)))
	m.cluster.WaitGone(m, object)
}

func (m mover) awaitOwners(count int) {
	harness.Await(m, m.cluster, m.namespace, "web", func(crt *cmapi.Certificate) error {
		if len(crt.OwnerReferences) != count {
			return fmt.Errorf("its owners are %+v, want %d", crt.OwnerReferences, count)
		}
		return nil
	})
}

// join makes the second frontend while the first still has the Certificate.
func (m mover) join(s side) {
	m.apply(s.asks)
	m.awaitOwners(2)
}

func (m mover) deleteFirst(from, to side) {
	m.remove(from, metav1.DeletePropagationBackground)
	m.cluster.WaitGone(m, harness.NewCertificate(m.namespace, "web"))
	m.apply(to.asks)
}

func (m mover) makeFirst(from, to side) {
	m.join(to)
	m.remove(from, metav1.DeletePropagationBackground)
}

// thereAndBack moves the Secret to the Gateway and back, and renews it on each side.
func (m mover) thereAndBack(deleteSecret bool, move func(m mover, from, to side)) {
	m.cluster.CreateCAIssuer(m, m.namespace, harness.NewCA(m, "shop", 365*24*time.Hour))
	m.apply(shopIngress.asks)
	before := awaitControlled(m.T, m.cluster, m.namespace, "web", "Ingress")
	if deleteSecret {
		harness.Update(m, m.cluster, m.namespace, "web", func(crt *cmapi.Certificate) {
			metav1.SetMetaDataAnnotation(&crt.ObjectMeta, certletv1.DeleteSecretAnnotation, "true")
		})
		harness.Await(m, m.cluster, m.namespace, "web", isOwned)
	}
	for _, way := range [][2]side{{shopIngress, edgeGateway}, {edgeGateway, shopIngress}} {
		move(m, way[0], way[1])
		after := awaitControlled(m.T, m.cluster, m.namespace, "web", way[1].kind)
		if after.UID != before.UID || !reflect.DeepEqual(after.Data, before.Data) {
			m.Errorf("the move to the %s replaced the Secret or its content", way[1].kind)
		}
		before = renew(m.T, m.cluster, after)
		harness.Must(m, harness.Verify(before.Data["tls.crt"], before.Data["ca.crt"], "b.test"))
	}
}

func isOwned(secret *corev1.Secret) error {
	if len(secret.OwnerReferences) == 0 {
		return fmt.Errorf("Secret %s has no owner", secret.Name)
	}
	return nil
}

func TestSecretMoves(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, harness.Options{NoControllers: true, RunArgs: []string{"--leader-elect=false"}})
	cluster.InstallGatewayAPI(t, "gateways")
	cluster.RestartControllers(t) // only now, so that the garbage collector knows Gateways
	run := func(name string, body func(mover)) {
		t.Run(name, func(t *testing.T) { body(mover{t, cluster, cluster.Namespace(t)}) })
	}

	run("the old one is deleted first", func(m mover) { m.thereAndBack(false, mover.deleteFirst) })
	run("the new one is made first", func(m mover) { m.thereAndBack(false, mover.makeFirst) })
	for name, leave := range map[string]func(mover, side){
		"is deleted":                   func(m mover, s side) { m.remove(s, metav1.DeletePropagationBackground) },
		"is deleted in the foreground": func(m mover, s side) { m.remove(s, metav1.DeletePropagationForeground) },
		"loses its annotations":        func(m mover, s side) { m.apply(s.silent) },
		"drops the Secret":             func(m mover, s side) { m.apply(s.bare) },
	} {
		run("with delete-secret, the old one "+name, func(m mover) {
			m.thereAndBack(true, func(m mover, from, to side) {
				m.join(to)
				leave(m, from)
			})
		})
	}
	run("a move is called off", func(m mover) {
		m.apply(shopIngress.asks)
		m.join(edgeGateway)
		cluster.WaitEvent(m, "Gateway", m.namespace, "edge", "Warning NotOwned", `belongs to Ingress "shop"`, "takes it over")
		m.apply(edgeGateway.silent)
		m.awaitOwners(1)
		m.remove(shopIngress, metav1.DeletePropagationBackground)
		cluster.WaitGone(m, harness.NewCertificate(m.namespace, "web"))
	})

	cluster.Certlet.Args = append(cluster.Certlet.Args, "--enable-certificate-owner-ref")
	cluster.Certlet.Restart(t)
	run("with owner references, the old one is deleted while certlet is down", func(m mover) {
		m.thereAndBack(false, func(m mover, from, to side) {
			harness.Await(m, cluster, m.namespace, "web", isOwned)
			m.join(to)
			cluster.Certlet.Kill()
			m.remove(from, metav1.DeletePropagationBackground)
			m.awaitOwners(1)
			cluster.Certlet.Start(m)
		})
	})
	// This is what the flag is for, so here the order matters.
	run("with owner references, a Secret that nothing asks for goes and is issued anew", func(m mover) {
		cluster.CreateCAIssuer(m, m.namespace, harness.NewCA(m, "shop", 365*24*time.Hour))
		m.apply(shopIngress.asks)
		secret := awaitControlled(m.T, cluster, m.namespace, "web", "Ingress")
		m.remove(shopIngress, metav1.DeletePropagationBackground)
		cluster.WaitGone(m, secret)
		m.apply(edgeGateway.asks)
		awaitControlled(m.T, cluster, m.namespace, "web", "Gateway")
	})
}
