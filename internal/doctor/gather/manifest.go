package gather

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/certlet/certlet/internal/doctor"
)

// largestRelease bounds what a release's Secret, of at most 1 MiB, may unpack to.
const largestRelease = 64 << 20

// manifest is the little that doctor reads of a stored object. Secrets' data is never decoded.
type manifest struct {
	Kind     string `json:"kind"`
	Metadata struct {
		Name        string            `json:"name"`
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
	Webhooks []struct {
		Name         string      `json:"name"`
		ClientConfig bundleField `json:"clientConfig"`
	} `json:"webhooks"`
	Spec struct {
		bundleField
		Conversion struct {
			Webhook struct {
				ClientConfig bundleField `json:"clientConfig"`
			} `json:"webhook"`
		} `json:"conversion"`
	} `json:"spec"`
}

// bundleField is a pointer so that an empty caBundle differs from none, which the typed APIs
// cannot tell apart.
type bundleField struct {
	CABundle *[]byte `json:"caBundle"`
}

// bundles gives the caBundles that m sets, by webhook name.
func (m manifest) bundles() map[string][]byte {
	bundles := map[string][]byte{}
	add := func(name string, field bundleField) {
		if field.CABundle != nil {
			bundles[name] = *field.CABundle
		}
	}
	for _, webhook := range m.Webhooks {
		add(webhook.Name, webhook.ClientConfig)
	}
	add("", m.Spec.bundleField)
	add("", m.Spec.Conversion.Webhook.ClientConfig)
	return bundles
}

// keptByHelm reads the policy as Helm does.
func keptByHelm(annotations map[string]string) bool {
	return strings.EqualFold(strings.TrimSpace(annotations["helm.sh/resource-policy"]), "keep")
}

// releaseOf gives the Helm release that owns an object, or a zero name.
func releaseOf(object metav1.Object) types.NamespacedName {
	annotations := object.GetAnnotations()
	return types.NamespacedName{Namespace: annotations["meta.helm.sh/release-namespace"], Name: annotations["meta.helm.sh/release-name"]}
}

// helmManifest gives object as its Helm release last rendered it, and nil if no Secret stores that.
func (r *clusterReader) helmManifest(ctx context.Context, kind string, object metav1.Object, missed *gaps) *manifest {
	release := releaseOf(object)
	if !validKey(release) {
		return nil
	}
	manifests, err := r.releases.do(release, func() ([]manifest, error) {
		var revisions corev1.SecretList
		if err := r.client.List(ctx, &revisions, client.InNamespace(release.Namespace), client.MatchingLabels{"owner": "helm", "name": release.Name}); err != nil {
			return nil, err
		}
		if len(revisions.Items) == 0 {
			return nil, nil
		}
		revision := func(s corev1.Secret) int {
			n, _ := strconv.Atoi(s.Labels["version"])
			return n
		}
		latest := slices.MaxFunc(revisions.Items, func(a, b corev1.Secret) int { return revision(a) - revision(b) })
		return decodeRelease(latest.Data["release"])
	})
	if err != nil {
		missed.add(gap("read Helm release "+release.String(), "list secrets in "+release.Namespace, err))
	}
	for i, m := range manifests {
		if m.Kind == kind && m.Metadata.Name == object.GetName() {
			return &manifests[i]
		}
	}
	return nil
}

// decodeRelease undoes Helm's storage format: JSON, gzipped, in base64. Its errors quote nothing,
// because a release holds the keys that its chart generated.
func decodeRelease(stored []byte) ([]manifest, error) {
	unreadable := errors.New("its Secret is not in Helm's format")
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(stored)))
	if err != nil {
		return nil, unreadable
	}
	var release struct {
		Manifest string `json:"manifest"`
	}
	if err := json.NewDecoder(io.LimitReader(unzipped, largestRelease)).Decode(&release); err != nil {
		return nil, unreadable
	}
	var manifests []manifest
	documents := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(release.Manifest)))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return manifests, nil
		} else if err != nil {
			return nil, unreadable
		}
		// A document that does not fit is of some other kind: the API server accepted ours.
		var m manifest
		if yaml.Unmarshal(document, &m) == nil {
			manifests = append(manifests, m)
		}
	}
}

// manifests finds what Helm, or a client-side apply, would write to a target next time.
func (r *clusterReader) manifests(ctx context.Context, kind string, object metav1.Object, missed *gaps) []doctor.Manifest {
	var found []doctor.Manifest
	var applied manifest
	if json.Unmarshal([]byte(object.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), &applied) == nil {
		found = append(found, doctor.Manifest{Location: "its last-applied-configuration annotation", Bundles: applied.bundles()})
	}
	if rendered := r.helmManifest(ctx, kind, object, missed); rendered != nil {
		found = append(found, doctor.Manifest{Location: "Helm release " + releaseOf(object).String(), Bundles: rendered.bundles()})
	}
	return found
}

// managers reads an object's managedFields.
func managers(object metav1.Object) []doctor.Manager {
	var found []doctor.Manager
	for _, entry := range object.GetManagedFields() {
		if entry.Subresource != "" || entry.FieldsV1 == nil {
			continue
		}
		found = append(found, doctor.Manager{
			Name:    entry.Manager,
			Applies: entry.Operation == metav1.ManagedFieldsOperationApply,
			// Schemas and the like are atomic, so the only other match is a label of that name.
			OwnsBundle: strings.Contains(entry.FieldsV1.GetRawString(), `"f:caBundle"`),
		})
	}
	return found
}
