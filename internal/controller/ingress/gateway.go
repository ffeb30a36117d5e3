package ingress

import (
	"errors"
	"fmt"
	"slices"

	cmacme "github.com/cert-manager/cert-manager/pkg/apis/acme/v1"
	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/certlet/certlet/internal/companion"
)

func fromGateway(gateway *gatewayv1.Gateway) frontend {
	return fromListeners(gateway, gateway.Spec.Listeners)
}

// fromListeners has one entry for each Secret, with the hostnames of all listeners that name it.
func fromListeners[L gatewayv1.Listener | gatewayv1.ListenerEntry](obj client.Object, listeners []L) frontend {
	f := newFrontend(obj)
	f.solver[cmacme.ACMECertificateHTTP01ParentRefKind], f.solver[cmacme.ACMECertificateHTTP01ParentRefName] = f.owner.Kind, obj.GetName()

	ignored := companion.Split[gatewayv1.SectionName](f.annotations[cmapi.CertificateIgnoreTLSListeners])
	var names []gatewayv1.SectionName
	for _, each := range listeners {
		listener := gatewayv1.Listener(each)
		names = append(names, listener.Name)
		f.addListener(listener, slices.Contains(ignored, listener.Name))
	}
	for _, name := range ignored {
		if !slices.Contains(names, name) {
			f.notes = append(f.notes, badConfig("Annotation %s names %.100q, which is no listener of this %s; correct or remove that name",
				cmapi.CertificateIgnoreTLSListeners, name, f.owner.Kind))
		}
	}
	return f
}

func (f *frontend) addListener(listener gatewayv1.Listener, ignored bool) {
	tls := ptr.Deref(listener.TLS, gatewayv1.ListenerTLSConfig{})
	for _, ref := range tls.CertificateRefs {
		f.named = append(f.named, string(ref.Name))
	}
	speaksTLS := listener.Protocol == gatewayv1.HTTPSProtocolType || listener.Protocol == gatewayv1.TLSProtocolType
	if ignored || !speaksTLS || ptr.Deref(tls.Mode, gatewayv1.TLSModeTerminate) == gatewayv1.TLSModePassthrough {
		return
	}
	hostname := string(ptr.Deref(listener.Hostname, ""))
	if err := checkListener(hostname, tls.CertificateRefs, f.object.GetNamespace()); err != nil {
		f.skipped = append(f.skipped, badConfig("Listener %q gets no Certificate: %v. Correct it, or list it in annotation %s",
			listener.Name, err, cmapi.CertificateIgnoreTLSListeners))
		return
	}
	for _, ref := range tls.CertificateRefs {
		i := slices.IndexFunc(f.entries, func(e entry) bool { return e.secret == string(ref.Name) })
		if i < 0 {
			i, f.entries = len(f.entries), append(f.entries, entry{secret: string(ref.Name)})
		}
		f.entries[i].hosts = append(f.entries[i].hosts, hostname)
	}
}

func checkListener(hostname string, refs []gatewayv1.SecretObjectReference, namespace string) error {
	if hostname == "" {
		return errors.New("it has no hostname")
	}
	if len(refs) == 0 {
		return errors.New("it has no tls.certificateRefs")
	}
	for _, ref := range refs {
		group, kind := ptr.Deref(ref.Group, ""), ptr.Deref(ref.Kind, "Secret")
		if kind != "Secret" || group != "" && group != "core" {
			return fmt.Errorf("%q is of kind %q in group %q, and not a Secret", ref.Name, kind, group)
		}
		// A ReferenceGrant lets a gateway read a Secret there. It does not let this object's author have one written.
		if ref.Namespace != nil && string(*ref.Namespace) != namespace {
			return fmt.Errorf("its Secret %q is in another namespace, %q", ref.Name, *ref.Namespace)
		}
	}
	return nil
}
