package gather

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/doctor"
	"github.com/certlet/certlet/internal/install"
)

// readComponents finds the Deployments of cert-manager's controller and cainjector, and certlet's.
func (r *clusterReader) readComponents(ctx context.Context, in *doctor.Installation) error {
	return each(ctx, r.client, &appsv1.DeploymentList{}, func(d *appsv1.Deployment) {
		for _, container := range d.Spec.Template.Spec.Containers {
			// The container is named after the chart, which an alias changes, and a mirror may rename the image.
			is := func(component string) bool {
				return container.Name == "cert-manager-"+component || strings.HasPrefix(path.Base(container.Image), "cert-manager-"+component)
			}
			// Other charts name the container and the image plain "cert-manager".
			labelled := d.Labels["app.kubernetes.io/component"] == "controller" && strings.Contains(container.Name+" "+container.Image, "cert-manager") &&
				install.ParseFlags(container.Args, d.Namespace)[install.ResourceNamespaceFlag] != ""
			switch {
			case d.Name == install.Name && container.Name == install.Name:
				in.Certlet = install.FlagsOf(d)
			case is("controller") || labelled && in.Controller == nil:
				in.Controller = r.component(ctx, d, container)
				in.Namespace, in.ResourceNamespace = d.Namespace, cmp.Or(in.Controller.Flags[install.ResourceNamespaceFlag], metav1.NamespaceSystem)
				in.Controller.Flags[install.ResourceNamespaceFlag] = in.ResourceNamespace
			case is("cainjector"):
				in.Injector = r.component(ctx, d, container)
			}
		}
	})
}

func (r *clusterReader) component(ctx context.Context, d *appsv1.Deployment, container corev1.Container) *doctor.Component {
	c := &doctor.Component{
		Object: doctor.Object{Kind: "Deployment", Namespace: d.Namespace, Name: d.Name},
		Flags:  install.ParseFlags(slices.Concat(container.Command, container.Args), d.Namespace),
	}
	file := c.Flags["config"]
	if file == "" {
		return c
	}
	action := "read the flags of " + c.String() + " in its file " + file
	name, key := configMapOf(file, container, d.Spec.Template.Spec.Volumes)
	if name == "" {
		c.Gaps = append(c.Gaps, doctor.Gap{Action: action, Error: "it is in no ConfigMap."})
		return c
	}
	var configMap corev1.ConfigMap
	err := r.client.Get(ctx, client.ObjectKey{Namespace: d.Namespace, Name: name}, &configMap)
	if err == nil {
		err = c.AddConfiguration([]byte(configMap.Data[key]))
	}
	if err != nil {
		c.Gaps = append(c.Gaps, *gap(action, "get configmaps in "+d.Namespace, err))
	}
	return c
}

// configMapOf finds where a container's file comes from. The name is empty if it is no ConfigMap's.
func configMapOf(file string, container corev1.Container, volumes []corev1.Volume) (name, key string) {
	for _, mount := range container.VolumeMounts {
		within, ok := strings.CutPrefix(path.Clean(file)+"/", path.Clean(mount.MountPath)+"/")
		i := slices.IndexFunc(volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
		if !ok || i < 0 || volumes[i].ConfigMap == nil {
			continue
		}
		name, key = volumes[i].ConfigMap.Name, path.Join(mount.SubPath, within)
		if j := slices.IndexFunc(volumes[i].ConfigMap.Items, func(item corev1.KeyToPath) bool { return item.Path == key }); j >= 0 {
			key = volumes[i].ConfigMap.Items[j].Key
		}
	}
	return name, key
}
