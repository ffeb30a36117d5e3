package request

import (
	"fmt"
	"slices"
	"strings"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	certletv1 "github.com/certlet/certlet/api/v1"
	"github.com/certlet/certlet/internal/issuerref"
)

// SignerNames names the issuers whose requests certlet approves, as RBAC names
// them: <plural>.<group>/* or <plural>.<group>/[<namespace>.]<name>.
type SignerNames []string

// issuerKind is what a signer's name takes from its issuer's kind.
type issuerKind struct {
	resource   string // <plural>.<group>
	namespaced bool
}

// servedKinds need no discovery.
var servedKinds = map[schema.GroupKind]issuerKind{
	{Group: "cert-manager.io", Kind: cmapi.IssuerKind}:          {"issuers.cert-manager.io", true},
	{Group: "cert-manager.io", Kind: cmapi.ClusterIssuerKind}:   {"clusterissuers.cert-manager.io", false},
	{Group: certletv1.Group, Kind: certletv1.IssuerKind}:        {"certletissuers." + certletv1.Group, true},
	{Group: certletv1.Group, Kind: certletv1.ClusterIssuerKind}: {"certletclusterissuers." + certletv1.Group, false},
}

// DefaultSignerNames covers every issuer of the four kinds that certlet serves.
func DefaultSignerNames() SignerNames {
	var signers SignerNames
	for _, kind := range servedKinds {
		signers = append(signers, kind.resource+"/*")
	}
	slices.Sort(signers)
	return signers
}

// Validate returns an error for a name that no issuer can have.
func (s SignerNames) Validate() error {
	for _, signer := range s {
		resource, name, _ := strings.Cut(signer, "/")
		if !strings.Contains(resource, ".") || len(validation.IsDNS1123Subdomain(resource)) > 0 ||
			name == "" || name != "*" && strings.ContainsAny(name, "*/ ") {
			return fmt.Errorf("--approve-signers: found %q, want <plural>.<group>/* or <plural>.<group>/[<namespace>.]<name>", signer)
		}
	}
	return nil
}

// Approves reports whether ref, seen from namespace, is to a listed issuer of
// a kind that certlet serves. A third party's kind takes discovery, which is
// left to the controller.
func (s SignerNames) Approves(namespace string, ref cmmeta.IssuerReference) bool {
	kind, served := servedKinds[issuerref.GroupKind(ref)]
	return served && s.cover(kind, namespace, ref.Name)
}

func (s SignerNames) cover(kind issuerKind, namespace, name string) bool {
	if kind.namespaced {
		name = namespace + "." + name
	}
	return slices.Contains(s, kind.resource+"/*") || slices.Contains(s, kind.resource+"/"+name)
}

// mention reports whether any of the signers is in the API group.
func (s SignerNames) mention(group string) bool {
	return slices.ContainsFunc(s, func(signer string) bool {
		resource, _, _ := strings.Cut(signer, "/")
		return schema.ParseGroupResource(resource).Group == group
	})
}
