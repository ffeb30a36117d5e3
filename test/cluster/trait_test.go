//go:build cluster

package cluster

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/test/harness"
)

// A trait changes a Deployment of testdata. Without any, its server mounts the whole
// Secret "tls" and reads it for each handshake.
type trait func(*appsv1.Deployment)

// loadServer reads a file of testdata that has a Service and its Deployment.
func loadServer(t *testing.T, file, namespace string, traits ...trait) (*corev1.Service, *appsv1.Deployment) {
	t.Helper()
	objects := harness.Decode(t, testdata(t, file))
	service, deployment := new(corev1.Service), new(appsv1.Deployment)
	harness.Must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(objects[0].Object, service))
	harness.Must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(objects[1].Object, deployment))
	service.Namespace, deployment.Namespace = namespace, namespace
	for _, give := range traits {
		give(deployment)
	}
	return service, deployment
}

func container(d *appsv1.Deployment) *corev1.Container { return &d.Spec.Template.Spec.Containers[0] }

func readsOnce(d *appsv1.Deployment) { container(d).Args = append(container(d).Args, "--reload=false") }

// asksForRestarts also slows the rollouts down, so that old and new pods serve side by side
// for many calls.
func asksForRestarts(d *appsv1.Deployment) {
	d.Spec.MinReadySeconds = 2
	metav1.SetMetaDataAnnotation(&d.ObjectMeta, certletv1.RestartAnnotation, "true")
}

// bySubPath mounts only the certificate and the key, as files that the kubelet never updates.
func bySubPath(d *appsv1.Deployment) {
	container(d).VolumeMounts = []corev1.VolumeMount{
		{Name: "tls", MountPath: "/tls/tls.crt", SubPath: "tls.crt"},
		{Name: "tls", MountPath: "/tls/tls.key", SubPath: "tls.key"},
	}
}

// withPodCertificate replaces the Secret with a certificate for the Deployment's Service,
// whose key the kubelet makes.
func withPodCertificate(ca issuer) trait {
	return func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.Volumes[0].VolumeSource = corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{
			Sources: []corev1.VolumeProjection{{PodCertificate: &corev1.PodCertificateProjection{
				SignerName: ca.signerName(), KeyType: "ECDSAP256",
				KeyPath: "tls.key", CertificateChainPath: "tls.crt",
				UserAnnotations: map[string]string{certletv1.ServicesAnnotation: d.Name},
			}}},
		}}
	}
}

// withTrustBundle adds the issuer's roots to the volume of [withPodCertificate]. It asks by
// signer: the kubelet keeps a bundle that is asked for by name for five minutes, and gives
// that copy even to a new pod.
func withTrustBundle(ca issuer) trait {
	return func(d *appsv1.Deployment) {
		volume := d.Spec.Template.Spec.Volumes[0].Projected
		volume.Sources = append(volume.Sources, corev1.VolumeProjection{
			ClusterTrustBundle: &corev1.ClusterTrustBundleProjection{SignerName: new(ca.signerName()), LabelSelector: &metav1.LabelSelector{}, Path: "ca.crt"},
		})
	}
}
