package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/certlet/certlet/internal/authority"
	"github.com/certlet/certlet/internal/kube"
)

const pageSize = 500

// selection is the Certificates that `certlet renew` is given, in the ways of `cmctl renew`.
type selection struct {
	names              []string
	selector           string
	all, allNamespaces bool
	namespace          string
}

func (s *selection) addFlagsTo(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&s.namespace, "namespace", "n", "", "the Certificates' namespace (default: the context's)")
	cmd.Flags().BoolVar(&s.all, "all", false, "renew every Certificate of the namespace")
	cmd.Flags().StringVarP(&s.selector, "selector", "l", "", "renew the Certificates with these labels, such as app=shop")
	cmd.Flags().BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "apply --all or --selector to every namespace")
}

func (s *selection) validate(distrust bool) error {
	if _, err := labels.Parse(s.selector); err != nil {
		return fmt.Errorf("--selector %q is no label selector (%w)", s.selector, err)
	}
	// A blank selector would select everything, and is mostly a shell variable that was not set.
	named, selected := len(s.names) > 0, strings.TrimSpace(s.selector) != ""
	switch {
	case !named && !selected && !s.all:
		return errors.New("renew takes one NAME or more, --all or --selector, but got none")
	case named && (selected || s.all), selected && s.all:
		return errors.New("renew takes only one of NAME, --all and --selector")
	case named && s.allNamespaces:
		return errors.New("--all-namespaces goes with --all or --selector, and not with a NAME")
	case !named && distrust:
		return errors.New("a distrust cannot be undone, so --distrust takes Certificates only by NAME")
	default:
		return nil
	}
}

// scope is the namespace to look in, or empty for all.
func (s *selection) scope() string {
	if s.allNamespaces {
		return ""
	}
	return s.namespace
}

// find reads every Certificate before any is renewed, so that a mistyped name changes nothing.
func (s *selection) find(ctx context.Context, c client.Reader, wanted purpose) (found []*cmapi.Certificate, _ error) {
	if len(s.names) == 0 {
		selector, _ := labels.Parse(s.selector) // validated
		err := kube.Each(ctx, c, &cmapi.CertificateList{}, pageSize, func(crt *cmapi.Certificate) { found = append(found, crt) },
			client.InNamespace(s.scope()), client.MatchingLabelsSelector{Selector: selector})
		return found, err
	}
	for _, arg := range s.names {
		name, crt := parseObjectName(s.namespace, arg), new(cmapi.Certificate)
		if exists, err := name.get(ctx, c, cmapi.CertificateKind, s.namespace, crt); err != nil {
			return nil, err
		} else if !exists {
			return nil, noCertificate(ctx, c, name, wanted)
		}
		if !slices.ContainsFunc(found, func(other *cmapi.Certificate) bool { return other.UID == crt.UID }) {
			found = append(found, crt)
		}
	}
	return found, nil
}

// noCertificate names the right command if the name is an issuer's.
func noCertificate(ctx context.Context, c client.Reader, name objectName, wanted purpose) error {
	absent := fmt.Sprintf("there is no Certificate %q in namespace %q", name.name, name.namespace)
	if issuer := name.certManagerIssuer(ctx, c); issuer != nil {
		return fmt.Errorf("%s. %s", absent, adviceFor(ctx, c, issuer, wanted))
	}
	if issuer, _ := name.certletIssuer(ctx, c); issuer != nil { // only sought for advice
		return fmt.Errorf("%s. For a new root of %s, run `certlet rotate %s%s`", absent, authority.Describe(issuer), argumentFor(issuer), wanted.flag())
	}
	return fmt.Errorf("%s: check the name and --namespace", absent)
}
