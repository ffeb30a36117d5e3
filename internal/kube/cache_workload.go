package kube

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	certletv1 "github.com/certlet/certlet/api/v1"
)

// slimWorkload keeps only the identity of a Deployment, StatefulSet or DaemonSet that has
// no word of restarts. It leaves other kinds alone.
func slimWorkload(obj client.Object) {
	silent := func(meta metav1.ObjectMeta, template corev1.PodTemplateSpec) bool {
		return !metav1.HasAnnotation(meta, certletv1.RestartAnnotation) && !metav1.HasAnnotation(template.ObjectMeta, certletv1.RestartAnnotation)
	}
	switch obj := obj.(type) {
	case *appsv1.Deployment:
		if silent(obj.ObjectMeta, obj.Spec.Template) {
			*obj = appsv1.Deployment{ObjectMeta: identityOf(obj.ObjectMeta)}
		}
	case *appsv1.StatefulSet:
		if silent(obj.ObjectMeta, obj.Spec.Template) {
			*obj = appsv1.StatefulSet{ObjectMeta: identityOf(obj.ObjectMeta)}
		}
	case *appsv1.DaemonSet:
		if silent(obj.ObjectMeta, obj.Spec.Template) {
			*obj = appsv1.DaemonSet{ObjectMeta: identityOf(obj.ObjectMeta)}
		}
	}
}
