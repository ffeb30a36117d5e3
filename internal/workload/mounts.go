package workload

import (
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/certlet/certlet/internal/podcert"
)

// MaterialKind is a kind of thing that a pod can get TLS material from.
type MaterialKind string

// The kinds of material.
const (
	Secret      MaterialKind = "Secret"
	ConfigMap   MaterialKind = "ConfigMap"
	TrustBundle MaterialKind = "ClusterTrustBundle"
	// Signer is the signer of a pod certificate.
	Signer MaterialKind = "signer"
)

// Material names something that a pod mounts, in the pod's namespace if the kind has one.
type Material struct {
	Kind MaterialKind `json:"kind"`
	Name string       `json:"name"`
}

func (m Material) String() string { return string(m.Kind) + " " + m.Name }

// Mount is one use of some material by a pod: through a volume, or an environment variable.
type Mount struct {
	Material
	// Whole tells that containers see all keys. Otherwise they see Keys.
	Whole bool
	Keys  []string
	// Optional lets the pod start without the material. Without it, a Listed mount also
	// needs its keys to be there.
	Optional, Listed bool
	// Frozen is set where the kubelet never passes an update on.
	Frozen bool
	// Stale is how long after a change even a new pod may get the content from before it.
	Stale time.Duration
	// Lifetime is the longest that a pod certificate may last.
	Lifetime time.Duration
}

// Sees reports whether containers see any of the keys.
func (m Mount) Sees(keys ...string) bool {
	return m.Whole || slices.ContainsFunc(keys, func(key string) bool { return slices.Contains(m.Keys, key) })
}

// defaultPodCertificateSeconds is the API server's default for maxExpirationSeconds.
const defaultPodCertificateSeconds = 24 * 60 * 60

// Mounts lists all that a pod mounts, whether it has to do with TLS or not.
func Mounts(pod *corev1.PodSpec) []Mount {
	var mounts []Mount
	views := map[string]view{}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		mounts = append(mounts, environmentOf(container)...)
		for _, mount := range container.VolumeMounts {
			views[mount.Name] = append(views[mount.Name], mount)
		}
	}
	for _, volume := range pod.Volumes {
		mounts = append(mounts, views[volume.Name].of(volume)...)
	}
	return mounts
}

func environmentOf(container corev1.Container) []Mount {
	var mounts []Mount
	add := func(material Material, optional *bool, keys ...string) {
		mounts = append(mounts, Mount{Material: material, Whole: keys == nil, Keys: keys, Optional: ptr.Deref(optional, false), Listed: keys != nil, Frozen: true})
	}
	for _, env := range container.Env {
		from := ptr.Deref(env.ValueFrom, corev1.EnvVarSource{})
		if ref := from.SecretKeyRef; ref != nil {
			add(Material{Secret, ref.Name}, ref.Optional, ref.Key)
		}
		if ref := from.ConfigMapKeyRef; ref != nil {
			add(Material{ConfigMap, ref.Name}, ref.Optional, ref.Key)
		}
	}
	for _, from := range container.EnvFrom {
		if ref := from.SecretRef; ref != nil {
			add(Material{Secret, ref.Name}, ref.Optional)
		}
		if ref := from.ConfigMapRef; ref != nil {
			add(Material{ConfigMap, ref.Name}, ref.Optional)
		}
	}
	return mounts
}

// view is how a pod's containers mount one volume.
type view []corev1.VolumeMount

func (v view) of(volume corev1.Volume) []Mount {
	switch {
	case volume.Secret != nil:
		return []Mount{v.ofItems(Material{Secret, volume.Secret.SecretName}, volume.Secret.Optional, volume.Secret.Items)}
	case volume.ConfigMap != nil:
		return []Mount{v.ofItems(Material{ConfigMap, volume.ConfigMap.Name}, volume.ConfigMap.Optional, volume.ConfigMap.Items)}
	case volume.Projected == nil:
		return nil
	}
	var mounts []Mount
	for _, source := range volume.Projected.Sources {
		switch {
		case source.Secret != nil:
			mounts = append(mounts, v.ofItems(Material{Secret, source.Secret.Name}, source.Secret.Optional, source.Secret.Items))
		case source.ConfigMap != nil:
			mounts = append(mounts, v.ofItems(Material{ConfigMap, source.ConfigMap.Name}, source.ConfigMap.Optional, source.ConfigMap.Items))
		case source.ClusterTrustBundle != nil:
			bundle := source.ClusterTrustBundle
			mount := v.ofFiles(Material{TrustBundle, bundleName(bundle)}, bundle.Optional, bundle.Path)
			if bundle.Name != nil {
				mount.Stale = podcert.BundleCacheTime
			}
			mounts = append(mounts, mount)
		case source.PodCertificate != nil:
			asked := source.PodCertificate
			mount := v.ofFiles(Material{Signer, asked.SignerName}, nil, asked.CredentialBundlePath, asked.CertificateChainPath)
			mount.Lifetime = time.Duration(ptr.Deref(asked.MaxExpirationSeconds, defaultPodCertificateSeconds)) * time.Second
			mounts = append(mounts, mount)
		}
	}
	return mounts
}

// bundleName is empty for a projection that selects the bundles of another's signer.
func bundleName(bundle *corev1.ClusterTrustBundleProjection) string {
	if issuer, ok := podcert.IssuerOf(ptr.Deref(bundle.SignerName, "")); ok && issuer.Namespace == "" {
		return podcert.BundleName(issuer.Name)
	}
	return ptr.Deref(bundle.Name, "")
}

// ofItems is for a Secret or ConfigMap. With no items, each key is a file of that name.
func (v view) ofItems(material Material, optional *bool, items []corev1.KeyToPath) Mount {
	mount := v.ofFiles(material, optional)
	mount.Listed = len(items) > 0
	for _, item := range items {
		if v.shows(item.Path) {
			mount.Keys = append(mount.Keys, item.Key)
		}
	}
	for _, seen := range v {
		switch {
		case mount.Listed:
		case subPathOf(seen) == ".":
			mount.Whole = true
		default:
			mount.Keys = append(mount.Keys, subPathOf(seen))
		}
	}
	return mount
}

// ofFiles is for material that has no keys.
func (v view) ofFiles(material Material, optional *bool, files ...string) Mount {
	frozen := slices.ContainsFunc(v, func(seen corev1.VolumeMount) bool { return seen.SubPath != "" || seen.SubPathExpr != "" })
	return Mount{Material: material, Whole: slices.ContainsFunc(files, v.shows), Optional: ptr.Deref(optional, false), Frozen: frozen}
}

func (v view) shows(file string) bool {
	return file != "" && slices.ContainsFunc(v, func(seen corev1.VolumeMount) bool {
		return subPathOf(seen) == "." || strings.HasPrefix(path.Clean(file)+"/", subPathOf(seen)+"/")
	})
}

// subPathOf is "." for a whole volume, and for a subPathExpr, whose value only the kubelet knows.
func subPathOf(mount corev1.VolumeMount) string { return path.Clean(mount.SubPath) }
